//! URLs, split into where to connect and what to ask for.

use std::cell::Cell;
use std::fmt;
use std::net::IpAddr;

use url::{ParseError, Position, SyntaxViolation, Url};

use crate::error::Error;

/// A server chooses the origin that an error names, so the error cuts it.
const MAX_SHOWN_CHARS: usize = 200;

const NO_HOST: &str = "names no host";
const MALFORMED: &str =
    "is malformed; check its port, and percent-encode spaces and other special characters";

/// The scheme, host and port of an `http` or `https` URL.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Origin {
    pub(crate) is_secure: bool,
    /// In lower case. An IPv6 address has its brackets.
    pub(crate) host: String,
    pub(crate) port: u16,
}

impl Origin {
    /// The origin of `url`, and its path with the query. What a browser would repair is refused, since the
    /// repair may not be what the user meant.
    pub fn split(url: &str) -> Result<(Origin, String), Error> {
        let bad = |problem| Error::BadUrl { problem };
        let scheme = url.trim().split_once("://").map(|(scheme, _)| scheme.to_ascii_lowercase());
        if !matches!(scheme.as_deref(), Some("http" | "https")) {
            return Err(bad("must start with http:// or https://"));
        }
        let repair = Cell::new(None);
        let note = |violation| repair.set(repair.get().or(Some(violation)));
        let parsed = Url::options().syntax_violation_callback(Some(&note)).parse(url.trim());
        match (parsed, repair.get()) {
            (Ok(url), None) => Self::of(&url).ok_or(bad(NO_HOST)),
            (_, Some(SyntaxViolation::EmbeddedCredentials | SyntaxViolation::UnencodedAtSign)) => {
                Err(bad("holds a user name or password; send them in an Authorization header"))
            }
            (Err(ParseError::EmptyHost), _) | (_, Some(SyntaxViolation::ExpectedDoubleSlash)) => {
                Err(bad(NO_HOST))
            }
            (Err(ParseError::InvalidPort), _) => Err(bad("has a port above 65535, or one that is no number")),
            _ => Err(bad(MALFORMED)),
        }
    }

    /// The path and query that `location` means in the response to a request for `base`, if it is here too.
    pub fn resolve(&self, base: &str, location: &str) -> Result<String, Error> {
        let url = Url::parse(&format!("{self}{base}")).and_then(|base| base.join(location.trim()));
        let (origin, target) = url.ok().as_ref().and_then(Self::of).ok_or(Error::BadLocation)?;
        // A local server may call itself by another name than we do. We keep to ours.
        let is_alias = origin.is_local_name()
            && self.is_local_name()
            && origin.is_secure == self.is_secure
            && origin.port == self.port;
        if origin == *self || is_alias {
            return Ok(target);
        }
        Err(Error::OtherOrigin { origin: origin.to_string().chars().take(MAX_SHOWN_CHARS).collect() })
    }

    fn of(url: &Url) -> Option<(Origin, String)> {
        if !matches!(url.scheme(), "http" | "https") || url.authority().contains('@') {
            return None;
        }
        let origin = Origin {
            is_secure: url.scheme() == "https",
            host: url.host_str()?.to_owned(),
            port: url.port_or_known_default()?,
        };
        Some((origin, url[Position::BeforePath..Position::AfterQuery].to_owned()))
    }

    /// The host, with an IPv6 address out of its brackets.
    pub(crate) fn bare_host(&self) -> &str {
        self.host.trim_matches(['[', ']'])
    }

    pub(crate) fn host_header(&self) -> String {
        let default_port = if self.is_secure { 443 } else { 80 };
        if self.port == default_port { self.host.clone() } else { format!("{}:{}", self.host, self.port) }
    }

    /// Whether the host is a loopback address, or a name that is reserved for one.
    pub fn is_this_machine(&self) -> bool {
        match self.bare_host().parse::<IpAddr>() {
            Ok(address) => address.to_canonical().is_loopback() || address.is_unspecified(),
            Err(_) => self.host.trim_end_matches('.').rsplit('.').next() == Some("localhost"),
        }
    }

    fn is_local_name(&self) -> bool {
        matches!(self.bare_host(), "localhost" | "127.0.0.1" | "::1" | "0.0.0.0" | "::")
    }
}

impl fmt::Display for Origin {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}://{}", if self.is_secure { "https" } else { "http" }, self.host_header())
    }
}
