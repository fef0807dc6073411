//! The proxy that the environment names for an origin.

use std::fmt::Display;
use std::net::TcpStream;

use http_body_util::Full;
use hyper::Uri;
use hyper::header::{HOST, HeaderValue, PROXY_AUTHORIZATION};
use hyper::http::request::Builder;
use hyper_util::client::proxy::matcher::Matcher;
use hyper_util::rt::TokioIo;

use super::connection::Connection;
use super::stream::Stream;
use crate::address::Origin;
use crate::error::Error;

/// An HTTP proxy. Its credentials are kept apart from its address, which is all that messages show.
pub(super) struct Proxy {
    pub(super) origin: Origin,
    credentials: Option<HeaderValue>,
}

/// Whether requests to `origin` go to a proxy, which then looks up its name.
pub fn is_proxied(origin: &Origin) -> bool {
    !matches!(Proxy::choose(origin, |name| std::env::var(name).ok()), Ok(None))
}

impl Proxy {
    /// The proxy for `target`, given a way to read environment variables. This machine needs none.
    pub(super) fn choose(
        target: &Origin,
        variable: impl Fn(&str) -> Option<String>,
    ) -> Result<Option<Proxy>, Error> {
        // As in curl, the name in lower case wins.
        let setting = |name: &str| {
            let spellings = [name.to_owned(), name.to_uppercase()];
            spellings.iter().filter_map(|name| variable(name)).find(|value| !value.trim().is_empty())
        };
        let own = setting(if target.is_secure { "https_proxy" } else { "http_proxy" });
        let Some(url) = own.or_else(|| setting("all_proxy")) else { return Ok(None) };
        let Ok(uri) = target.to_string().parse::<Uri>() else { return Ok(None) };
        let exceptions = setting("no_proxy").unwrap_or_default();
        let intercept = |url: &str| Matcher::builder().all(url).no(&exceptions).build_lossy().intercept(&uri);
        // The exceptions are tried with a valid URL, so that they hold even where the real one is malformed.
        if target.is_this_machine() || intercept("http://localhost").is_none() {
            return Ok(None);
        }
        let chosen = intercept(url.trim()).ok_or(Error::BadProxy)?;
        let (origin, _) = Origin::split(&chosen.uri().to_string()).map_err(|_| Error::BadProxy)?;
        Ok(Some(Proxy { origin, credentials: chosen.basic_auth().cloned() }))
    }

    /// The start of a request that the proxy itself reads.
    pub(super) fn request_for(&self, uri: &str) -> Builder {
        let request = hyper::Request::builder().uri(uri);
        match &self.credentials {
            Some(credentials) => request.header(PROXY_AUTHORIZATION, credentials),
            None => request,
        }
    }

    /// Turns a stream to the proxy into one to `target`.
    pub(super) async fn tunnel(
        &self,
        stream: Stream,
        socket: &TcpStream,
        target: &Origin,
    ) -> Result<Stream, Error> {
        let authority = format!("{}:{}", target.host, target.port);
        let request = self.request_for(&authority).method("CONNECT").header(HOST, &authority);
        let request = request.body(Full::default()).map_err(|error| self.failure(error))?;
        let socket = socket.try_clone().map_err(|error| self.failure(error))?;
        let mut connection = Connection::new(stream, socket).await?;
        let response = connection.send(request).await.map_err(|error| self.failure(error))?;
        if !response.status().is_success() {
            return Err(self.refusal(response.status().as_u16()));
        }
        let tunnel = connection.drive(hyper::upgrade::on(response)).await;
        Ok(Stream::new(TokioIo::new(tunnel.map_err(|error| self.failure(error))?)))
    }

    pub(super) fn refusal(&self, status: u16) -> Error {
        let advice = if status == 407 { ", so its URL needs the right user name and password" } else { "" };
        self.failure(format_args!("it answered with HTTP status {status}{advice}"))
    }

    pub(super) fn failure(&self, cause: impl Display) -> Error {
        Error::Proxy { proxy: self.origin.to_string(), cause: cause.to_string() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// `variables` are `NAME=VALUE`, a space apart.
    fn chosen(url: &str, variables: &str) -> Result<Option<String>, Error> {
        let variable = |name: &str| {
            variables.split(' ').find_map(|it| it.strip_prefix(name)?.strip_prefix('=')).map(str::to_owned)
        };
        let proxy = Proxy::choose(&Origin::split(url).unwrap().0, variable)?;
        Ok(proxy.map(|proxy| proxy.origin.to_string()))
    }

    #[test]
    fn the_variable_for_the_scheme_wins_in_either_case() {
        for (url, variables, proxy) in [
            ("http://site.test", "HTTP_PROXY=http://a.test:1 HTTPS_PROXY=http://b.test", "http://a.test:1"),
            ("https://site.test", "http_proxy=http://a.test https_proxy=b.test:2", "http://b.test:2"),
            ("https://site.test", "ALL_PROXY=https://ann:word@c.test HTTP_PROXY=a.test", "https://c.test"),
            ("http://site.test", "HTTP_PROXY=a.test http_proxy=b.test all_proxy=c.test", "http://b.test"),
            ("http://site.test", "HTTP_PROXY=a.test http_proxy= NO_PROXY=offsite.test", "http://a.test"),
        ] {
            assert_eq!(chosen(url, variables), Ok(Some(proxy.to_owned())), "{variables}");
        }
    }

    #[test]
    fn this_machine_and_the_exceptions_are_reached_directly() {
        for host in ["localhost", "a.localhost", "127.0.0.9", "[::1]", "0.0.0.0", "site.test", "a.site.test"]
        {
            let variables = "ALL_PROXY=socks5://a.test no_proxy=other.test,.site.test";
            assert_eq!(chosen(&format!("http://{host}:81"), variables), Ok(None), "{host}");
        }
        assert_eq!(chosen("https://site.test", "HTTP_PROXY=a.test"), Ok(None));
    }

    #[test]
    fn a_proxy_that_cannot_be_used_is_not_bypassed() {
        for proxy in ["socks5://a.test", "ftp://a.test", "http://ann:wo/rd@a.test", "http://"] {
            assert_eq!(chosen("http://site.test", &format!("ALL_PROXY={proxy}")), Err(Error::BadProxy));
        }
    }
}
