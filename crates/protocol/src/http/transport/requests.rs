//! The requests that the transport makes.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::{HttpTransport, Mode};
use crate::Incoming;
use crate::http::events::Bookmark;
use crate::http::exchange::{Exchange, Request};
use crate::http::flight::{Flight, Kind, Outgoing, Purpose};
use crate::http::headers::overlay;

pub(super) const VERSION: &str = "MCP-Protocol-Version";

/// How long a message that gets no reply may keep later ones waiting, so that they arrive in order.
const ORDERING: Duration = Duration::from_secs(1);
/// How long the first request waits for the GET stream, without which the server's questions are lost.
const OPENING: Duration = Duration::from_millis(500);
/// The pause before a stream is opened again, if it named none, and the shortest that it may name.
const USUAL_RETRY: Duration = Duration::from_millis(500);
const SHORTEST_RETRY: Duration = Duration::from_millis(10);
/// A dying process may close its listener a moment after its connections.
const DYING: Duration = Duration::from_millis(100);

impl HttpTransport {
    pub(super) fn post(&mut self, message: Outgoing) {
        let mut request = self.request("POST", "application/json, text/event-stream");
        request.headers.push(("Content-Type".to_owned(), "application/json".to_owned()));
        request.headers = overlay(request.headers, &message.mirrored);
        request.body = message.body.clone();
        if let Mode::Legacy(endpoint) = &self.mode {
            request.target.clone_from(endpoint);
        }
        let holds = match message.kind {
            Kind::Initialized | Kind::OneWay => true,
            Kind::Raw => self.mode == Mode::Unknown,
            Kind::Initialize(_) | Kind::Request(_) => false,
        };
        let flight = Flight::new(Purpose::Post(message), Exchange::new(request, Duration::ZERO));
        self.flights.push(Flight { holds_until: holds.then(|| Instant::now() + ORDERING), ..flight });
    }

    pub(super) fn listen(&mut self) {
        let flight = Flight::new(Purpose::Listen, Exchange::new(self.stream_request(), Duration::ZERO));
        self.flights.push(Flight { holds_until: Some(Instant::now() + OPENING), ..flight });
    }

    pub(super) fn reopen(&mut self, purpose: Purpose, bookmark: Bookmark) {
        let mut request = self.stream_request();
        request.headers.extend(bookmark.last_id.clone().map(|id| ("Last-Event-ID".to_owned(), id)));
        let pause = bookmark.retry.unwrap_or(USUAL_RETRY).max(SHORTEST_RETRY);
        let mut flight = Flight::new(purpose, Exchange::new(request, pause));
        flight.events.bookmark = bookmark;
        self.flights.push(flight);
    }

    pub(super) fn fall_back(&mut self, first: Outgoing, refusal: Vec<Incoming>) {
        let exchange = Exchange::new(self.stream_request(), Duration::ZERO);
        self.flights.push(Flight::new(Purpose::Fallback { first, refusal }, exchange));
    }

    pub(super) fn check_on_server(&mut self, dropped: Kind) {
        let exchange = Exchange::new(self.request("OPTIONS", "*/*"), DYING);
        self.flights.push(Flight::new(Purpose::Check(dropped), exchange));
    }

    pub(super) fn say_farewell(&mut self) {
        let exchange = Exchange::new(self.request("DELETE", "*/*"), Duration::ZERO);
        self.flights.push(Flight::new(Purpose::Farewell, exchange));
    }

    fn stream_request(&self) -> Request {
        self.request("GET", "text/event-stream")
    }

    fn request(&self, method: &str, accept: &str) -> Request {
        let mut headers = vec![("Accept".to_owned(), accept.to_owned())];
        headers.extend(self.session.clone().map(|session| ("Mcp-Session-Id".to_owned(), session)));
        headers.extend(self.version.clone().map(|version| (VERSION.to_owned(), version)));
        Request { method: method.to_owned(), target: self.target.clone(), headers, body: Arc::default() }
    }
}
