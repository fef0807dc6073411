//! Takes connections on loopback, from programs and not from web pages.

use std::io::{self, BufReader};
use std::net::{Ipv4Addr, SocketAddr, TcpListener, TcpStream};
use std::sync::Arc;
use std::time::Duration;

use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use toolcanary_http::{Exchange, Request};
use toolcanary_protocol::limits::MAX_MESSAGE_BYTES;
use tracing::debug;

use super::{Responder, coding, content_type};
use crate::error::Error;
use crate::values::url;

const MAX_CONNECTIONS: usize = 256;
const IDLE_TIMEOUT: Duration = Duration::from_secs(600);

/// A port on loopback on which the guard serves HTTP.
pub struct Listener {
    listener: TcpListener,
    address: SocketAddr,
    signals: signal_hook::iterator::Signals,
    is_private: bool,
    bodies: Bodies,
}

/// Which bodies of requests are taken.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Bodies {
    Plain,
    /// Also those in gzip and zstd.
    Packed,
}

impl Listener {
    /// `address` is a port, or a loopback address and a port. Port 0 takes a free one.
    pub fn bind(address: &str) -> Result<Self, Error> {
        let port =
            address.strip_prefix("localhost:").unwrap_or(address).trim_start_matches(':').parse::<u16>();
        let wanted =
            port.map(|port| SocketAddr::from((Ipv4Addr::LOCALHOST, port))).or_else(|_| address.parse());
        let Some(wanted) = wanted.ok().filter(|it| it.ip().is_loopback()) else {
            let advice = "give a port, or a loopback address with one, such as 127.0.0.1:8700";
            return Err(Error::Input(format!("--listen {address}: {advice}")));
        };
        let bind = || {
            let listener = TcpListener::bind(wanted)?;
            let signals = signal_hook::iterator::Signals::new([SIGINT, SIGTERM, SIGHUP])?;
            Ok(Self {
                address: listener.local_addr()?,
                listener,
                signals,
                is_private: false,
                bodies: Bodies::Plain,
            })
        };
        bind().map_err(|source| Error::Listen { address: wanted.to_string(), source })
    }

    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// Turns other users of the machine away.
    pub(crate) fn make_private(&mut self) {
        self.is_private = true;
    }

    pub(crate) fn taking(self, bodies: Bodies) -> Self {
        Self { bodies, ..self }
    }

    /// Gives each request to `handle`, on its connection's own thread, until the process is told to end.
    pub(crate) fn serve(
        mut self,
        handle: impl Fn(Request, &Arc<Responder>) + Send + Sync + 'static,
    ) -> Result<(), Error> {
        let handle = Arc::new(handle);
        std::thread::spawn(move || {
            for stream in self.listener.incoming().flatten() {
                if Arc::strong_count(&handle) > MAX_CONNECTIONS {
                    debug!("closed a connection, since {MAX_CONNECTIONS} are open");
                    continue;
                }
                let handle = handle.clone();
                let _ = std::thread::Builder::new().spawn(move || {
                    if self.is_private && super::peer::is_another_user(&stream) {
                        return converse(stream, self.bodies, &|_, responder| {
                            refuse(responder, 403, "it is another user's")
                        });
                    }
                    converse(stream, self.bodies, &*handle)
                });
            }
        });
        self.signals.forever().next();
        Ok(())
    }
}

fn refuse(responder: &Responder, status: u16, why: &str) {
    debug!(status, why, "refused an HTTP request");
    let text = format!("toolcanary refused this request, because {why}\n");
    responder.whole(status, &content_type("text/plain"), text.as_bytes());
}

/// Gives each request on the connection to `handle`, unless it has to be refused, which ends the connection.
pub(crate) fn converse(
    stream: TcpStream,
    bodies: Bodies,
    handle: &dyn Fn(Request, &Arc<Responder>),
) -> io::Result<()> {
    stream.set_nodelay(true)?;
    stream.set_read_timeout(Some(IDLE_TIMEOUT))?;
    stream.set_write_timeout(Some(IDLE_TIMEOUT))?;
    let stream = Arc::new(stream);
    let mut reader = BufReader::new(&*stream);
    let (status, why) = loop {
        let (request, exchange) = match read_request(&mut reader, bodies) {
            Ok(Some(received)) => received,
            Ok(None) => return Ok(()),
            Err(error) => break (400, error.to_string()),
        };
        if request.headers.iter().any(names_another_machine) {
            break (403, "its Origin or Host is not this machine".to_owned());
        }
        let responder = Arc::new(Responder::new(stream.clone(), exchange));
        handle(request, &responder);
        if !responder.end()? {
            return Ok(());
        }
    };
    refuse(&Responder::new(stream.clone(), Exchange::for_last_response()), status, &why);
    Ok(())
}

/// `None` when the client has no more to ask.
fn read_request(
    reader: &mut BufReader<&TcpStream>,
    bodies: Bodies,
) -> io::Result<Option<(Request, Exchange)>> {
    let Some((mut request, mut exchange)) = Exchange::read_head(reader)? else { return Ok(None) };
    if !request.target.starts_with('/') {
        return Err(io::Error::other("it names no path"));
    }
    if bodies == Bodies::Plain && coding::is_packed(&request) {
        return Err(io::Error::other("a compressed body cannot be judged"));
    }
    // A server would read other text than the guard does.
    let kind = request.header("content-type").unwrap_or_default().to_lowercase().replace(['"', ' '], "");
    if kind.contains("charset=") && !kind.contains("charset=utf-8") {
        return Err(io::Error::other("its text is not UTF-8"));
    }
    exchange.read_body(reader, MAX_MESSAGE_BYTES, MAX_MESSAGE_BYTES, &mut request.body)?;
    if coding::is_packed(&request) {
        coding::unpack(&mut request)?;
    }
    Ok(Some((request, exchange)))
}

/// A web page can reach loopback by a name of its own, or from its own origin.
fn names_another_machine((name, value): &(String, String)) -> bool {
    matches!(name.as_str(), "host" | "origin") && !url::is_all_loopback(value)
}
