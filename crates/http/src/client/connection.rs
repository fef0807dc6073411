//! One of hyper's connections, and the pool in which idle ones wait.
//!
//! hyper-util's pooled client runs each connection as a task. Our runtime runs only while a caller waits, so
//! a response that was dropped would stay open, and its server would not learn that nobody listens.

use std::error::Error as _;
use std::future::poll_fn;
use std::io::{self, ErrorKind};
use std::net::TcpStream;
use std::pin::{Pin, pin};
use std::time::{Duration, Instant};

use bytes::Bytes;
use http_body_util::Full;
use hyper::body::Incoming;
use hyper::client::conn::http1::{self, SendRequest};
use hyper_util::rt::TokioIo;
use parking_lot::Mutex;
use tracing::debug;

use super::stream::{Stream, tls_error};
use crate::error::Error;
use crate::headers::{MAX_HEAD_BYTES, MAX_HEADERS};

/// Servers close idle connections after two seconds or more. A request must not cross with that.
const MAX_IDLE_TIME: Duration = Duration::from_secs(1);
const MAX_IDLE_CONNECTIONS: usize = 8;

/// An open connection. It has no task of its own: whoever waits on it [drives](Self::drive) it, and dropping
/// it closes it at once.
pub(super) struct Connection {
    sender: SendRequest<Full<Bytes>>,
    /// `None` once hyper is done with the connection.
    driver: Option<Pin<Box<dyn Future<Output = hyper::Result<()>> + Send>>>,
    /// The same socket, to see whether the server has closed it while nobody was driving it.
    socket: TcpStream,
}

impl Connection {
    pub(super) async fn new(stream: Stream, socket: TcpStream) -> Result<Connection, Error> {
        let (sender, driver) = http1::Builder::new()
            .max_headers(MAX_HEADERS)
            .max_header_size(MAX_HEAD_BYTES)
            // Servers that were written by hand may look for `Content-Length` in just this spelling.
            .title_case_headers(true)
            .handshake(TokioIo::new(stream))
            .await
            .map_err(explain)?;
        Ok(Connection { sender, driver: Some(Box::pin(driver.with_upgrades())), socket })
    }

    pub(super) async fn send(
        &mut self,
        request: hyper::Request<Full<Bytes>>,
    ) -> Result<hyper::Response<Incoming>, Error> {
        let response = self.sender.send_request(request);
        self.drive(response).await.map_err(explain)
    }

    /// Reads and writes on the connection until `future` is done.
    pub(super) async fn drive<T>(&mut self, future: impl Future<Output = T>) -> T {
        let mut future = pin!(future);
        poll_fn(|context| {
            // The driver hands its errors to the response or its body.
            self.driver.take_if(|driver| driver.as_mut().poll(context).is_ready());
            future.as_mut().poll(context)
        })
        .await
    }

    fn is_silent(&self) -> bool {
        self.socket.peek(&mut [0]).is_err_and(|error| error.kind() == ErrorKind::WouldBlock)
    }
}

/// The connections that wait for a request, each with the time since when. The newest is last.
#[derive(Default)]
pub(super) struct Pool(Mutex<Vec<(Connection, Instant)>>);

impl Pool {
    /// Keeps the connection if it can take another request.
    pub(super) fn keep(&self, connection: Connection) {
        let mut idle = self.0.lock();
        if connection.sender.is_ready() && idle.len() < MAX_IDLE_CONNECTIONS {
            idle.push((connection, Instant::now()));
        }
    }

    pub(super) fn take(&self) -> Option<Connection> {
        let mut idle = self.0.lock();
        idle.retain(|(_, since)| since.elapsed() < MAX_IDLE_TIME);
        std::iter::from_fn(|| idle.pop()).map(|(connection, _)| connection).find(Connection::is_silent)
    }
}

pub(super) fn explain(error: hyper::Error) -> Error {
    let cause = error.source().and_then(|source| source.downcast_ref::<io::Error>());
    if error.is_parse_too_large() {
        Error::NotHttp { problem: "its headers are too long".to_owned() }
    } else if error.is_parse() {
        Error::NotHttp { problem: error.to_string() }
    } else if let Some(error) = cause.and_then(tls_error) {
        error
    } else if let Some(cause) = cause
        && matches!(cause.kind(), ErrorKind::InvalidData | ErrorKind::InvalidInput)
    {
        Error::NotHttp { problem: cause.to_string() }
    } else {
        debug!(?error, "the connection ended early");
        Error::Dropped
    }
}
