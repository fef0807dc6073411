//! Why an HTTP request brought no answer.

/// A failure of HTTP itself. It quotes no header value, query or body, since each may hold a secret.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum HttpError {
    #[error("the URL {problem}")]
    BadUrl { problem: &'static str },
    /// `position` counts from 1.
    #[error("header number {position} {problem}")]
    BadHeader { position: usize, problem: &'static str },
    #[error("the HTTP method is not a single word")]
    BadMethod,
    #[error("{origin} refused the connection; is the server running on that port?")]
    ConnectionRefused { origin: String },
    #[error("could not connect to {origin}: {cause}")]
    Unreachable { origin: String, cause: String },
    #[error(
        "the server's certificate is not trusted ({cause}); to trust another authority, set SSL_CERT_FILE"
    )]
    BadCertificate { cause: String },
    #[error("TLS failed: {cause}")]
    Tls { cause: String },
    #[error("the server denied access (HTTP status {status}); it may need an Authorization header")]
    Denied { status: u16 },
    #[error("the server has nothing at that path (HTTP status 404); MCP is often at /mcp or /sse")]
    NotFound,
    #[error("the server has ended the session (HTTP status 404)")]
    SessionEnded,
    #[error("the server answered with HTTP status {status}")]
    Status { status: u16 },
    #[error("the URL does not serve MCP: it answered with {what}")]
    NotMcp { what: &'static str },
    #[error("the server's answer is not valid HTTP/1.1: {problem}")]
    NotHttp { problem: &'static str },
    #[error(
        "the server points to another origin, {origin}, which is not followed; if you trust it, use its URL"
    )]
    OtherOrigin { origin: String },
    #[error("the server points to an address that is not a valid http or https URL")]
    BadLocation,
    #[error("the server redirects more than {limit} times")]
    TooManyRedirects { limit: usize },
    #[error("the server ended the request without answering it")]
    Dropped,
    /// The client reports this and the next as it does on any transport.
    #[error("the server's answer is too large")]
    TooLarge,
    #[error("the server's answer holds too many JSON values")]
    TooManyValues,
}

impl HttpError {
    pub(super) fn is_failure_to_connect(&self) -> bool {
        matches!(self, Self::ConnectionRefused { .. } | Self::Unreachable { .. })
    }

    pub(super) fn is_about_a_redirect(&self) -> bool {
        matches!(self, Self::OtherOrigin { .. } | Self::BadLocation | Self::TooManyRedirects { .. })
    }

    /// Whether a web framework turned down this one request, as it does one that is too large.
    pub(crate) fn is_about_the_request(&self) -> bool {
        matches!(self, Self::Status { status: 400 | 413 | 414 | 422 | 431 | 500 })
    }
}
