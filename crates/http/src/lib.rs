//! HTTP/1.1 for toolcanary, on hyper. It knows nothing of MCP.
//!
//! - [`Client`] sends requests to one origin, directly, through a proxy or through a caller's own dialer.
//!   It is asynchronous. [`HttpRelay`] and [`http_exchange`] wrap it for code that blocks.
//! - [`Exchange`] is a server's side of one request, on any blocking stream.
//! - [`events`] reads and writes server-sent events.
//!
//! Nothing runs in the background. All work is done on the caller's thread, except that opening a TCP
//! connection, or renewing [`Credentials`], takes a thread for that long.

mod address;
mod blocking;
mod client;
mod error;
pub mod events;
#[cfg(any(test, fuzzing))]
pub mod fuzz_targets;
pub mod headers;
mod message;
mod server;
mod zone;

pub use address::Origin;
pub use blocking::{GiveUp, HttpRelay, HttpReply, HttpStream, MAX_REPLY_BYTES, http_exchange, runtime};
pub use client::{Client, Credentials, HttpOptions, Remedy, Response, is_proxied};
pub use error::Error;
pub use message::{Head, Request};
pub use server::Exchange;
pub use zone::Zone;
