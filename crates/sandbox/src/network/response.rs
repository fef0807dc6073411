//! One HTTP response.

use serde_json::Value;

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

    /// In one piece, so that it takes one write.
    pub fn to_bytes(&self, method: &str, stays_open: bool) -> Vec<u8> {
        let body: &[u8] = if matches!(self.status, 204 | 304) { &[] } else { &self.body };
        let length = body.len().to_string();
        let headers = [
            ("Content-Type", Some(self.content_type.as_str())),
            ("Content-Length", Some(&length)),
            ("Location", self.location.as_deref()),
            // Spares the search a client's back-off.
            ("Retry-After", matches!(self.status, 429 | 503).then_some("0")),
            ("Connection", Some(if stays_open { "keep-alive" } else { "close" })),
        ];
        let reason = match self.status {
            ..300 => "OK",
            300..400 => "Found",
            404 => "Not Found",
            _ => "Error",
        };
        let mut head = format!("HTTP/1.1 {} {reason}\r\n", self.status);
        for (name, value) in headers.into_iter().filter_map(|(name, value)| Some((name, value?))) {
            head += &format!("{name}: {}\r\n", value.replace(char::is_control, ""));
        }
        [head.as_bytes(), b"\r\n", if method == "HEAD" { &[] } else { body }].concat()
    }
}
