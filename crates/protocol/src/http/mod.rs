//! MCP over HTTP: the Streamable HTTP transport, which falls back to HTTP+SSE.
//!
//! [`HttpTransport`] queues the messages, and gives each to a `Post`, a task that sees it through to its
//! answer. The tasks share an `Endpoint`, and run only while the transport's owner waits in `receive`.

mod endpoint;
mod event_stream;
mod message_kind;
pub(crate) mod mirror;
mod post;
mod secrets;
mod transport;

pub use self::transport::HttpTransport;
