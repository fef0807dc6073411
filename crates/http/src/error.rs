//! Why a request brought no response.

/// A failure to carry a request or its response. It quotes no header value, query or body, since each may
/// hold a secret.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("the URL {problem}")]
    BadUrl { problem: &'static str },
    /// `position` counts from 1.
    #[error("header number {position} {problem}")]
    BadHeader { position: usize, problem: &'static str },
    #[error("the HTTP method is not a single word")]
    BadMethod,
    #[error("the request cannot be written in HTTP: {cause}")]
    BadRequest { cause: String },
    #[error("a proxy variable, such as HTTPS_PROXY, is not the URL of an http or https proxy")]
    BadProxy,
    #[error("{origin} refused the connection; is the server running on that port?")]
    ConnectionRefused { origin: String },
    #[error("could not connect to {origin}: {cause}")]
    Unreachable { origin: String, cause: String },
    #[error("could not go through the proxy {proxy}: {cause}; to do without it, add the host to NO_PROXY")]
    Proxy { proxy: String, cause: String },
    #[error(
        "the server's certificate is not trusted ({cause}); to trust another authority, set SSL_CERT_FILE"
    )]
    BadCertificate { cause: String },
    #[error("TLS failed: {cause}")]
    Tls { cause: String },
    #[error("the server's answer is not valid HTTP/1.1: {problem}")]
    NotHttp { problem: String },
    #[error(
        "the server points to another origin, {origin}, which is not followed; if you trust it, use its URL"
    )]
    OtherOrigin { origin: String },
    #[error("the server points to an address that is not a valid http or https URL")]
    BadLocation,
    #[error("the server redirects more than {limit} times")]
    TooManyRedirects { limit: usize },
    /// The server refused the request, and its [`Credentials`](crate::Credentials) have no remedy.
    #[error("{advice}")]
    Denied { advice: String },
    #[error("the server ended the request without answering it")]
    Dropped,
    #[error("the answer is larger than {} MiB", limit >> 20)]
    TooLarge { limit: usize },
    #[error("the server did not answer in time")]
    Timeout,
    /// The caller's `give_up` said to stop.
    #[error("stopped waiting for the server")]
    GaveUp,
    #[error("could not set up the HTTP client: {cause}")]
    Setup { cause: String },
}

impl Error {
    pub fn is_failure_to_connect(&self) -> bool {
        matches!(self, Self::ConnectionRefused { .. } | Self::Unreachable { .. })
    }

    pub fn is_about_a_redirect(&self) -> bool {
        matches!(self, Self::OtherOrigin { .. } | Self::BadLocation | Self::TooManyRedirects { .. })
    }
}
