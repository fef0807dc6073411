//! Connections to one origin: making them, and keeping them for the next request.

use std::io::{self, ErrorKind, PipeReader, Write};
use std::net::TcpStream;
use std::sync::mpsc::{self, Receiver, TryRecvError};
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags};

use super::address::{self, Origin};
use super::headers::{self, Headers};
use super::socket::{Socket, Tls};
use super::{Dial, HttpError, HttpOptions};

/// Servers close idle connections after two seconds or more. A request must not cross with that.
const LONGEST_IDLE: Duration = Duration::from_secs(1);
const READ_BYTES: usize = 256 << 10;

pub(super) struct Agent {
    pub(super) origin: Origin,
    pub(super) given_headers: Headers,
    /// The server has answered a second request on one connection.
    pub(super) keeps_alive: bool,
    /// The server has answered at all.
    pub(super) was_up: bool,
    /// Messages are read and written as in [`exact`](crate::exact).
    pub(super) is_exact: bool,
    pub(super) buffer: Vec<u8>,
    dial: Option<Dial>,
    tls: Option<Tls>,
    idle: Vec<(Socket, Instant)>,
}

impl Agent {
    /// An agent for the origin of `url`, and the path and query of `url`.
    pub(super) fn new(url: &str, options: HttpOptions) -> Result<(Agent, String), HttpError> {
        let (origin, target) = address::parse(url)?;
        headers::check(&options.headers)?;
        let agent = Agent {
            tls: origin.secure.then(|| Tls::new(origin.bare_host())).transpose()?,
            origin,
            given_headers: options.headers,
            keeps_alive: false,
            was_up: false,
            is_exact: false,
            buffer: vec![0; READ_BYTES],
            dial: options.dial,
            idle: Vec::new(),
        };
        Ok((agent, target))
    }

    pub(super) fn keep(&mut self, socket: Socket) {
        self.idle.push((socket, Instant::now()));
    }

    pub(super) fn take_idle(&mut self) -> Option<Socket> {
        self.idle.retain(|(_, since)| since.elapsed() < LONGEST_IDLE);
        while let Some((mut socket, _)) = self.idle.pop() {
            if socket.read(&mut [0]) == Ok(None) {
                return Some(socket);
            }
        }
        None
    }

    pub(super) fn drop_idle(&mut self) {
        self.idle.clear();
    }

    /// Looking up a name and connecting cannot be interrupted, so they get a thread.
    pub(super) fn start_dialing(&self) -> Result<Dialing, HttpError> {
        let (host, port, dial) = (self.origin.bare_host().to_owned(), self.origin.port, self.dial.clone());
        let (sender, result) = mpsc::channel();
        let (bell, mut ringer) = io::pipe().map_err(|error| self.failure(&error))?;
        let connect = move || {
            let stream = match dial {
                Some(dial) => dial(&host, port),
                None => TcpStream::connect((host.as_str(), port)),
            };
            if sender.send(stream).is_ok() {
                let _ = ringer.write(&[0]);
            }
        };
        std::thread::Builder::new().spawn(connect).map_err(|error| self.failure(&error))?;
        Ok(Dialing { result, bell })
    }

    fn failure(&self, error: &io::Error) -> HttpError {
        let origin = self.origin.to_string();
        match error.kind() {
            ErrorKind::ConnectionRefused => HttpError::ConnectionRefused { origin },
            _ => HttpError::Unreachable { origin, cause: error.to_string() },
        }
    }
}

/// A connection that is being made.
pub(super) struct Dialing {
    result: Receiver<io::Result<TcpStream>>,
    /// Readable once there is a result.
    bell: PipeReader,
}

impl Dialing {
    pub(super) fn finish(&self, agent: &Agent) -> Result<Option<Socket>, HttpError> {
        match self.result.try_recv() {
            Ok(Ok(stream)) => Socket::new(stream, agent.tls.as_ref()).map(Some),
            Ok(Err(error)) => Err(agent.failure(&error)),
            Err(TryRecvError::Empty) => Ok(None),
            Err(TryRecvError::Disconnected) => Err(agent.failure(&io::Error::other("the dialer panicked"))),
        }
    }

    pub(super) fn watch(&self) -> PollFd<'_> {
        PollFd::new(&self.bell, PollFlags::IN)
    }
}
