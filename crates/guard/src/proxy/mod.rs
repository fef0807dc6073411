//! Stands between an MCP client and one server. What it allows passes byte for byte.
//!
//! A transport hands each message to a [`Session`](session::Session). Messages are held with the wrapped
//! parts of [`exact`](toolcanary_protocol::exact), so that one that is written anew keeps its numbers.

mod bridge;
mod calls;
mod duplex;
mod fuse;
mod headers;
mod held;
mod http;
mod inputs;
mod legacy;
mod listing;
mod messages;
mod parties;
mod replies;
mod reply_text;
mod session;
mod stdio;
mod tasks;

pub use self::bridge::bridge;
pub use self::http::serve_http;
pub(crate) use self::reply_text::text_of;
pub use self::stdio::serve_stdio;
