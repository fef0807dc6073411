//! MCP over HTTP/1.1. Sockets are non-blocking, so that no server can hold a caller past its deadline.

pub(crate) mod address;
mod agent;
mod error;
pub(crate) mod events;
mod exchange;
mod flight;
pub(crate) mod headers;
mod mirror;
mod relay;
pub(crate) mod response;
mod single;
mod socket;
mod transport;

use std::io;
use std::net::TcpStream;
use std::sync::Arc;

pub use self::error::HttpError;
pub use self::mirror::mirrored_headers;
pub use self::relay::{HttpRelay, HttpStream};
pub use self::single::{HttpReply, http_exchange};
pub use self::transport::HttpTransport;

type Dial = Arc<dyn Fn(&str, u16) -> io::Result<TcpStream> + Send + Sync>;

/// How to reach a server over HTTP.
#[derive(Clone, Default)]
pub struct HttpOptions {
    /// Sent with every request. No request goes to another origin than the URL's.
    pub headers: Vec<(String, String)>,
    /// Makes every connection, given the host (an IPv6 address without brackets) and the port. It is called
    /// on a thread of its own, and may block.
    pub dial: Option<Dial>,
}
