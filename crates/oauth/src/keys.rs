//! The two JWTs that a client signs: its assertion of who it is (RFC 7523), and its proof that a token is its
//! own (DPoP, RFC 9449).

use std::path::Path;

use data_encoding::{BASE64, BASE64URL_NOPAD};
use oauth2::CsrfToken;
use ring::digest::{SHA256, digest};
use ring::rand::SystemRandom;
use ring::signature::{
    ECDSA_P256_SHA256_FIXED_SIGNING as ES256, EcdsaKeyPair, KeyPair, RSA_PKCS1_SHA256, RsaKeyPair,
};
use rustls::pki_types::PrivateKeyDer;
use rustls::pki_types::pem::PemObject;
use serde_json::{Value, json};

use crate::error::Error;
use crate::record::now;

/// Long enough for clocks that differ a little.
const ASSERTION_SECONDS: u64 = 120;

enum Key {
    Es256(Box<EcdsaKeyPair>),
    Rs256(Box<RsaKeyPair>),
}

impl Key {
    fn read(file: &Path) -> Result<Self, Error> {
        let bad = |problem: String| Error::File { path: file.to_owned(), problem };
        let content = std::fs::read(file).map_err(|error| bad(error.to_string()))?;
        let key = PrivateKeyDer::from_pem_slice(&content).ok().and_then(|key| {
            let der = key.secret_der();
            let rsa = || RsaKeyPair::from_pkcs8(der).or_else(|_| RsaKeyPair::from_der(der)).ok();
            elliptic(der).map(|it| Self::Es256(it.into())).or_else(|| Some(Self::Rs256(rsa()?.into())))
        });
        key.ok_or_else(|| bad("it is not an unencrypted P-256 or RSA key, as PKCS #8 in PEM".to_owned()))
    }

    /// `header` lacks only the algorithm, and `claims` their time and id.
    fn sign(&self, mut header: Value, mut claims: Value) -> Result<String, Error> {
        header["alg"] = if matches!(self, Self::Es256(_)) { "ES256" } else { "RS256" }.into();
        claims["iat"] = now().into();
        claims["jti"] = CsrfToken::new_random().into_secret().into();
        let text = [header, claims].map(|part| BASE64URL_NOPAD.encode(part.to_string().as_bytes())).join(".");
        let random = SystemRandom::new();
        let signature = match self {
            Self::Es256(key) => key.sign(&random, text.as_bytes()).map(|it| it.as_ref().to_vec()),
            Self::Rs256(key) => {
                let mut bytes = vec![0; key.public().modulus_len()];
                key.sign(&RSA_PKCS1_SHA256, &random, text.as_bytes(), &mut bytes).map(|()| bytes)
            }
        };
        Ok(format!("{text}.{}", BASE64URL_NOPAD.encode(&signature.map_err(|_| Error::Signing)?)))
    }
}

fn elliptic(pkcs8: &[u8]) -> Option<EcdsaKeyPair> {
    EcdsaKeyPair::from_pkcs8(&ES256, pkcs8, &SystemRandom::new()).ok()
}

/// Its audience is the issuer. With an endpoint there, one authorization server could get an assertion for
/// another.
pub(crate) fn client_assertion(key_file: &Path, client_id: &str, issuer: &str) -> Result<String, Error> {
    let claims = json!({"iss": client_id, "sub": client_id, "aud": issuer, "exp": now() + ASSERTION_SECONDS});
    Key::read(key_file)?.sign(json!({"typ": "JWT"}), claims)
}

pub(crate) fn new_proof_key() -> Result<String, Error> {
    let key = EcdsaKeyPair::generate_pkcs8(&ES256, &SystemRandom::new()).map_err(|_| Error::Signing)?;
    Ok(BASE64.encode(key.as_ref()))
}

/// The value of the `DPoP` header for one request.
pub(crate) fn proof(
    key: &str,
    method: &str,
    url: &str,
    access_token: Option<&str>,
    nonce: Option<&str>,
) -> Result<String, Error> {
    let key = BASE64.decode(key.as_bytes()).ok().and_then(|it| elliptic(&it)).ok_or(Error::Damaged)?;
    // The point is a byte for its form, and then its two coordinates.
    let (x, y) = key.public_key().as_ref()[1..].split_at(32);
    let jwk =
        json!({"kty": "EC", "crv": "P-256", "x": BASE64URL_NOPAD.encode(x), "y": BASE64URL_NOPAD.encode(y)});
    let mut claims = json!({"htm": method, "htu": url.split(['?', '#']).next()});
    if let Some(token) = access_token {
        claims["ath"] = BASE64URL_NOPAD.encode(digest(&SHA256, token.as_bytes()).as_ref()).into();
    }
    if let Some(nonce) = nonce {
        claims["nonce"] = nonce.into();
    }
    Key::Es256(key.into()).sign(json!({"typ": "dpop+jwt", "jwk": jwk}), claims)
}
