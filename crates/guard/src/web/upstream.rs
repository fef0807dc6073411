//! The one origin that requests are passed on to.

use toolcanary_protocol::limits::MAX_MESSAGE_BYTES;
use toolcanary_protocol::{HttpOptions, HttpRelay, HttpStream};
use url::{Position, Url};

use super::{events, header, is_own_header};

/// Says when to stop waiting.
type GiveUp<'a> = &'a dyn Fn() -> bool;

pub(crate) struct Upstream {
    url: Url,
    relay: HttpRelay,
    /// The names of the headers that the user gave, which win over a client's.
    given: Vec<String>,
}

pub(crate) struct Response {
    pub status: u16,
    pub headers: Vec<(String, String)>,
    stream: HttpStream,
    unread: Vec<u8>,
}

impl Upstream {
    pub fn new(url: &str, headers: Vec<(String, String)>) -> Result<Self, String> {
        let given = headers.iter().map(|(name, _)| name.to_lowercase()).collect();
        let relay =
            HttpRelay::new(url, HttpOptions { headers, dial: None }).map_err(|error| error.to_string())?;
        Ok(Self { url: Url::parse(url.trim()).map_err(|error| error.to_string())?, relay, given })
    }

    pub fn path(&self) -> &str {
        self.url.path()
    }

    /// The URL's own path and query in place of `/` or of that path alone.
    pub fn own_or(&self, target: &str) -> String {
        if target == "/" || target == self.url.path() {
            &self.url[Position::BeforePath..Position::AfterQuery]
        } else {
            target
        }
        .to_owned()
    }

    /// The path and query that `location` means in the answer to `base`, if it is on this origin.
    pub fn target_of(&self, base: &str, location: &str) -> Result<String, String> {
        let url = self
            .url
            .join(base)
            .and_then(|base| base.join(location.trim()))
            .map_err(|error| error.to_string())?;
        let is_local = |url: &Url| {
            crate::values::url::hosts(url.as_str()).iter().all(|host| crate::values::url::is_loopback(host))
        };
        if url.origin() == self.url.origin()
            || is_local(&url) && is_local(&self.url) && url.port() == self.url.port()
        {
            return Ok(url[Position::BeforePath..Position::AfterQuery].to_owned());
        }
        Err(format!(
            "the server points to {}, which would lead past the guard",
            url.origin().ascii_serialization()
        ))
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
            !is_own_header(name)
                && !name.eq_ignore_ascii_case("origin")
                && !self.given.contains(&name.to_lowercase())
        };
        let mut stream = self
            .relay
            .start(method, target, headers.iter().filter(is_passed).cloned().collect(), body)
            .map_err(|error| error.to_string())?;
        let (status, mut headers) = stream.head(give_up).map_err(|error| error.to_string())?;
        if header(&headers, "content-encoding").is_some_and(|it| it != "identity") {
            return Err("the answer is compressed, and cannot be judged".to_owned());
        }
        for (_, location) in
            headers.iter_mut().filter(|(name, _)| name == "location" && (300..400).contains(&status))
        {
            *location = self.target_of(target, location)?;
        }
        Ok(Response { status, headers, stream, unread: Vec::new() })
    }
}

impl Response {
    pub fn is_stream(&self) -> bool {
        header(&self.headers, "content-type")
            .is_some_and(|kind| kind.to_lowercase().contains("text/event-stream"))
    }

    /// Whether there was more.
    fn read(&mut self, give_up: GiveUp) -> Result<bool, String> {
        if self.unread.len() > MAX_MESSAGE_BYTES {
            return Err(format!("the answer is larger than {} MiB", MAX_MESSAGE_BYTES >> 20));
        }
        Ok(self
            .stream
            .read(give_up)
            .map_err(|error| error.to_string())?
            .map(|bytes| self.unread.extend(bytes))
            .is_some())
    }

    pub fn whole(&mut self, give_up: GiveUp) -> Result<Vec<u8>, String> {
        while self.read(give_up)? {}
        Ok(std::mem::take(&mut self.unread))
    }

    /// With its blank line, unless it is the last and has none.
    pub fn next_event(&mut self, give_up: GiveUp) -> Result<Option<Vec<u8>>, String> {
        let mut searched = 0;
        loop {
            if let Some(end) = events::end_of_first(&self.unread, searched) {
                return Ok(Some(self.unread.drain(..end).collect()));
            }
            searched = self.unread.len();
            if !self.read(give_up)? {
                return Ok(Some(std::mem::take(&mut self.unread)).filter(|rest| !rest.is_empty()));
            }
        }
    }
}
