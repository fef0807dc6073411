//! Why an exchange with a server failed.

use crate::{HttpError, RpcError};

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
    Malformed { method: &'static str, problem: &'static str },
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
