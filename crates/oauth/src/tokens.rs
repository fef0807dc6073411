//! The requests to a token endpoint, and to a revocation endpoint.

use std::borrow::Cow;
use std::cell::Cell;
use std::path::Path;

use data_encoding::BASE64;
use oauth2::basic::{BasicClient, BasicErrorResponse, BasicTokenResponse};
use oauth2::{
    AuthType, AuthorizationCode, ClientId, ClientSecret, EndpointNotSet, EndpointSet, HttpRequest,
    HttpResponse, PkceCodeVerifier, RedirectUrl, RefreshToken, RequestTokenError, SyncHttpClient,
    TokenResponse, TokenUrl,
};
use serde_json::Value;
use toolcanary_http::HttpReply;
use url::{Url, form_urlencoded};

use crate::OnSecret;
use crate::discovery::Authority;
use crate::error::{Error, cut};
use crate::keys;
use crate::record::{Authentication, Client, Grant, Tokens, now};
use crate::registration;
use crate::settings::{Flow, Settings};
use crate::web::Vantage;

const WHAT: &str = "the request for a token";
/// A token is renewed this long before its end, so that none expires on its way.
const MARGIN_SECONDS: u64 = 30;

type TokenClient = BasicClient<EndpointNotSet, EndpointNotSet, EndpointNotSet, EndpointNotSet, EndpointSet>;

/// The authorization server of one grant.
pub(crate) struct Endpoint<'a> {
    grant: &'a Grant,
    on_secret: &'a OnSecret,
    /// Of the latest answer, which `oauth2` does not report.
    status: Cell<u16>,
}

impl<'a> Endpoint<'a> {
    pub fn of(grant: &'a Grant, on_secret: &'a OnSecret) -> Self {
        Self { grant, on_secret, status: Cell::new(0) }
    }

    pub fn redeem(
        &self,
        code: String,
        verifier: PkceCodeVerifier,
        redirect: &RedirectUrl,
    ) -> Result<Tokens, Error> {
        let client = self.client()?;
        let request = client.exchange_code(AuthorizationCode::new(code)).set_pkce_verifier(verifier);
        let request = request.set_redirect_uri(Cow::Borrowed(redirect));
        self.tokens_in(request.add_extra_param("resource", &self.grant.resource).request(self))
    }

    /// The old refresh token stays, unless the answer has a new one.
    pub fn refresh(&self, token: &str) -> Result<Tokens, Error> {
        let (client, old) = (self.client()?, RefreshToken::new(token.to_owned()));
        let request = client.exchange_refresh_token(&old).add_extra_param("resource", &self.grant.resource);
        let mut tokens = self.tokens_in(request.request(self))?;
        tokens.refresh_token.get_or_insert(old.into_secret());
        Ok(tokens)
    }

    /// Gets tokens by a flow that needs nobody to be there.
    pub fn unattended(&self, flow: &Flow) -> Result<Tokens, Error> {
        let assertion = match flow {
            Flow::Browser => return Err(Error::Expired),
            Flow::ClientCredentials => return self.ask(&[("grant_type", "client_credentials")]),
            Flow::Assertion { file } => self.read_token(file)?,
            Flow::Enterprise { provider, id_token, client_id, client_secret } => {
                let (client_id, client_secret) = (Some(client_id.clone()), client_secret.clone());
                self.exchange_at(
                    provider,
                    id_token,
                    &Settings { client_id, client_secret, ..Settings::default() },
                )?
            }
        };
        self.ask(&[("grant_type", "urn:ietf:params:oauth:grant-type:jwt-bearer"), ("assertion", &assertion)])
    }

    /// Returns whether the authorization server has such an endpoint.
    pub fn revoke(&self, tokens: &Tokens) -> Result<bool, Error> {
        let Some(url) = &self.grant.revocation_endpoint else { return Ok(false) };
        let refresh = tokens.refresh_token.iter().map(|token| (token, "refresh_token"));
        for (index, (token, kind)) in refresh.chain([(&tokens.access_token, "access_token")]).enumerate() {
            let reply = self.post_form(url, &[("token", token), ("token_type_hint", kind)])?;
            // Many cannot revoke an access token, which ends soon anyway.
            if index == 0 && !(200..300).contains(&reply.status) {
                return Err(self.refusal("the revocation", &reply.body));
            }
        }
        Ok(true)
    }

