//! Gets a client's identity, in MCP's order: one that was registered beforehand, a metadata document's, or a
//! new one (RFC 7591).

use serde_json::{Value, json};

use crate::discovery::Authority;
use crate::error::{Error, cut};
use crate::record::{Authentication, Client};
use crate::settings::Settings;
use crate::web::Vantage;

const NONE: &str = "none";
const BASIC: &str = "client_secret_basic";
const POST: &str = "client_secret_post";

/// The client that the settings name, if the authorization server takes it.
pub(crate) fn given(settings: &Settings, authority: &Authority) -> Option<Client> {
    let document =
        settings.client_metadata.as_ref().filter(|_| authority.client_id_metadata_document_supported);
    let authentication = match &settings.client_key {
        Some(file) => Authentication::PrivateKeyJwt { key_file: file.clone() },
        None => with_secret(settings.client_secret.as_deref(), preferred(authority, &[BASIC, POST])),
    };
    Some(Client { id: settings.client_id.as_ref().or(document)?.clone(), authentication })
}

/// Each sign-in registers anew. So no client is shown to another issuer, or after it has been forgotten.
pub(crate) fn register(
    authority: &Authority,
    zone: Vantage,
    redirect_uri: &str,
    scopes: &[String],
) -> Result<Client, Error> {
    const WHAT: &str = "the client's registration";
    let endpoint = authority.registration_endpoint.as_ref().ok_or_else(|| Error::NoRegistration {
        issuer: cut(&authority.issuer),
        takes_documents: authority.client_id_metadata_document_supported,
    })?;
    let method = preferred(authority, &[NONE, BASIC, POST]);
    let mut request = json!({
        "client_name": "toolcanary",
        "application_type": "native",
        "redirect_uris": [redirect_uri],
        "grant_types": ["authorization_code", "refresh_token"],
        "response_types": ["code"],
        "token_endpoint_auth_method": method,
    });
    if !scopes.is_empty() {
        request["scope"] = scopes.join(" ").into();
    }
    let headers = [("Content-Type", "application/json"), ("Accept", "application/json")];
    let reply = zone.post(endpoint, &headers, request.to_string().as_bytes())?;
    let answer: Value = serde_json::from_slice(&reply.body).unwrap_or_default();
    match (reply.status, answer["client_id"].as_str(), answer["error"].as_str()) {
        (200..300, Some(id), _) => {
            // A server that gives a secret may have ignored the method that was asked for.
            let usual = preferred(authority, &[BASIC, POST, NONE]);
            let method = answer["token_endpoint_auth_method"].as_str().unwrap_or(usual);
            Ok(Client {
                id: id.to_owned(),
                authentication: with_secret(answer["client_secret"].as_str(), method),
            })
        }
        (status, ..) if authority.is_assumed && status != 400 => Err(Error::NoOAuth),
        (_, _, Some(code)) => Err(Error::refused(WHAT, code, answer["error_description"].as_str())),
        (status, ..) => Err(Error::BadAnswer { what: WHAT, status }),
    }
}

/// The first of `methods` that the authorization server lists, or else the first of all.
fn preferred(authority: &Authority, methods: &[&'static str]) -> &'static str {
    let is_listed =
        |method: &&&str| authority.token_endpoint_auth_methods_supported.iter().any(|it| it == **method);
    methods.iter().find(is_listed).unwrap_or(&methods[0])
}

fn with_secret(secret: Option<&str>, method: &str) -> Authentication {
    match (secret.filter(|it| !it.is_empty()).map(str::to_owned), method) {
        (None, _) | (_, NONE) => Authentication::None,
        (Some(secret), POST) => Authentication::ClientSecretPost { secret },
        (Some(secret), _) => Authentication::ClientSecretBasic { secret },
    }
}
