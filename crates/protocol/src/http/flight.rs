//! An exchange that is under way, why it was started, and the messages in its response.

use std::sync::Arc;
use std::time::Instant;

use serde_json::Value;

use super::HttpError;
use super::agent::Agent;
use super::events::{Event, Events};
use super::exchange::Exchange;
use super::response::Head;
use crate::limits::MAX_MESSAGE_BYTES;
use crate::reader::{Flaws, decode_document};
use crate::{Incoming, Message};

/// A message to post.
#[derive(Clone)]
pub(super) struct Outgoing {
    pub(super) kind: Kind,
    pub(super) body: Arc<[u8]>,
    /// The headers that repeat parts of the body.
    pub(super) mirrored: Vec<(String, String)>,
}

#[derive(Clone, PartialEq)]
pub(super) enum Kind {
    Initialize(Value),
    Request(Value),
    Initialized,
    /// Any other notification, or a response.
    OneWay,
    Raw,
}

impl Kind {
    pub(super) fn id(&self) -> Option<&Value> {
        match self {
            Kind::Initialize(id) | Kind::Request(id) => Some(id),
            _ => None,
        }
    }
}

pub(super) enum Purpose {
    Post(Outgoing),
    /// Takes up the stream of a message that is not yet answered.
    Resume(Kind),
    /// The stream for whatever the server has to say of itself.
    Listen,
    /// Looks for HTTP+SSE after the first message was turned down. If it is not there, `refusal` stands.
    Fallback {
        first: Outgoing,
        refusal: Vec<Incoming>,
    },
    /// The one stream of HTTP+SSE.
    Legacy,
    /// Finds out whether a server that dropped a message has died.
    Check(Kind),
    Farewell,
}

pub(super) struct Flight {
    pub(super) purpose: Purpose,
    pub(super) exchange: Exchange,
    pub(super) events: Events,
    /// The flight is kept only so that its connection can be used again.
    pub(super) is_answered: bool,
    /// Until when later messages wait for this flight.
    pub(super) holds_until: Option<Instant>,
    pub(super) expires: Option<Instant>,
}

/// What one step of a flight brought.
#[derive(Default)]
pub(super) struct Progress {
    pub(super) has_read: bool,
    pub(super) heard: Vec<Incoming>,
    pub(super) endpoint: Option<String>,
    pub(super) end: Option<Result<(), HttpError>>,
}

impl Flight {
    pub(super) fn new(purpose: Purpose, exchange: Exchange) -> Flight {
        let events = Events::default();
        Flight { purpose, exchange, events, is_answered: false, holds_until: None, expires: None }
    }

    pub(super) fn head(&self) -> Option<&Head> {
        self.exchange.response.head.as_ref()
    }

    pub(super) fn is_streaming(&self) -> bool {
        self.head().is_some_and(Head::is_event_stream)
    }

    /// The message whose answer this flight is to bring.
    pub(super) fn kind(&self) -> Option<&Kind> {
        match &self.purpose {
            Purpose::Post(Outgoing { kind, .. }) | Purpose::Resume(kind) => Some(kind),
            _ => None,
        }
    }

    pub(super) fn holds_the_queue(&self) -> bool {
        match self.purpose {
            Purpose::Fallback { .. } => true,
            Purpose::Listen if self.head().is_some() => false,
            _ => !self.is_answered && self.holds_until.is_some_and(|until| Instant::now() < until),
        }
    }

    pub(super) fn advance(&mut self, agent: &mut Agent, flaws: &mut Flaws) -> Progress {
        let mut progress = Progress::default();
        match self.exchange.advance(agent) {
            Ok(has_read) => progress.has_read = has_read,
            Err(error) => progress.end = Some(Err(error)),
        }
        let is_complete = self.exchange.response.is_complete() && progress.end.is_none();
        let is_needless = match self.purpose {
            Purpose::Post(_) => false,
            Purpose::Check(_) | Purpose::Farewell => self.head().is_some(),
            _ => self.head().is_some() && !self.is_streaming(),
        };
        let is_too_large = self.exchange.response.body.len() > MAX_MESSAGE_BYTES;
        if self.is_streaming() {
            self.read_events(is_complete, agent.is_exact, &mut progress, flaws);
        } else if is_too_large && self.kind().is_some() {
            progress.heard.push(Incoming::TooLarge);
        } else if is_complete && !is_needless {
            progress.heard = self.read_document(agent.is_exact, flaws);
        }
        if let Some(kind) = self.kind() {
            progress.heard = progress.heard.into_iter().filter_map(|it| addressed(it, kind)).collect();
        }
        if is_complete || is_needless || is_too_large || self.expires.is_some_and(|it| Instant::now() >= it) {
            progress.end.get_or_insert(Ok(()));
        }
        progress
    }

    fn read_events(&mut self, is_complete: bool, is_exact: bool, progress: &mut Progress, flaws: &mut Flaws) {
        let mut events = self.events.feed(&std::mem::take(&mut self.exchange.response.body));
        if is_complete {
            events.extend(self.events.finish());
        }
        for event in events {
            match event {
                Event::Message(data) => match decode_document(&data, is_exact, flaws) {
                    Some(messages) => progress.heard.extend(messages),
                    None => drop(flaws.insert("The server sent an event that is not a JSON-RPC message.")),
                },
                Event::Endpoint(address) => progress.endpoint = Some(address),
                Event::TooLarge => progress.heard.push(Incoming::TooLarge),
            }
        }
    }

    /// The messages in a body that is not a stream.
    fn read_document(&self, is_exact: bool, flaws: &mut Flaws) -> Vec<Incoming> {
        let (Some(head), Some(kind)) = (self.head(), self.kind()) else { return Vec::new() };
        let body = &self.exchange.response.body;
        let mut heard = match kind {
            Kind::Initialized | Kind::OneWay => None,
            Kind::Initialize(_) | Kind::Request(_) if head.is_success() => {
                decode_document(body, is_exact, flaws)
            }
            // The specification lets the body of an HTTP error be anything.
            _ => decode_document(body, is_exact, &mut Flaws::new()),
        }
        .unwrap_or_default();
        // HTTP says which request an error answers, and servers leave its id out or make one up.
        if let ([Incoming::Message(Message::Response { id, outcome: Err(_) })], Some(ours)) =
            (heard.as_mut_slice(), kind.id())
        {
            *id = ours.clone();
        }
        heard
    }
}

/// HTTP says which request a dropped message was for, so that it cannot fail another.
fn addressed(incoming: Incoming, kind: &Kind) -> Option<Incoming> {
    let error = match incoming {
        Incoming::TooLarge => HttpError::TooLarge,
        Incoming::TooManyValues => HttpError::TooManyValues,
        other => return Some(other),
    };
    kind.id().map(|id| Incoming::Failed { id: id.clone(), error })
}
