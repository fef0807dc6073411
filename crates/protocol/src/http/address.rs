//! URLs, split into where to connect and what to ask for.

use std::fmt;

use fluent_uri::{Uri, UriRef};

use super::HttpError;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Origin {
    pub(super) secure: bool,
    /// In lower case. An IPv6 address has its brackets.
    host: String,
    pub(super) port: u16,
}

impl Origin {
    pub(super) fn bare_host(&self) -> &str {
        self.host.trim_matches(['[', ']'])
    }

    pub(super) fn host_header(&self) -> String {
        match self.port == default_port(self.secure) {
            true => self.host.clone(),
            false => format!("{}:{}", self.host, self.port),
        }
    }

    /// The path and query that `location` means in the answer to a request for `base`, if it is here too.
    pub(crate) fn resolve(&self, base: &str, location: &str) -> Result<String, HttpError> {
        let base = Uri::parse(format!("{self}{base}")).map_err(|_| HttpError::BadLocation)?;
        let location = UriRef::parse(location.trim()).map_err(|_| HttpError::BadLocation)?;
        let url = location.resolve_against(&base).map_err(|_| HttpError::BadLocation)?;
        let (origin, target) = parse(url.as_str()).map_err(|_| HttpError::BadLocation)?;
        // A local server may call itself by another name than we do. We keep to ours.
        let is_alias =
            origin.is_local() && self.is_local() && (origin.secure, origin.port) == (self.secure, self.port);
        if origin == *self || is_alias {
            return Ok(target);
        }
        Err(HttpError::OtherOrigin { origin: origin.to_string().chars().take(200).collect() })
    }

    fn is_local(&self) -> bool {
        matches!(self.bare_host(), "localhost" | "127.0.0.1" | "::1" | "0.0.0.0" | "::")
    }
}

impl fmt::Display for Origin {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}://{}", if self.secure { "https" } else { "http" }, self.host_header())
    }
}

/// The origin of `url`, and its path with the query.
pub(crate) fn parse(url: &str) -> Result<(Origin, String), HttpError> {
    let bad = |problem| HttpError::BadUrl { problem };
    let url = url.trim();
    let secure = match url.split_once("://").map(|(scheme, _)| scheme.to_ascii_lowercase()).as_deref() {
        Some("http") => false,
        Some("https") => true,
        _ => return Err(bad("must start with http:// or https://")),
    };
    let url = Uri::parse(url).map_err(|_| {
        bad("is malformed; check its port, and percent-encode spaces and other special characters")
    })?;
    let authority = url.authority().filter(|it| !it.host().is_empty()).ok_or(bad("names no host"))?;
    if authority.has_userinfo() {
        return Err(bad("holds a user name or password; send them in an Authorization header"));
    }
    let port = authority.port_to_u16().map_err(|_| bad("has a port above 65535"))?;
    let mut target = if url.path().is_empty() { "/" } else { url.path().as_str() }.to_owned();
    if let Some(query) = url.query() {
        target = format!("{target}?{query}");
    }
    let host = authority.host().to_ascii_lowercase();
    Ok((Origin { secure, host, port: port.unwrap_or(default_port(secure)) }, target))
}

fn default_port(secure: bool) -> u16 {
    if secure { 443 } else { 80 }
}
