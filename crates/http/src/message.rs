//! Requests and the heads of responses, as plain data.

use crate::headers::{Headers, header};

/// A request with its whole body. In one that was read, the headers' names are in lower case.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Request {
    pub method: String,
    /// The path and the query.
    pub target: String,
    pub headers: Headers,
    pub body: Vec<u8>,
}

impl Request {
    pub fn header(&self, name: &str) -> Option<&str> {
        header(&self.headers, name)
    }

    pub fn path(&self) -> &str {
        self.target.split('?').next().unwrap_or_default()
    }
}

/// The status and the headers of a response. In one that was read, the names are in lower case.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Head {
    pub status: u16,
    pub headers: Headers,
}

impl Head {
    pub fn header(&self, name: &str) -> Option<&str> {
        header(&self.headers, name)
    }

    pub fn is_success(&self) -> bool {
        (200..300).contains(&self.status)
    }

    /// Whether its `Content-Type` holds `text`, which is in lower case.
    pub fn has_content_type(&self, text: &str) -> bool {
        self.header("content-type").is_some_and(|value| value.to_ascii_lowercase().contains(text))
    }

    pub fn is_event_stream(&self) -> bool {
        self.is_success() && self.has_content_type("text/event-stream")
    }
}