    /// Trades the user's ID token for an assertion that is meant for this grant's authorization server.
    fn exchange_at(&self, provider: &str, id_token: &Path, settings: &Settings) -> Result<String, Error> {
        let url = Url::parse(provider).map_err(|_| Error::Input("--identity-provider is not a URL"))?;
        let zone = Vantage::of_host(&url);
        let missing = || Error::NoMetadata { url: cut(provider) };
        let authority = Authority::find(provider, zone)?.ok_or_else(missing)?;
        let grant = Grant {
            client: registration::given(settings, &authority).ok_or_else(missing)?,
            issuer: authority.issuer,
            token_endpoint: authority.token_endpoint,
            zone,
            proof_key: None,
            ..self.grant.clone()
        };
        let tokens = Endpoint::of(&grant, self.on_secret).ask(&[
            ("grant_type", "urn:ietf:params:oauth:grant-type:token-exchange"),
            ("requested_token_type", "urn:ietf:params:oauth:token-type:id-jag"),
            ("subject_token_type", "urn:ietf:params:oauth:token-type:id_token"),
            ("subject_token", &self.read_token(id_token)?),
            ("audience", &self.grant.issuer),
        ]);
        Ok(tokens?.access_token)
    }

    /// The file is read each time, since whoever writes it replaces the token.
    fn read_token(&self, file: &Path) -> Result<String, Error> {
        let bad = |problem: String| Error::File { path: file.to_owned(), problem };
        let text = std::fs::read_to_string(file).map_err(|error| bad(error.to_string()))?;
        let token = text.trim_start_matches('\u{feff}').trim();
        if !toolcanary_text::pattern!(r"^[[:word:]-]+(?:\.[[:word:]-]*){2,4}$").is_match(token) {
            return Err(bad("it does not hold a JWT alone".to_owned()));
        }
        (self.on_secret)(token);
        Ok(token.to_owned())
    }

    fn client(&self) -> Result<TokenClient, Error> {
        let Client { id, authentication } = &self.grant.client;
        let url = TokenUrl::new(self.grant.token_endpoint.clone()).map_err(|_| Error::Damaged)?;
        let mut client = BasicClient::new(ClientId::new(id.clone())).set_token_uri(url);
        if let Authentication::ClientSecretPost { .. } = authentication {
            client = client.set_auth_type(AuthType::RequestBody);
        }
        Ok(match self.grant.client.secret() {
            Some(secret) => client.set_client_secret(ClientSecret::new(secret.clone())),
            None => client,
        })
    }

    /// Asks for tokens with the grant's resource and scopes.
    fn ask(&self, fields: &[(&str, &str)]) -> Result<Tokens, Error> {
        let scope = self.grant.scopes.join(" ");
        let mut fields = [fields, &[("resource", &self.grant.resource)]].concat();
        fields.extend((!scope.is_empty()).then_some(("scope", scope.as_str())));
        let reply = self.post_form(&self.grant.token_endpoint, &fields)?;
        let answer = serde_json::from_slice(&reply.body).ok().filter(|_| reply.status == 200);
        self.tokens_in(Ok(answer.ok_or_else(|| self.refusal(WHAT, &reply.body))?))
    }

    /// For what `oauth2` does not send: the extensions' grants, and a revocation on loopback.
    fn post_form(&self, url: &str, fields: &[(&str, &str)]) -> Result<HttpReply, Error> {
        let Client { id, authentication } = &self.grant.client;
        let mut form = form_urlencoded::Serializer::new(String::new());
        form.extend_pairs(fields);
        let mut authorization = None;
        if let Authentication::ClientSecretBasic { secret } = authentication {
            let pair =
                [id, secret].map(|it| form_urlencoded::byte_serialize(it.as_bytes()).collect::<String>());
            authorization = Some(format!("Basic {}", BASE64.encode(pair.join(":").as_bytes())));
        } else {
            form.append_pair("client_id", id);
            form.extend_pairs(self.grant.client.secret().map(|secret| ("client_secret", secret)));
        }
        self.post(url, authorization.as_deref(), form.finish().as_bytes(), None)
    }

