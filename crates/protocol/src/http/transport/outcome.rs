//! What follows from what a flight brought: an answer, a failure, or another request.

use std::time::{Duration, Instant};

use super::{HttpTransport, Mode};
use crate::http::HttpError;
use crate::http::flight::{Flight, Kind, Outgoing, Progress, Purpose};
use crate::http::headers::hide_values;
use crate::http::mirror;
use crate::http::response::Head;
use crate::message::integer;
use crate::{Incoming, Message, exact};

/// How long a stream that has given its answer gets to end, so that its connection can be kept.
const LINGER: Duration = Duration::from_secs(1);
/// How long the body of an HTTP error gets to end, before its status alone counts.
const ERROR_BODY_WAIT: Duration = Duration::from_secs(2);
/// How long an open stream gets to name its endpoint.
const ENDPOINT_WAIT: Duration = Duration::from_secs(5);

impl HttpTransport {
    /// Acts on one step of a flight, and puts the flight back unless it is over.
    pub(super) fn follow(&mut self, mut flight: Flight, mut progress: Progress) {
        for incoming in &mut progress.heard {
            if let Incoming::Message(Message::Response { outcome: Err(error), .. }) = incoming {
                hide_values(error, &self.agent.given_headers);
            }
        }
        if let Some(endpoint) = progress.endpoint.filter(|_| self.mode == Mode::Unknown)
            && let Purpose::Post(first) | Purpose::Fallback { first, .. } = &flight.purpose
        {
            match self.agent.origin.resolve(&flight.exchange.request.target, &endpoint) {
                Ok(target) => self.mode = Mode::Legacy(target),
                Err(error) => return self.fail(&first.kind, error),
            }
            self.post(first.clone());
            (flight.purpose, flight.expires, flight.holds_until) = (Purpose::Legacy, None, None);
        }
        if flight.head().is_some_and(|head| !head.is_success()) && flight.kind().is_some() {
            return match progress.end {
                Some(Err(error)) if error.is_about_a_redirect() => self.land(flight, Err(error)),
                Some(_) => self.turned_down(flight, progress.heard),
                None => {
                    flight.expires.get_or_insert(Instant::now() + ERROR_BODY_WAIT);
                    self.flights.push(flight)
                }
            };
        }
        // Under HTTP+SSE every answer comes on the stream. Some servers repeat it in the body.
        if !(matches!(self.mode, Mode::Legacy(_)) && flight.kind().is_some()) {
            self.deliver(&mut flight, progress.heard);
        }
        match (progress.end, &flight.purpose) {
            (Some(end), _) => return self.land(flight, end),
            (None, Purpose::Resume(_)) if flight.is_answered => return,
            (None, Purpose::Fallback { .. }) if flight.is_streaming() => {
                flight.expires.get_or_insert(Instant::now() + ENDPOINT_WAIT);
            }
            _ => {}
        }
        self.flights.push(flight);
    }

    fn deliver(&mut self, flight: &mut Flight, heard: Vec<Incoming>) {
        let Some(kind) = flight.kind() else { return self.arrived.extend(heard) };
        let is_initialize = matches!(kind, Kind::Initialize(_)) && !flight.is_answered;
        if is_initialize && let Some(session) = flight.head().and_then(|head| head.header("mcp-session-id")) {
            self.session = Some(session.to_owned());
        }
        if let Some(answer) = heard.iter().find(|incoming| answers(incoming, kind)) {
            if is_initialize && let Incoming::Message(Message::Response { outcome: Ok(result), .. }) = answer
            {
                self.version = result["protocolVersion"].as_str().map(mirror::encode);
            }
            if *kind != Kind::Raw {
                self.mode = Mode::Streamable;
            }
            flight.is_answered = true;
            flight.expires.get_or_insert(Instant::now() + LINGER);
        }
        self.arrived.extend(heard);
    }

    /// A message was answered with an HTTP error, whose body held `heard`.
    fn turned_down(&mut self, flight: Flight, mut heard: Vec<Incoming>) {
        let (Some(head), Some(kind)) = (flight.head(), flight.kind()) else { return };
        let has_session = self.session.is_some() || matches!(self.mode, Mode::Legacy(_));
        let error = match head.status {
            status @ (401 | 403) => HttpError::Denied { status },
            404 if has_session => HttpError::SessionEnded,
            404 => HttpError::NotFound,
            status => HttpError::Status { status },
        };
        heard.retain(|incoming| answers(incoming, kind));
        let overrules_body = matches!(error, HttpError::Denied { .. } | HttpError::SessionEnded);
        let is_answered = !heard.is_empty() && (*kind == Kind::Raw || !overrules_body);
        let may_be_legacy = match head.status {
            405 => true,
            404 => !is_answered,
            400 | 406 | 415 | 501 => !is_answered && *kind != Kind::Raw,
            _ => false,
        };
        let refusal = if is_answered { heard } else { failure(kind, error) };
        match flight.purpose {
            Purpose::Post(first) if may_be_legacy && self.mode == Mode::Unknown => {
                self.fall_back(first, refusal)
            }
            _ => self.arrived.extend(refusal),
        }
    }

