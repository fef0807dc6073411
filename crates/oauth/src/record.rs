//! What is stored about one server.

use std::io;
use std::path::PathBuf;
use std::time::{SystemTime, UNIX_EPOCH};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::challenge::Challenge;
use crate::error::Error;
use crate::settings::{Flow, Settings};
use crate::web::Vantage;

const FORMAT_VERSION: u64 = 1;

/// The private place of one server's record, which several processes share.
pub trait Store: Send + Sync {
    /// The whole of some write, or `None` if there has been none.
    fn read(&self) -> io::Result<Option<Vec<u8>>>;
    /// Keeps every other writer out, in this process too, until the result is dropped.
    fn lock(&self) -> io::Result<Box<dyn LockedStore>>;
}

/// A [`Store`] that can be changed.
pub trait LockedStore {
    fn write(&self, content: &[u8]) -> io::Result<()>;
    fn remove(&self) -> io::Result<()>;
}

/// What the store says of a server.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Standing {
    Unknown,
    /// It needed no sign-in, and has asked for none since.
    Open,
    SignedIn,
    /// There was a sign-in, and it cannot be renewed.
    Expired,
}

/// Reads the store, and nothing else.
pub fn standing(store: &dyn Store) -> Result<Standing, Error> {
    Ok(Record::load(store)?.standing())
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Record {
    pub is_open: bool,
    /// What the server has asked for since the last sign-in. The next one meets it.
    pub demand: Option<Challenge>,
    pub settings: Settings,
    pub grant: Option<Grant>,
    pub tokens: Option<Tokens>,
}

/// All that it takes to ask for tokens. Renewal keeps to it, and never asks the server where to go.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Grant {
    /// What the server asked for, which it may do only once a tool is called.
    pub challenge: Challenge,
    pub issuer: String,
    pub resource: String,
    pub token_endpoint: String,
    pub revocation_endpoint: Option<String>,
    /// The zone of whoever named the endpoints.
    pub zone: Vantage,
    pub client: Client,
    /// As they were asked for.
    pub scopes: Vec<String>,
    /// The key for DPoP, as PKCS #8 in base64.
    pub proof_key: Option<String>,
}

/// Who we are to the authorization server.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Client {
    pub id: String,
    pub authentication: Authentication,
}

/// The variants have OAuth's names.
#[derive(Clone, Serialize, Deserialize)]
#[serde(tag = "method", rename_all = "snake_case")]
pub(crate) enum Authentication {
    None,
    ClientSecretBasic { secret: String },
    ClientSecretPost { secret: String },
    PrivateKeyJwt { key_file: PathBuf },
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Tokens {
    pub access_token: String,
    pub refresh_token: Option<String>,
    /// It is bound to the grant's key, and each request needs a proof.
    pub is_bound: bool,
    /// Shortly before it expires, in seconds since 1970.
    pub renew_at: Option<u64>,
}

impl Record {
    pub fn load(store: &dyn Store) -> Result<Self, Error> {
        let Some(content) = store.read()? else { return Ok(Self::default()) };
        // The parser's own message could quote a token.
        let value: Value = serde_json::from_slice(&content).map_err(|_| Error::Damaged)?;
        match value["format_version"].as_u64() {
            Some(FORMAT_VERSION) => serde_json::from_value(value).map_err(|_| Error::Damaged),
            Some(version) if version > FORMAT_VERSION => Err(Error::NewerFormat { version }),
            _ => Err(Error::Damaged),
        }
    }

    pub fn save(&self, store: &dyn LockedStore) -> Result<(), Error> {
        let mut value = serde_json::to_value(self).map_err(io::Error::other)?;
        value["format_version"] = FORMAT_VERSION.into();
        Ok(store.write(format!("{value:#}\n").as_bytes())?)
    }

    pub fn standing(&self) -> Standing {
        match (&self.grant, &self.tokens) {
            (Some(_), Some(tokens)) if !tokens.is_due() || self.can_renew() => Standing::SignedIn,
            (Some(_), _) => Standing::Expired,
            (None, _) if self.is_open => Standing::Open,
            (None, _) => Standing::Unknown,
        }
    }

    /// Gives up on the tokens. The access token is still sent, in case the refusal was a passing one.
    pub fn expire(&mut self) {
        if let Some(tokens) = &mut self.tokens {
            tokens.refresh_token = None;
            tokens.renew_at = Some(0);
        }
    }

    pub fn can_renew(&self) -> bool {
        self.tokens
            .as_ref()
            .is_some_and(|it| it.refresh_token.is_some() || self.settings.flow != Flow::Browser)
    }

    pub fn secrets(&self) -> impl Iterator<Item = &String> {
        let of_grant = self.grant.iter().flat_map(|it| it.client.secret().into_iter().chain(&it.proof_key));
        let tokens =
            self.tokens.iter().flat_map(|it| [&it.access_token].into_iter().chain(&it.refresh_token));
        self.settings.secrets().chain(of_grant).chain(tokens)
    }
}

impl Client {
    pub fn secret(&self) -> Option<&String> {
        match &self.authentication {
            Authentication::ClientSecretBasic { secret } | Authentication::ClientSecretPost { secret } => {
                Some(secret)
            }
            Authentication::None | Authentication::PrivateKeyJwt { .. } => None,
        }
    }
}

impl Tokens {
    pub fn is_due(&self) -> bool {
        self.renew_at.is_some_and(|time| time <= now())
    }
}

/// In seconds since 1970.
pub(crate) fn now() -> u64 {
    SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_secs()
}