    /// Adds what has to be signed. If the answer demands a nonce, the form is sent once more.
    fn post(
        &self,
        url: &str,
        authorization: Option<&str>,
        form: &[u8],
        nonce: Option<&str>,
    ) -> Result<HttpReply, Error> {
        let Grant { client, issuer, proof_key, zone, .. } = self.grant;
        let mut body = form.to_vec();
        if let Authentication::PrivateKeyJwt { key_file } = &client.authentication {
            body.extend(
                b"&client_assertion_type=urn%3Aietf%3Aparams%3Aoauth%3Aclient-assertion-type%3Ajwt-bearer",
            );
            body.extend(
                format!("&client_assertion={}", keys::client_assertion(key_file, &client.id, issuer)?)
                    .bytes(),
            );
        }
        let proof = proof_key.as_ref().map(|key| keys::proof(key, "POST", url, None, nonce)).transpose()?;
        let mut headers =
            vec![("Content-Type", "application/x-www-form-urlencoded"), ("Accept", "application/json")];
        headers.extend(authorization.map(|value| ("Authorization", value)));
        headers.extend(proof.as_deref().map(|value| ("DPoP", value)));
        let reply = zone.post(url, &headers, &body)?;
        self.status.set(reply.status);
        let wants_nonce = || matches!(self.refusal(WHAT, &reply.body), Error::Refused { code, .. } if code == "use_dpop_nonce");
        match reply.header("dpop-nonce") {
            Some(new) if nonce.is_none() && wants_nonce() => self.post(url, authorization, form, Some(new)),
            _ => Ok(reply),
        }
    }

    fn tokens_in(
        &self,
        answer: Result<BasicTokenResponse, RequestTokenError<Error, BasicErrorResponse>>,
    ) -> Result<Tokens, Error> {
        let answer = answer.map_err(|error| match error {
            RequestTokenError::Request(error) => error,
            RequestTokenError::ServerResponse(it) => {
                Error::refused(WHAT, it.error().as_ref(), it.error_description().map(String::as_str))
            }
            // Some send their refusals with status 200.
            RequestTokenError::Parse(_, body) => self.refusal(WHAT, &body),
            RequestTokenError::Other(_) => self.refusal(WHAT, b""),
        })?;
        let access_token = answer.access_token().secret().clone();
        if access_token.is_empty() || !access_token.bytes().all(|byte| byte.is_ascii_graphic()) {
            return Err(self.refusal(WHAT, b""));
        }
        let refresh_token = answer.refresh_token().map(|it| it.secret().clone()).filter(|it| !it.is_empty());
        for token in [&access_token].into_iter().chain(&refresh_token) {
            (self.on_secret)(token);
        }
        // Some write 0 for a token that never ends.
        let seconds = answer.expires_in().map(|it| it.as_secs()).filter(|it| *it > 0);
        Ok(Tokens {
            access_token,
            refresh_token,
            is_bound: self.grant.proof_key.is_some()
                && answer.token_type().as_ref().eq_ignore_ascii_case("dpop"),
            renew_at: seconds.map(|it| now().saturating_add(it - MARGIN_SECONDS.min(it.div_ceil(2)))),
        })
    }

    /// Only the fields of an OAuth error are quoted, since any other body may hold a token.
    fn refusal(&self, what: &'static str, body: &[u8]) -> Error {
        let answer: Value = serde_json::from_slice(body).unwrap_or_default();
        match answer["error"].as_str() {
            Some(code) => Error::refused(what, code, answer["error_description"].as_str()),
            None => Error::BadAnswer { what, status: self.status.get() },
        }
    }
}

impl SyncHttpClient for Endpoint<'_> {
    type Error = Error;

    fn call(&self, request: HttpRequest) -> Result<HttpResponse, Error> {
        let authorization = request.headers().get("authorization").and_then(|value| value.to_str().ok());
        let reply = self.post(&self.grant.token_endpoint, authorization, request.body(), None)?;
        let response = oauth2::http::Response::builder().status(reply.status).body(reply.body);
        response.map_err(|_| self.refusal(WHAT, b""))
    }
}