    /// A flight is over, and was not turned down.
    fn land(&mut self, flight: Flight, end: Result<(), HttpError>) {
        if self.agent.was_up && end.as_ref().is_err_and(HttpError::is_failure_to_connect) {
            self.is_closed = true;
            return;
        }
        let was_streaming = flight.is_streaming();
        let (head, bookmark) = (flight.exchange.response.head, flight.events.bookmark);
        let (kind, message) = match flight.purpose {
            _ if flight.is_answered => return,
            Purpose::Post(message) => (message.kind.clone(), Some(message)),
            Purpose::Resume(kind) => (kind, None),
            Purpose::Listen if was_streaming => return self.reopen(Purpose::Listen, bookmark),
            Purpose::Listen | Purpose::Farewell => return,
            Purpose::Fallback { first, refusal } => {
                return match (head.map(|head| head.status), end) {
                    (Some(status @ (401 | 403)), _) => self.fail(&first.kind, HttpError::Denied { status }),
                    // After any other refusal, the redirect is more likely a site's front page or login.
                    (_, Err(error)) if error.is_about_a_redirect() && is_wrong_method(&refusal) => {
                        self.fail(&first.kind, error)
                    }
                    _ => self.arrived.extend(refusal),
                };
            }
            Purpose::Check(kind) if head.is_some() => return self.fail(&kind, HttpError::Dropped),
            Purpose::Check(_) | Purpose::Legacy => {
                self.is_closed = true;
                return;
            }
        };
        let is_legacy = matches!(self.mode, Mode::Legacy(_));
        match (&kind, end) {
            (Kind::Initialized, _) if !is_legacy => self.listen(),
            (Kind::Initialized | Kind::OneWay, _) => {}
            (_, Ok(())) if is_legacy => {}
            (_, Ok(()) | Err(HttpError::Dropped)) if was_streaming && bookmark.last_id.is_some() => {
                self.reopen(Purpose::Resume(kind), bookmark);
            }
            (_, Err(HttpError::Dropped)) if self.agent.was_up => self.check_on_server(kind),
            (_, Err(error)) => self.fail(&kind, error),
            (_, Ok(())) => self.unanswered(&kind, message, head.as_ref()),
        }
    }

    /// The server reported success, and sent no answer.
    fn unanswered(&mut self, kind: &Kind, message: Option<Outgoing>, head: Option<&Head>) {
        let Some(head) = head else { return };
        let error = match head {
            _ if head.is_event_stream() => HttpError::Dropped,
            _ if head.mentions("content-type", "html") => HttpError::NotMcp { what: "a web page" },
            _ => HttpError::NotMcp { what: "something other than a JSON-RPC response" },
        };
        match message {
            _ if *kind == Kind::Raw => self.fail(kind, error),
            Some(first) if self.mode == Mode::Unknown => self.fall_back(first, failure(kind, error)),
            // The answer may yet come on the GET stream.
            _ if head.status == 202 => {}
            _ => self.fail(kind, error),
        }
    }

    fn fail(&mut self, kind: &Kind, error: HttpError) {
        self.arrived.extend(failure(kind, error));
    }
}

fn failure(kind: &Kind, error: HttpError) -> Vec<Incoming> {
    match kind {
        Kind::Initialize(id) | Kind::Request(id) => vec![Incoming::Failed { id: id.clone(), error }],
        Kind::Raw => vec![Incoming::RawUnanswered],
        Kind::Initialized | Kind::OneWay => Vec::new(),
    }
}

fn is_wrong_method(refusal: &[Incoming]) -> bool {
    matches!(refusal, [Incoming::Failed { error: HttpError::Status { status: 405 }, .. }])
}

/// Whether `incoming` ends the wait for a message of this `kind`.
fn answers(incoming: &Incoming, kind: &Kind) -> bool {
    match (incoming, kind.id()) {
        (Incoming::Message(Message::Response { id, outcome }), Some(ours)) => {
            let (id, ours) = (&*exact::plain(id), &*exact::plain(ours));
            id == ours || integer(id).is_some_and(|id| ours == id) || (id.is_null() && outcome.is_err())
        }
        (Incoming::Message(Message::Response { .. }), None) => *kind == Kind::Raw,
        (Incoming::Failed { .. }, _) => true,
        _ => false,
    }
}
