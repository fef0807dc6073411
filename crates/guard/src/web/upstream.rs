//! The one origin that requests are passed on to.

use std::sync::Arc;

use toolcanary_http::headers::{Headers, header};
use toolcanary_http::{Credentials, GiveUp, HttpOptions, HttpRelay, HttpStream, Request};
use toolcanary_protocol::limits::MAX_MESSAGE_BYTES;
use url::{Position, Url};

use super::is_hop_by_hop;
use crate::values::url::is_all_loopback;

/// The server or the model's API behind the guard. Its errors are sentences for the guard's client.
pub(crate) struct Upstream {
    url: Url,
    relay: HttpRelay,
    /// The headers that the user gave, which win over a client's.
    given: Headers,
}

/// A response of the [`Upstream`], whose body is yet to be read.
pub(crate) struct Response {
    pub status: u16,
    pub headers: Headers,
    stream: HttpStream,
}

impl Upstream {
    pub fn new(url: &str, headers: Headers) -> Result<Self, String> {
        let options = HttpOptions { headers: headers.clone(), dial: None };
        let relay = HttpRelay::new(url, options).map_err(|error| error.to_string())?;
        Ok(Self { url: Url::parse(url.trim()).map_err(|error| error.to_string())?, relay, given: headers })
    }

    pub fn with_credentials(self, credentials: Option<Arc<dyn Credentials>>) -> Self {
        if let Some(credentials) = credentials {
            self.relay.client().set_credentials(credentials);
        }
        self
    }

    /// The stream at `target` has named `endpoint` as the address for its messages.
    pub fn extend_credentials(&self, target: &str, endpoint: &str) {
        if let Some(credentials) = self.relay.client().credentials() {
            credentials.extend(target, endpoint);
        }
    }

    pub fn path(&self) -> &str {
        self.url.path()
    }

    /// The URL's own path and query in place of `/` or of that path alone.
    pub fn own_or(&self, target: &str) -> String {
        if target == "/" || target == self.url.path() { path_and_query(&self.url) } else { target.to_owned() }
    }

    /// The path and query that `location` means in the answer to `base`, if it is on this origin.
    pub fn target_of(&self, base: &str, location: &str) -> Result<String, String> {
        let url = self.url.join(base).and_then(|base| base.join(location.trim()));
        let url = url.map_err(|error| error.to_string())?;
        let is_alias = is_all_loopback(url.as_str())
            && is_all_loopback(self.url.as_str())
            && url.port() == self.url.port();
        if url.origin() == self.url.origin() || is_alias {
            return Ok(path_and_query(&url));
        }
        let origin = url.origin().ascii_serialization();
        Err(format!("the server points to {origin}, which would lead past the guard"))
    }

    pub fn send(
        &self,
        method: &str,
        target: &str,
        headers: &[(String, String)],
        body: &[u8],
        give_up: GiveUp,
    ) -> Result<Response, String> {
        let is_passed = |(name, _): &&(String, String)| {
            !is_hop_by_hop(name)
                && !name.eq_ignore_ascii_case("origin")
                && header(&self.given, name).is_none()
        };
        let headers = headers.iter().filter(is_passed).cloned().collect();
        let request = Request { method: method.into(), target: target.into(), headers, body: body.into() };
        let stream = self.relay.send(&request, give_up).map_err(|error| error.to_string())?;
        let mut head = stream.head().clone();
        if head.header("content-encoding").is_some_and(|it| it != "identity") {
            return Err("the answer is compressed, and cannot be judged".to_owned());
        }
        for (name, value) in &mut head.headers {
            if name == "location" && (300..400).contains(&head.status) {
                *value = self.target_of(target, value)?;
            }
        }
        Ok(Response { status: head.status, headers: head.headers, stream })
    }
}

fn path_and_query(url: &Url) -> String {
    url[Position::BeforePath..Position::AfterQuery].to_owned()
}

impl Response {
    pub fn is_stream(&self) -> bool {
        self.stream.head().has_content_type("text/event-stream")
    }

    pub fn whole(&mut self, give_up: GiveUp) -> Result<Vec<u8>, String> {
        self.stream.read_to_end(MAX_MESSAGE_BYTES, give_up).map_err(|error| error.to_string())
    }

    /// The next event as it came, with its blank line unless it is the last and has none.
    pub fn next_event(&mut self, give_up: GiveUp) -> Result<Option<Vec<u8>>, String> {
        self.stream.next_event(MAX_MESSAGE_BYTES, give_up).map_err(|error| error.to_string())
    }
}
