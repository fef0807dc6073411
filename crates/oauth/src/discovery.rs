//! Finds and checks the metadata of a protected resource (RFC 9728) and of an authorization server (RFC 8414,
//! and OpenID Connect's).

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use url::{Position, Url};

use crate::error::{Error, cut};
use crate::resource::ServerUrl;
use crate::web::Vantage;

/// What a server says of itself as a protected resource.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct ResourceMetadata {
    pub resource: String,
    pub authorization_servers: Vec<String>,
    pub scopes_supported: Vec<String>,
    pub dpop_bound_access_tokens_required: bool,
}

/// What an authorization server says of itself.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct Authority {
    pub issuer: String,
    pub authorization_endpoint: String,
    pub token_endpoint: String,
    pub registration_endpoint: Option<String>,
    pub revocation_endpoint: Option<String>,
    pub scopes_supported: Vec<String>,
    pub code_challenge_methods_supported: Vec<String>,
    pub token_endpoint_auth_methods_supported: Vec<String>,
    pub client_id_metadata_document_supported: bool,
    pub authorization_response_iss_parameter_supported: bool,
    /// It has no metadata, and these are the endpoints that 2025-03-26 prescribes.
    #[serde(skip)]
    pub is_assumed: bool,
}

impl ResourceMetadata {
    /// `named` is the address in the server's challenge. `None` for a server that has no such metadata.
    pub fn find(server: &ServerUrl, zone: Vantage, named: Option<&str>) -> Result<Option<Self>, Error> {
        let root = well_known(&server.0, "oauth-protected-resource");
        let mut urls = named
            .map_or_else(|| vec![format!("{root}{}", path_of(&server.0)), root], |it| vec![it.to_owned()]);
        urls.dedup();
        let Some((url, found)) = first_of::<Self>(&urls, zone, "resource")? else {
            return named.map_or(Ok(None), |url| Err(Error::NoMetadata { url: cut(url) }));
        };
        if !server.is_within(&found.resource) {
            return Err(Error::OtherResource { resource: cut(&found.resource) });
        }
        if found.authorization_servers.is_empty() {
            return Err(Error::BadMetadata { url, problem: "it names no authorization server".to_owned() });
        }
        Ok(Some(found))
    }
}

impl Authority {
    /// `None` if the issuer has no metadata.
    pub fn find(issuer: &str, zone: Vantage) -> Result<Option<Self>, Error> {
        let base = zone.check(issuer)?;
        let path = path_of(&base);
        let mut urls = vec![
            format!("{}{path}", well_known(&base, "oauth-authorization-server")),
            format!("{}{path}", well_known(&base, "openid-configuration")),
            format!("{}{path}/.well-known/openid-configuration", &base[..Position::AfterPort]),
        ];
        urls.dedup();
        let Some((url, found)) = first_of::<Self>(&urls, zone, "issuer")? else { return Ok(None) };
        if !is_same_issuer(&found.issuer, issuer) {
            let (expected, found) = (cut(issuer), cut(&found.issuer));
            return Err(Error::OtherIssuer { expected, found, source_name: "its metadata" });
        }
        if found.token_endpoint.is_empty() {
            return Err(Error::BadMetadata { url, problem: "it names no token endpoint".to_owned() });
        }
        zone.check(&found.token_endpoint)?;
        Ok(Some(found))
    }

    /// For a server of 2025-03-26 that has no metadata at all.
    pub fn assumed(origin: &str) -> Self {
        Self {
            issuer: origin.to_owned(),
            authorization_endpoint: format!("{origin}/authorize"),
            token_endpoint: format!("{origin}/token"),
            registration_endpoint: Some(format!("{origin}/register")),
            code_challenge_methods_supported: vec!["S256".to_owned()],
            is_assumed: true,
            ..Self::default()
        }
    }
}

/// With a last slash or without, an issuer has the same metadata, and SDKs differ on which they write.
pub(crate) fn is_same_issuer(one: &str, other: &str) -> bool {
    one.strip_suffix('/').unwrap_or(one) == other.strip_suffix('/').unwrap_or(other)
}

fn well_known(url: &Url, name: &str) -> String {
    format!("{}/.well-known/{name}", &url[..Position::AfterPort])
}

fn path_of(url: &Url) -> &str {
    url.path().trim_end_matches('/')
}

/// The first document that has `key`, with its address. Some sites answer every path with JSON.
fn first_of<T: DeserializeOwned>(
    urls: &[String],
    zone: Vantage,
    key: &str,
) -> Result<Option<(String, T)>, Error> {
    for url in urls {
        let Some(Value::Object(mut fields)) = zone.document(url)? else { continue };
        fields.retain(|_, value| !value.is_null());
        if fields.contains_key(key) {
            let bad = |error: serde_json::Error| Error::BadMetadata {
                url: cut(url),
                problem: cut(&error.to_string()),
            };
            return Ok(Some((cut(url), serde_json::from_value(fields.into()).map_err(bad)?)));
        }
    }
    Ok(None)
}
