//! Writes one HTTP response, whole or in pieces.

use std::io;
use std::net::TcpStream;
use std::sync::Arc;

use parking_lot::Mutex;
use rustix::net::{RecvFlags, recv};
use toolcanary_http::{Exchange, Head};

/// The response to one request, which several threads may write to. Only the first head counts, and a write
/// to a client that has gone is dropped.
pub(crate) struct Responder {
    stream: Arc<TcpStream>,
    exchange: Mutex<Exchange>,
}

impl Responder {
    pub(super) fn new(stream: Arc<TcpStream>, exchange: Exchange) -> Self {
        Self { stream, exchange: Mutex::new(exchange) }
    }

    pub fn whole(&self, status: u16, headers: &[(String, String)], body: &[u8]) {
        let _ = self.exchange.lock().respond(&mut &*self.stream, head(status, headers), body);
    }

    pub fn begin(&self, status: u16, headers: &[(String, String)]) {
        let _ = self.exchange.lock().begin(&mut &*self.stream, head(status, headers));
    }

    pub fn has_begun(&self) -> bool {
        self.exchange.lock().is_streaming()
    }

    pub fn piece(&self, bytes: &[u8]) -> Result<(), String> {
        if bytes.is_empty() {
            return Ok(());
        }
        self.exchange.lock().write(&mut &*self.stream, bytes).map_err(|_| "the client has gone".to_owned())
    }

    /// A client cancels a request by closing its connection.
    pub fn is_gone(&self) -> bool {
        let peeked = recv(&self.stream, &mut [0_u8][..], RecvFlags::PEEK | RecvFlags::DONTWAIT);
        matches!(peeked, Ok((0, _)) | Err(rustix::io::Errno::CONNRESET))
    }

    /// Ends a stream, and returns whether the connection can take another request.
    pub(super) fn end(&self) -> io::Result<bool> {
        let mut exchange = self.exchange.lock();
        exchange.end(&mut &*self.stream)?;
        Ok(exchange.leaves_connection_open())
    }
}

fn head(status: u16, headers: &[(String, String)]) -> Head {
    let headers = headers.iter().filter(|(name, _)| !super::is_hop_by_hop(name)).cloned().collect();
    Head { status, headers }
}
