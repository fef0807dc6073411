//! The Streamable HTTP transport, which falls back to HTTP+SSE.

mod outcome;
mod requests;

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use serde_json::Value;

use super::HttpOptions;
use super::agent::Agent;
use super::exchange::wait_for_any;
use super::flight::{Flight, Kind, Outgoing, Purpose};
use super::mirror::{self, Mirrors};
use crate::limits::{MAX_BACKLOG_BYTES, MAX_MESSAGE_BYTES, MAX_OPEN_REQUESTS};
use crate::message::VERSION_KEY;
use crate::reader::Flaws;
use crate::{Error, Incoming, Tool, Transport, exact};

/// How long closing waits for the server to hear that the session is over.
const FAREWELL: Duration = Duration::from_millis(500);

#[derive(PartialEq)]
enum Mode {
    Unknown,
    Streamable,
    /// HTTP+SSE, with the path and query that take messages.
    Legacy(String),
}

/// MCP over HTTP or HTTPS, in any revision. It connects with the first message, and only ever to the URL's
/// own origin. Dropping it ends the session.
pub struct HttpTransport {
    agent: Agent,
    /// The URL's path and query.
    target: String,
    mode: Mode,
    session: Option<String>,
    /// The value of `MCP-Protocol-Version`.
    version: Option<String>,
    /// Requests carry their own version, as they do from 2026 on.
    is_stateless: bool,
    mirrors: Mirrors,
    queue: VecDeque<Outgoing>,
    queued_bytes: usize,
    /// Oldest first.
    flights: Vec<Flight>,
    arrived: Vec<Incoming>,
    flaws: Flaws,
    is_closed: bool,
}

impl HttpTransport {
    /// Checks the URL and the headers.
    pub fn new(url: &str, options: HttpOptions) -> Result<HttpTransport, Error> {
        let (agent, target) = Agent::new(url, options)?;
        Ok(HttpTransport {
            agent,
            target,
            mode: Mode::Unknown,
            session: None,
            version: None,
            is_stateless: false,
            mirrors: Mirrors::default(),
            queue: VecDeque::new(),
            queued_bytes: 0,
            flights: Vec::new(),
            arrived: Vec::new(),
            flaws: Flaws::new(),
            is_closed: false,
        })
    }

    /// For a relay: messages are sent and returned with the wrapped parts of [`exact`].
    pub fn exact(mut self) -> HttpTransport {
        self.agent.is_exact = true;
        self
    }

    fn enqueue(&mut self, kind: Kind, body: &[u8], message: &Value) -> Result<(), Error> {
        if self.is_closed {
            // `receive` reports it, after whatever has arrived.
            return Ok(());
        } else if self.queued_bytes > MAX_BACKLOG_BYTES {
            return Err(Error::NotReading);
        } else if body.len() > MAX_MESSAGE_BYTES {
            return Err(Error::TooLarge { limit: MAX_MESSAGE_BYTES });
        }
        let version = message["params"]["_meta"][VERSION_KEY].as_str().map(mirror::encode);
        match kind {
            Kind::Initialize(_) => (self.version, self.session, self.is_stateless) = (None, None, false),
            Kind::Request(_) if self.version.is_none() && version.is_some() => {
                (self.version, self.is_stateless) = (version.clone(), true);
            }
            _ => {}
        }
        let mut mirrored = if self.is_stateless { self.mirrors.headers(message) } else { Vec::new() };
        mirrored.extend(version.map(|version| (requests::VERSION.to_owned(), version)));
        self.queued_bytes += body.len();
        self.queue.push_back(Outgoing { kind, body: body.into(), mirrored });
        self.post_next();
        Ok(())
    }

