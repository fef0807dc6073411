//! What the user has said about how to sign in to one server.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

/// They are stored with the sign-in, so that the next one needs no flags.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Settings {
    /// The only authorization server to use.
    pub issuer: Option<String>,
    /// A client that was registered beforehand.
    pub client_id: Option<String>,
    pub client_secret: Option<String>,
    /// The PEM file of the key with which that client signs its assertions.
    pub client_key: Option<PathBuf>,
    /// The URL of a client ID metadata document.
    pub client_metadata: Option<String>,
    /// By default, a free port on loopback.
    pub redirect_uri: Option<String>,

    pub flow: Flow,
}

/// How the first token is got. All but the browser's can be repeated with nobody there.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Flow {
    #[default]
    Browser,
    /// The client acts for itself.
    ClientCredentials,
    /// A file holds a JWT that the authorization server trusts, such as a workload's identity.
    Assertion { file: PathBuf },
    /// An organisation's identity provider gives that JWT, for the user's ID token.
    Enterprise { provider: String, id_token: PathBuf, client_id: String, client_secret: Option<String> },
}

impl Settings {
    /// Whether they hold something that only one authorization server may see.
    pub(crate) fn has_credentials(&self) -> bool {
        self.client_secret.is_some() || self.client_key.is_some() || self.flow != Flow::Browser
    }

    pub(crate) fn secrets(&self) -> impl Iterator<Item = &String> {
        let at_provider =
            if let Flow::Enterprise { client_secret, .. } = &self.flow { client_secret } else { &None };
        self.client_secret.iter().chain(at_provider)
    }
}
