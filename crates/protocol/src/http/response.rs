//! Reads an HTTP response as its bytes come: the head, then the body without its framing.

use httparse::Status;

use super::HttpError;
use super::headers::Headers;
use crate::limits::{MAX_HTTP_HEAD_BYTES, MAX_HTTP_HEADERS};

pub(crate) struct Head {
    pub(crate) status: u16,
    /// Names are in lower case.
    pub(super) headers: Headers,
}

impl Head {
    pub(super) fn header(&self, name: &str) -> Option<&str> {
        self.headers.iter().find(|(other, _)| other == name).map(|(_, value)| value.as_str())
    }

    pub(super) fn mentions(&self, name: &str, word: &str) -> bool {
        self.header(name).is_some_and(|value| value.to_ascii_lowercase().contains(word))
    }

    pub(super) fn is_success(&self) -> bool {
        (200..300).contains(&self.status)
    }

    pub(super) fn is_event_stream(&self) -> bool {
        self.is_success() && self.mentions("content-type", "text/event-stream")
    }
}

/// What the next bytes are.
#[derive(Clone, Copy, Default, PartialEq)]
enum Part {
    #[default]
    Head,
    Sized(u64),
    UntilClose,
    ChunkSize,
    Chunk(u64),
    ChunkEnd,
    Trailer,
    Nothing,
}

#[derive(Default)]
pub(crate) struct Response {
    pub(crate) head: Option<Head>,
    /// What has come of the body, less what the caller has taken.
    pub(crate) body: Vec<u8>,
    /// The request was HEAD.
    bodiless: bool,
    keep_alive: bool,
    part: Part,
    unparsed: Vec<u8>,
}

impl Response {
    pub(crate) fn to(method: &str) -> Response {
        Response { bodiless: method == "HEAD", ..Response::default() }
    }

    pub(super) fn has_begun(&self) -> bool {
        self.head.is_some() || !self.unparsed.is_empty()
    }

    pub(super) fn is_complete(&self) -> bool {
        self.part == Part::Nothing
    }

    pub(super) fn leaves_connection_usable(&self) -> bool {
        self.keep_alive && self.is_complete() && self.unparsed.is_empty()
    }

    pub(crate) fn feed(&mut self, bytes: &[u8]) -> Result<(), HttpError> {
        let mut unparsed = std::mem::take(&mut self.unparsed);
        unparsed.extend_from_slice(bytes);
        let mut at = 0;
        // No step sees past the limit, so that it holds however the bytes were cut.
        while at < unparsed.len()
            && let Some(count) = self.step(&unparsed[at..unparsed.len().min(at + MAX_HTTP_HEAD_BYTES)])?
        {
            at += count;
        }
        unparsed.drain(..at);
        self.unparsed = unparsed;
        match self.unparsed.len() >= MAX_HTTP_HEAD_BYTES && !self.is_complete() {
            true => Err(HttpError::NotHttp { problem: "its headers are too long" }),
            false => Ok(()),
        }
    }

    /// The server has closed the connection.
    pub(crate) fn finish(&mut self) -> Result<(), HttpError> {
        if !matches!(self.part, Part::UntilClose | Part::Trailer | Part::Nothing) {
            return Err(HttpError::Dropped);
        }
        (self.part, self.keep_alive) = (Part::Nothing, false);
        Ok(())
    }

    /// Reads the next part, and says how many bytes it took, or `None` if it needs more.
    fn step(&mut self, bytes: &[u8]) -> Result<Option<usize>, HttpError> {
        let mut take = |most: u64| {
            let count = bytes.len().min(usize::try_from(most).unwrap_or(usize::MAX));
            self.body.extend_from_slice(&bytes[..count]);
            (count, most - count as u64)
        };
        let (count, next) = match self.part {
            Part::Head => return self.read_head(bytes),
            Part::Nothing => return Ok(None),
            Part::UntilClose => (take(u64::MAX).0, Part::UntilClose),
            Part::Sized(size) => match take(size) {
                (count, 0) => (count, Part::Nothing),
                (count, left) => (count, Part::Sized(left)),
            },
            Part::Chunk(size) => match take(size) {
                (count, 0) => (count, Part::ChunkEnd),
                (count, left) => (count, Part::Chunk(left)),
            },
            Part::ChunkSize => match httparse::parse_chunk_size(bytes) {
                Ok(Status::Partial) => return Ok(None),
                Ok(Status::Complete((count, 0))) => (count, Part::Trailer),
                Ok(Status::Complete((count, size))) => (count, Part::Chunk(size)),
                Err(_) => return Err(HttpError::NotHttp { problem: "a chunk has no size" }),
            },
            Part::ChunkEnd | Part::Trailer => match memchr::memchr(b'\n', bytes) {
                None => return Ok(None),
                Some(end) if self.part == Part::ChunkEnd => (end + 1, Part::ChunkSize),
                Some(end) => (end + 1, if end <= 1 { Part::Nothing } else { Part::Trailer }),
            },
        };
        self.part = next;
        Ok(Some(count))
    }

    fn read_head(&mut self, bytes: &[u8]) -> Result<Option<usize>, HttpError> {
        let mut slots = [httparse::EMPTY_HEADER; MAX_HTTP_HEADERS];
        let mut parsed = httparse::Response::new(&mut slots);
        let count = match parsed.parse(bytes) {
            Ok(Status::Complete(count)) => count,
            Ok(Status::Partial) => return Ok(None),
            Err(httparse::Error::Version) => {
                return Err(HttpError::NotHttp {
                    problem: "it has no status line; does the port speak https?",
                });
            }
            Err(_) => return Err(HttpError::NotHttp { problem: "its headers are malformed or too many" }),
        };
        let headers = parsed.headers.iter().map(|header| {
            (header.name.to_ascii_lowercase(), String::from_utf8_lossy(header.value).into_owned())
        });
        let head = Head { status: parsed.code.unwrap_or_default(), headers: headers.collect() };
        self.part = match (head.status, head.header("content-length").map(str::parse)) {
            (100..200, _) => return Ok(Some(count)),
            (status, _) if self.bodiless || matches!(status, 204 | 304) => Part::Nothing,
            _ if head.mentions("transfer-encoding", "chunked") => Part::ChunkSize,
            (_, Some(Ok(0))) => Part::Nothing,
            (_, Some(Ok(size))) => Part::Sized(size),
            (_, Some(Err(_))) => return Err(HttpError::NotHttp { problem: "its length is not a number" }),
            (_, None) => Part::UntilClose,
        };
        self.keep_alive = parsed.version == Some(1) && !head.mentions("connection", "close");
        self.head = Some(head);
        Ok(Some(count))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_limit_on_a_head_holds_when_it_comes_in_one_piece() {
        let feed = |padding: usize| {
            let (mut response, body) = (Response::to("GET"), "x".repeat(2 * MAX_HTTP_HEAD_BYTES));
            let text = format!("HTTP/1.0 200 OK\r\nA:{}b\r\n\r\n{body}", " ".repeat(padding));
            response.feed(text.as_bytes()).ok().map(|()| response.body.len())
        };
        assert_eq!(feed(MAX_HTTP_HEAD_BYTES - 100), Some(2 * MAX_HTTP_HEAD_BYTES));
        assert_eq!(feed(MAX_HTTP_HEAD_BYTES), None);
    }
}
