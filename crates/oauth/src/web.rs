//! Requests to addresses that a server has named. None goes over plain HTTP to another machine, and none
//! further into the user's network than the server itself is.

use std::io;
use std::net::{SocketAddr, TcpStream, ToSocketAddrs};
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use toolcanary_http::{HttpOptions, HttpReply, Origin, Zone, http_exchange, is_proxied};
use url::{Position, Url};

use crate::error::{Error, cut};

/// Two of these are less than others wait for the lock that a renewal holds.
const TIMEOUT: Duration = Duration::from_secs(12);
const MAX_REDIRECTS: usize = 5;

/// The zone that a server lies in, which limits where it may send us.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(transparent)]
pub(crate) struct Vantage(Zone);

impl Vantage {
    /// The outermost of its host's addresses. A name that only a proxy can look up counts as public.
    pub fn of_host(url: &Url) -> Self {
        Self(addresses(url).iter().map(|it| Zone::of(it.ip())).max().unwrap_or(Zone::Public))
    }

    /// Whether a server here may send us there.
    fn leads_to(self, other: Zone) -> bool {
        other == self.0 || other == Zone::Public || (self.0, other) == (Zone::Loopback, Zone::Private)
    }

    /// Options that connect to this zone alone, so that a name cannot be looked up in one and answer from
    /// another.
    pub fn alone(self, url: &Url) -> Result<HttpOptions, Error> {
        Ok(options(&origin_of(url)?, move |zone| zone == self.0))
    }

    /// Checks an address that a server in this zone has named.
    pub fn check(self, url: &str) -> Result<Url, Error> {
        let bad = || Error::BadAddress { url: cut(url) };
        let parsed = Url::parse(url).map_err(|_| bad())?;
        let origin = origin_of(&parsed).map_err(|_| bad())?;
        if parsed.scheme() == "http" && !origin.is_this_machine() {
            return Err(Error::PlainHttp { origin: cut(&origin.to_string()) });
        }
        let is_local = origin.is_this_machine() && self.0 != Zone::Loopback;
        if is_local || !addresses(&parsed).iter().all(|it| self.leads_to(Zone::of(it.ip()))) {
            return Err(Error::Internal { origin: cut(&origin.to_string()) });
        }
        Ok(parsed)
    }

    /// Follows no redirect, since the body may hold credentials.
    pub fn post(self, url: &str, headers: &[(&str, &str)], body: &[u8]) -> Result<HttpReply, Error> {
        self.send("POST", &self.check(url)?, headers, body)
    }

    /// The JSON object at `url`, or `None` if the server has none there.
    pub fn document(self, url: &str) -> Result<Option<Value>, Error> {
        let version = toolcanary_protocol::Revision::V2025_11_25.as_str();
        let headers = [("Accept", "application/json"), ("MCP-Protocol-Version", version)];
        let mut url = self.check(url)?;
        for _ in 0..=MAX_REDIRECTS {
            let reply = self.send("GET", &url, &headers, b"")?;
            let location = reply.header("location").and_then(|location| url.join(location).ok());
            match (reply.status, location) {
                (200, _) => return Ok(serde_json::from_slice(&reply.body).ok().filter(Value::is_object)),
                (300..400, Some(location)) => url = self.check(location.as_str())?,
                // A passing failure must not pass for a server of an older revision.
                (status @ (429 | 500 | 502..), _) => return Err(Error::Status { url: shown(&url), status }),
                _ => return Ok(None),
            }
        }
        Err(toolcanary_http::Error::TooManyRedirects { limit: MAX_REDIRECTS }.into())
    }

    fn send(
        self,
        method: &str,
        url: &Url,
        headers: &[(&str, &str)],
        body: &[u8],
    ) -> Result<HttpReply, Error> {
        let is_plain = url.scheme() == "http";
        let is_allowed = move |zone| self.leads_to(zone) && (!is_plain || zone == Zone::Loopback);
        let options = options(&origin_of(url)?, is_allowed);
        Ok(http_exchange(&url[..Position::AfterQuery], &options, method, headers, body, TIMEOUT)?)
    }
}

fn origin_of(url: &Url) -> Result<Origin, Error> {
    Ok(Origin::split(&url[..Position::AfterPort])?.0)
}

fn addresses(url: &Url) -> Vec<SocketAddr> {
    url.socket_addrs(|| None).unwrap_or_default()
}

/// The addresses are judged again as they are connected to, since a name's may have changed.
fn options(origin: &Origin, is_allowed: impl Fn(Zone) -> bool + Send + Sync + 'static) -> HttpOptions {
    if is_proxied(origin) {
        return HttpOptions::default();
    }
    let dial = move |host: &str, port: u16| {
        let allowed: Vec<_> =
            (host, port).to_socket_addrs()?.filter(|it| is_allowed(Zone::of(it.ip()))).collect();
        if allowed.is_empty() {
            return Err(io::Error::other("its name leads to another network than it should"));
        }
        TcpStream::connect(allowed.as_slice())
    };
    HttpOptions { dial: Some(Arc::new(dial)), ..HttpOptions::default() }
}

fn shown(url: &Url) -> String {
    cut(&url[..Position::AfterPath])
}

#[cfg(test)]
mod tests {
    use std::net::TcpListener;

    use super::*;

    #[test]
    fn a_server_elsewhere_cannot_name_this_machine() {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        listener.set_nonblocking(true).unwrap();
        let port = listener.local_addr().unwrap().port();
        for host in
            ["127.0.0.1", "localhost", "a.localhost", "2130706433", "0x7f.1", "[::1]", "[::ffff:127.0.0.1]"]
        {
            for zone in [Zone::Public, Zone::Private].map(Vantage) {
                let result = zone.document(&format!("https://{host}:{port}/"));
                assert!(matches!(result, Err(Error::Internal { .. })), "{host}: {result:?}");
            }
        }
        // As if the name had led elsewhere when it was checked.
        let url = Url::parse(&format!("http://localhost:{port}/")).unwrap();
        assert!(Vantage(Zone::Public).send("GET", &url, &[], b"").is_err());
        assert_eq!(listener.accept().unwrap_err().kind(), io::ErrorKind::WouldBlock);
    }

    #[test]
    fn only_https_leaves_this_machine() {
        assert!(matches!(Vantage(Zone::Loopback).check("http://auth.test/"), Err(Error::PlainHttp { .. })));
        for url in ["file:///canary", "javascript:1", "https://ann:word@auth.test/", "--flag", ""] {
            assert!(matches!(Vantage(Zone::Loopback).check(url), Err(Error::BadAddress { .. })), "{url}");
        }
        assert!(Vantage(Zone::Loopback).check("http://127.0.0.1:1/").is_ok());
    }
}