    /// Posts the first queued message, unless it has to wait, and says whether it did.
    fn post_next(&mut self) -> bool {
        if self.flights.iter().any(Flight::holds_the_queue) {
            return false;
        }
        let Some(message) = self.queue.pop_front() else { return false };
        self.queued_bytes -= message.body.len();
        if self.flights.len() >= MAX_OPEN_REQUESTS {
            let is_for_a_message = |it: &Flight| !matches!(it.purpose, Purpose::Listen | Purpose::Legacy);
            let spent = self.flights.iter().position(|flight| flight.is_answered);
            if let Some(oldest) = spent.or_else(|| self.flights.iter().position(is_for_a_message)) {
                self.flights.remove(oldest);
            }
        }
        self.post(message);
        true
    }

    /// Takes one step with each flight, and says whether another might follow at once.
    fn advance(&mut self) -> bool {
        let mut is_busy = self.post_next();
        for mut flight in std::mem::take(&mut self.flights) {
            let progress = flight.advance(&mut self.agent, &mut self.flaws);
            is_busy |= progress.has_read || progress.end.is_some();
            self.follow(flight, progress);
        }
        is_busy
    }

    fn advance_or_wait(&mut self, wait: Duration) {
        if !self.advance() && self.arrived.is_empty() {
            wait_for_any(self.flights.iter().map(|flight| &flight.exchange), wait);
            self.advance();
        }
    }

    fn advance_while(&mut self, deadline: Instant, is_unfinished: impl Fn(&Self) -> bool) {
        while !self.is_closed && is_unfinished(self) && Instant::now() < deadline {
            self.arrived.clear();
            self.advance_or_wait(deadline.saturating_duration_since(Instant::now()));
        }
    }
}

impl Transport for HttpTransport {
    fn send(&mut self, message: &Value) -> Result<(), Error> {
        let kind = match (message["method"].as_str(), message.get("id").cloned()) {
            (Some("initialize"), Some(id)) => Kind::Initialize(id),
            (Some(_), Some(id)) => Kind::Request(id),
            (Some("notifications/initialized"), None) => Kind::Initialized,
            _ => Kind::OneWay,
        };
        self.enqueue(kind, exact::to_text(message).as_bytes(), message)
    }

    fn send_raw(&mut self, bytes: &[u8]) -> Result<(), Error> {
        // With headers that match it, an odd body gets as far as the server's own parser.
        self.enqueue(Kind::Raw, bytes, &serde_json::from_slice(bytes).unwrap_or_default())
    }

    fn receive(&mut self, wait: Duration) -> Result<Vec<Incoming>, Error> {
        if !self.is_closed {
            self.advance_or_wait(wait);
        }
        if self.is_closed && self.arrived.is_empty() {
            return Err(Error::Closed);
        }
        Ok(std::mem::take(&mut self.arrived))
    }

    /// An HTTP server answers all that it reads, so a silent one is only slow.
    fn has_unread_input(&self) -> bool {
        !self.flights.is_empty()
    }

    fn mirrors_arguments(&self) -> bool {
        self.is_stateless
    }

    fn admit(&mut self, tool: &Tool) -> Result<(), &'static str> {
        if self.is_stateless { self.mirrors.learn(tool) } else { Ok(()) }
    }

    fn take_violations(&mut self) -> Vec<&'static str> {
        std::mem::take(&mut self.flaws).into_iter().collect()
    }

    fn close(&mut self) {
        let deadline = Instant::now() + FAREWELL;
        self.queue.clear();
        self.queued_bytes = 0;
        let is_finishing_handshake = |flight: &Flight| flight.kind() == Some(&Kind::Initialized);
        self.advance_while(deadline - FAREWELL / 2, |this| this.flights.iter().any(is_finishing_handshake));
        self.flights.clear();
        if self.session.is_some() {
            self.say_farewell();
            self.advance_while(deadline, |this| !this.flights.is_empty());
        }
        self.is_closed = true;
        self.flights.clear();
        self.agent.drop_idle();
    }
}

impl Drop for HttpTransport {
    fn drop(&mut self) {
        self.close();
    }
}
