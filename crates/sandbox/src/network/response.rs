//! What the stand-in answers with.

use serde_json::Value;
use toolcanary_http::Head;

/// A response that was made up or recorded.
#[derive(Clone, Debug)]
pub(crate) struct Response {
    pub status: u16,
    pub content_type: String,
    pub location: Option<String>,
    pub body: Vec<u8>,
}

impl Response {
    pub fn new(content_type: &str, body: impl Into<Vec<u8>>) -> Self {
        Self { status: 200, content_type: content_type.to_owned(), location: None, body: body.into() }
    }

    pub fn json(body: &Value) -> Self {
        Self::new("application/json", body.to_string())
    }

    pub fn with_status(self, status: u16) -> Self {
        Self { status: status.clamp(200, 599), ..self }
    }

    pub fn redirect(location: &str) -> Self {
        Self { location: Some(location.to_owned()), ..Self::new("text/plain", "").with_status(302) }
    }

    pub fn head(&self) -> Head {
        let header = |name: &str, value: &str| (name.to_owned(), value.replace(char::is_control, ""));
        let mut headers = vec![header("Content-Type", &self.content_type)];
        if let Some(location) = &self.location {
            headers.push(header("Location", location));
        }
        if matches!(self.status, 429 | 503) {
            // Spares the search a client's back-off.
            headers.push(header("Retry-After", "0"));
        }
        Head { status: self.status, headers }
    }

    /// The words after the status. They are bland because servers quote them in errors, which the search
    /// reads.
    pub fn reason(&self) -> &'static str {
        match self.status {
            ..300 => "OK",
            300..400 => "Found",
            404 => "Not Found",
            _ => "Error",
        }
    }

    pub fn sent_body(&self) -> &[u8] {
        if matches!(self.status, 204 | 304) { &[] } else { &self.body }
    }
}
