//! A certificate authority that lasts one run. Its key stays in this process's memory.

use std::collections::HashMap;
use std::fmt;
use std::sync::Arc;

use parking_lot::Mutex;
use rcgen::{
    BasicConstraints, CertificateParams, DnType, ExtendedKeyUsagePurpose, IsCa, Issuer, KeyPair,
    KeyUsagePurpose,
};
use rustls::ServerConfig;
use rustls::crypto::ring;
use rustls::pki_types::PrivateKeyDer;
use rustls::server::{ClientHello, NoServerSessionStorage, ResolvesServerCert};
use rustls::sign::{CertifiedKey, SigningKey};
use sha2::{Digest, Sha256};

use super::addresses::OUTSIDE_ADDRESS;

const MAX_LEAVES: usize = 256;

/// A certificate authority, with the TLS settings of a server that it vouches for under any name.
pub(super) struct Authority {
    /// Its certificate, as PEM.
    pub certificate: String,
    pub der: Vec<u8>,
    /// Presents a certificate for whatever name the client asks for.
    pub config: Arc<ServerConfig>,
}

impl Authority {
    pub fn new(name: &str) -> Result<Self, Box<dyn std::error::Error + Send + Sync>> {
        let mut params = CertificateParams::default();
        params.distinguished_name.push(DnType::CommonName, name);
        params.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
        params.key_usages = vec![KeyUsagePurpose::KeyCertSign, KeyUsagePurpose::CrlSign];
        let key = KeyPair::generate()?;
        let der = params.self_signed(&key)?.der().to_vec();

        let leaf_key = KeyPair::generate()?;
        let signer = ring::sign::any_ecdsa_type(&PrivateKeyDer::Pkcs8(leaf_key.serialize_der().into()))?;
        let leaves =
            Leaves { issuer: Issuer::new(params, key), key: leaf_key, signer, made: Mutex::default() };
        #[allow(deprecated, reason = "ring has no post-quantum key exchange, which a stand-in does not need")]
        let mut config = ServerConfig::builder_with_provider(Arc::new(ring::default_provider()))
            .with_safe_default_protocol_versions()?
            .with_no_client_auth()
            .with_cert_resolver(Arc::new(leaves));
        config.alpn_protocols = vec![b"http/1.1".to_vec(), b"http/1.0".to_vec()];
        // A resumed session would skip the certificate, which is part of the input.
        config.session_storage = Arc::new(NoServerSessionStorage {});
        config.send_tls13_tickets = 0;
        Ok(Self { certificate: pem(&der), der, config: Arc::new(config) })
    }
}

fn pem(der: &[u8]) -> String {
    let lines: String = der.chunks(48).map(|line| data_encoding::BASE64.encode(line) + "\n").collect();
    format!("-----BEGIN CERTIFICATE-----\n{lines}-----END CERTIFICATE-----\n")
}

/// Issues a certificate for each name that a client asks for, and keeps it.
struct Leaves {
    issuer: Issuer<'static, KeyPair>,
    /// Shared by all leaves.
    key: KeyPair,
    signer: Arc<dyn SigningKey>,
    made: Mutex<HashMap<String, Arc<CertifiedKey>>>,
}

impl Leaves {
    fn issue(&self, name: &str) -> Result<CertifiedKey, rcgen::Error> {
        // A client that connects to an address sends no name.
        let names = match name {
            "" => vec![OUTSIDE_ADDRESS.to_string(), "127.0.0.1".to_owned(), "::1".to_owned()],
            name => vec![name.to_owned()],
        };
        let mut params = CertificateParams::new(names)?;
        params.distinguished_name.push(DnType::CommonName, "toolcanary stand-in");
        params.serial_number = Some(Sha256::digest(name)[..16].to_vec().into());
        // Strict verification, the default from Python 3.13, wants these.
        params.is_ca = IsCa::ExplicitNoCa;
        params.use_authority_key_identifier_extension = true;
        params.key_usages = vec![KeyUsagePurpose::DigitalSignature];
        params.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
        let leaf = params.signed_by(&self.key, &self.issuer)?;
        Ok(CertifiedKey::new(vec![leaf.der().clone()], self.signer.clone()))
    }
}

impl ResolvesServerCert for Leaves {
    fn resolve(&self, hello: ClientHello<'_>) -> Option<Arc<CertifiedKey>> {
        let name = hello.server_name().unwrap_or_default();
        let mut made = self.made.lock();
        if !made.contains_key(name) {
            if made.len() >= MAX_LEAVES {
                made.clear();
            }
            made.insert(name.to_owned(), Arc::new(self.issue(name).ok()?));
        }
        made.get(name).cloned()
    }
}

impl fmt::Debug for Leaves {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Leaves").finish_non_exhaustive()
    }
}
