//! Why an exchange with a server failed.

use std::fmt;

use crate::message::RpcError;

/// A failure to get an answer. Text in it that came from the server is not yet safe for a terminal.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("the server did not answer in time")]
    Timeout,
    #[error("the server closed the connection")]
    Closed,
    /// [`ClientOptions::give_up`](crate::ClientOptions::give_up) said to stop.
    #[error("stopped waiting for the server")]
    GaveUp,
    #[error("a message is larger than the limit of {} MiB", limit >> 20)]
    TooLarge { limit: usize },
    #[error("a message holds more than the limit of {limit} JSON values")]
    TooManyValues { limit: usize },
    #[error("the server lists more than the limit of {limit} tools")]
    TooManyTools { limit: usize },
    #[error("the server's tool list takes more than the limit of {} MiB", limit >> 20)]
    ToolListTooLarge { limit: usize },
    #[error("the server does not read its input")]
    NotReading,
    #[error("the server refused `{method}`: {error}")]
    Refused { method: &'static str, error: RpcError },
    #[error("the server's answer to `{method}` {problem}")]
    Malformed { method: &'static str, problem: String },
    #[error("the server speaks no known protocol revision; it offers {offered}")]
    UnknownRevision { offered: String },
    #[error("there is no timed-out call to wait for")]
    NoCall,
    #[error("could not talk to the server: {0}")]
    Io(#[from] std::io::Error),
    #[error(transparent)]
    Http(#[from] HttpError),
    /// Connecting failed, and the server had written something other than messages. See [`Error::reason`].
    #[error("{reason}; its standard output was not MCP:\n{}", output.trim_end())]
    WithStrayOutput { reason: Box<Error>, output: String },
}

impl From<toolcanary_http::Error> for Error {
    fn from(error: toolcanary_http::Error) -> Error {
        Error::Http(error.into())
    }
}

impl Error {
    /// The failure itself, without any output attached. Match on this for an error from `Client::connect`.
    pub fn reason(&self) -> &Error {
        match self {
            Error::WithStrayOutput { reason, .. } => reason,
            other => other,
        }
    }

    /// The end of what the server wrote instead of messages, if connecting failed.
    pub fn stray_output(&self) -> &str {
        match self {
            Error::WithStrayOutput { output, .. } => output,
            _ => "",
        }
    }
}

/// Why a message sent over HTTP got no answer. It quotes no header value or query, since each may hold a
/// secret.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum HttpError {
    /// There was no whole response.
    #[error(transparent)]
    Transfer(#[from] toolcanary_http::Error),
    #[error("the server denied access (HTTP status {status}{body}); it may need an Authorization header")]
    Denied { status: u16, body: BodyStart },
    #[error("the server has nothing at that path (HTTP status 404); MCP is often at /mcp or /sse")]
    NotFound,
    #[error("the server has ended the session (HTTP status 404)")]
    SessionEnded,
    #[error("the server answered with HTTP status {status}{body}")]
    Status { status: u16, body: BodyStart },
    #[error("the URL does not serve MCP: it answered with {what}")]
    NotMcp { what: &'static str },
    /// The client reports this and the next as it does on any transport.
    #[error("the server's answer is too large")]
    TooLarge,
    #[error("the server's answer holds too many JSON values")]
    TooManyValues,
}

impl HttpError {
    /// The error with none of the server's own words, for where they would be taken for a tool's reply.
    pub fn without_body(mut self) -> HttpError {
        if let Self::Denied { body, .. } | Self::Status { body, .. } = &mut self {
            body.0.clear();
        }
        self
    }

    /// Whether a web framework turned down this one request, as it does one that is too large.
    pub(crate) fn is_about_the_request(&self) -> bool {
        matches!(self, Self::Status { status: 400 | 413 | 414 | 422 | 431 | 500, .. })
    }
}

/// The start of an HTTP error's body, with the user's secrets hidden. It is shown after a colon, unless it is
/// empty.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct BodyStart(pub String);

impl fmt::Display for BodyStart {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.0.is_empty() { Ok(()) } else { write!(formatter, ": {}", self.0) }
    }
}
