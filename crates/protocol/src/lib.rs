//! MCP on the wire for toolcanary: messages, revisions, transports and a client.
//!
//! The client is synchronous, and starts a thread only to open a TCP connection. It reads what servers really
//! write, not only what the specification allows, and nothing a server does can hold it past a deadline or
//! grow it past [`limits`].

mod client;
mod error;
#[cfg(any(test, fuzzing))]
pub mod fuzz_targets;
mod http;
pub mod limits;
mod log;
mod malformed;
mod message;
mod reader;
mod reply;
mod revision;
mod stdio;
mod tool;
mod transport;

pub use client::{Client, ClientOptions, ResourceList, ServerInfo, ToolList};
pub use error::{BodyStart, Error, HttpError};
pub use http::HttpTransport;
pub use http::mirror::mirrored_headers;
pub use malformed::{MalformedMessage, malformed_messages};
pub use message::{Message, RpcError};
pub use reader::{exact, parse_leniently};
pub use reply::Reply;
pub use revision::Revision;
pub use stdio::StdioTransport;
pub use tool::{Annotations, Tool, ToolError};
pub use toolcanary_http::{Credentials, HttpOptions};
pub use transport::{Incoming, Transport};
