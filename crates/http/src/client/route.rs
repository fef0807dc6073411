//! How connections to one origin are made: directly, through a proxy, or by the caller's dialer.

use std::io::{self, ErrorKind};
use std::net::TcpStream;
use std::sync::Arc;

use hyper::http::request::Builder;
use tokio::sync::oneshot;
use tracing::debug;

use super::connection::Connection;
use super::proxy::Proxy;
use super::stream::{Stream, Tls};
use crate::address::Origin;
use crate::error::Error;

/// Opens a TCP connection to a host and a port.
pub(super) type Dial = Arc<dyn Fn(&str, u16) -> io::Result<TcpStream> + Send + Sync>;

/// The way to one origin.
pub(super) struct Route {
    pub(super) origin: Origin,
    tls: Option<Tls>,
    proxy: Option<Proxy>,
    proxy_tls: Option<Tls>,
    dial: Dial,
}

impl Route {
    pub(super) fn new(origin: Origin, dial: Option<Dial>) -> Result<Route, Error> {
        let mut proxy = None;
        let mut proxy_tls = None;
        if dial.is_none() {
            proxy = Proxy::choose(&origin, |name| std::env::var(name).ok())?;
        }
        if let Some(proxy) = &proxy {
            debug!(%origin, proxy = %proxy.origin, "using a proxy");
            proxy_tls = Tls::of(&proxy.origin)?;
        }
        let dial = dial.unwrap_or_else(|| Arc::new(|host, port| TcpStream::connect((host, port))));
        Ok(Route { tls: Tls::of(&origin)?, origin, proxy, proxy_tls, dial })
    }

    /// The start of a request for a path and query.
    pub(super) fn request_for(&self, target: &str) -> Builder {
        match self.forwarding_proxy() {
            Some(proxy) => proxy.request_for(&format!("{}{target}", self.origin)),
            None => hyper::Request::builder().uri(target),
        }
    }

    pub(super) async fn connect(&self) -> Result<Connection, Error> {
        let (mut stream, socket) = self.open_socket().await.map_err(|error| self.failure(&error))?;
        if let (Some(proxy), Some(tls)) = (&self.proxy, &self.proxy_tls) {
            stream = tls.start(stream).await.map_err(|error| proxy.failure(error))?;
        }
        if let Some(tls) = &self.tls {
            if let Some(proxy) = &self.proxy {
                stream = proxy.tunnel(stream, &socket, &self.origin).await?;
            }
            stream = tls.start(stream).await?;
        }
        Connection::new(stream, socket).await
    }

    /// A proxy reads plain requests and passes them on. For HTTPS it gives a tunnel, and sees none.
    pub(super) fn forwarding_proxy(&self) -> Option<&Proxy> {
        if self.origin.is_secure { None } else { self.proxy.as_ref() }
    }

    /// Looking up a name and connecting cannot be interrupted, so they get a thread. One of tokio's own would
    /// hold up the end of the runtime.
    async fn open_socket(&self) -> io::Result<(Stream, TcpStream)> {
        let peer = self.proxy.as_ref().map_or(&self.origin, |proxy| &proxy.origin).clone();
        let dial = self.dial.clone();
        let (sender, result) = oneshot::channel();
        std::thread::Builder::new().spawn(move || sender.send(dial(peer.bare_host(), peer.port)))?;
        let socket = result.await.map_err(|_| io::Error::other("the dialer panicked"))??;
        socket.set_nonblocking(true)?;
        socket.set_nodelay(true)?;
        Ok((Stream::new(tokio::net::TcpStream::from_std(socket.try_clone()?)?), socket))
    }

    fn failure(&self, error: &io::Error) -> Error {
        let origin = self.origin.to_string();
        match &self.proxy {
            Some(proxy) => proxy.failure(error),
            None if error.kind() == ErrorKind::ConnectionRefused => Error::ConnectionRefused { origin },
            None => Error::Unreachable { origin, cause: error.to_string() },
        }
    }
}
