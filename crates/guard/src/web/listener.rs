//! Takes connections on loopback, from programs and not from web pages.

use std::io::BufReader;
use std::net::{Ipv4Addr, SocketAddr, TcpListener, TcpStream};
use std::sync::Arc;
use std::time::Duration;

use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};

use super::{Request, Responder, content_type};
use crate::error::Error;
use crate::values::url;

const MOST_CONNECTIONS: usize = 256;
const IDLE: Duration = Duration::from_secs(600);

pub struct Listener {
    listener: TcpListener,
    address: SocketAddr,
    signals: signal_hook::iterator::Signals,
    /// Other users of the machine are turned away.
    pub(crate) is_private: bool,
}

impl Listener {
    /// `address` is a port, or a loopback address and a port. Port 0 takes a free one.
    pub fn bind(address: &str) -> Result<Self, Error> {
        let port =
            address.strip_prefix("localhost:").unwrap_or(address).trim_start_matches(':').parse::<u16>();
        let wanted =
            port.map(|port| SocketAddr::from((Ipv4Addr::LOCALHOST, port))).or_else(|_| address.parse()).ok();
        let wanted = wanted.filter(|it| it.ip().is_loopback()).ok_or_else(|| {
            Error::Input(format!(
                "--listen {address}: give a port, or a loopback address with one, such as 127.0.0.1:8700"
            ))
        })?;
        let bind = || {
            let listener = TcpListener::bind(wanted)?;
            Ok(Self {
                address: listener.local_addr()?,
                listener,
                is_private: false,
                signals: signal_hook::iterator::Signals::new([SIGINT, SIGTERM, SIGHUP])?,
            })
        };
        bind().map_err(|source| Error::Listen { address: wanted.to_string(), source })
    }

    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// Until the process is told to end.
    pub(crate) fn serve(
        mut self,
        handle: impl Fn(Request, &Arc<Responder>) + Send + Sync + 'static,
    ) -> Result<(), Error> {
        let handle = Arc::new(handle);
        std::thread::spawn(move || {
            for stream in
                self.listener.incoming().flatten().filter(|_| Arc::strong_count(&handle) <= MOST_CONNECTIONS)
            {
                let handle = handle.clone();
                let _ = std::thread::Builder::new().spawn(move || {
                    if self.is_private && super::peer::is_another_user(&stream) {
                        return converse(stream, &|_, responder| {
                            refuse(responder, 403, "it is another user's")
                        });
                    }
                    converse(stream, &*handle)
                });
            }
        });
        self.signals.forever().next();
        Ok(())
    }
}

fn refuse(responder: &Responder, status: u16, why: &str) {
    let text = format!("toolcanary refused this request, because {why}\n");
    responder.whole(status, &content_type("text/plain"), text.as_bytes());
}

pub(crate) fn converse(stream: TcpStream, handle: &dyn Fn(Request, &Arc<Responder>)) -> std::io::Result<()> {
    stream
        .set_nodelay(true)
        .and(stream.set_read_timeout(Some(IDLE)))
        .and(stream.set_write_timeout(Some(IDLE)))?;
    let mut reader = BufReader::new(stream.try_clone()?);
    loop {
        let responder = Arc::new(Responder::new(stream.try_clone()?));
        let refuse = |status, why: &str| {
            refuse(&responder, status, why);
            Ok(())
        };
        let request = match Request::read(&mut reader) {
            Ok(Some(request)) => request,
            Ok(None) => return Ok(()),
            Err(error) => return refuse(400, &error.to_string()),
        };
        // A page can reach loopback by a name of its own, or from its own origin.
        let is_foreign = |(name, value): &(String, String)| {
            ["host", "origin"].iter().any(|it| it.eq_ignore_ascii_case(name))
                && !url::hosts(value).iter().all(|host| url::is_loopback(host))
        };
        if request.headers.iter().any(is_foreign) {
            return refuse(403, "its Origin or Host is not this machine");
        }
        let closes = request.header("connection").is_some_and(|it| it.eq_ignore_ascii_case("close"));
        handle(request, &responder);
        if !responder.end() || closes {
            return Ok(());
        }
    }
}
