//! The sorts of message that are posted, and what answers each.

use serde_json::Value;

use crate::error::HttpError;
use crate::message::{Message, integer};
use crate::reader::exact;
use crate::transport::Incoming;

/// What sort of message is posted, with the id that its answer must have.
#[derive(Clone, PartialEq)]
pub(super) enum MessageKind {
    Initialize(Value),
    /// The `initialize` that renews a session. Its answer goes to no one.
    Reinitialize(Value),
    Request(Value),
    Initialized,
    /// Any other notification, or a response.
    OneWay,
    Raw,
}

impl MessageKind {
    /// The news that the message will get no answer, if anyone waits for one.
    pub(super) fn failure(&self, error: HttpError) -> Vec<Incoming> {
        match self.id() {
            Some(id) => vec![Incoming::Failed { id: id.clone(), error }],
            None if *self == Self::Raw => vec![Incoming::RawUnanswered],
            None => Vec::new(),
        }
    }

    pub(super) fn id(&self) -> Option<&Value> {
        match self {
            Self::Initialize(id) | Self::Reinitialize(id) | Self::Request(id) => Some(id),
            Self::Initialized | Self::OneWay | Self::Raw => None,
        }
    }

    /// HTTP says which request a dropped message was for, so that it cannot fail another.
    pub(super) fn addressed(&self, messages: Vec<Incoming>) -> Vec<Incoming> {
        let failed = |error| self.id().map(|id| Incoming::Failed { id: id.clone(), error });
        let address = |incoming| match incoming {
            Incoming::TooLarge => failed(HttpError::TooLarge),
            Incoming::TooManyValues => failed(HttpError::TooManyValues),
            other => Some(other),
        };
        messages.into_iter().filter_map(address).collect()
    }

    /// Whether `incoming` ends the wait for this message.
    pub(super) fn is_answer(&self, incoming: &Incoming) -> bool {
        match (incoming, self.id()) {
            (Incoming::Message(Message::Response { id, outcome }), Some(ours)) => {
                let (id, ours) = (&*exact::plain(id), &*exact::plain(ours));
                id == ours || integer(id).is_some_and(|id| ours == id) || (id.is_null() && outcome.is_err())
            }
            (Incoming::Message(Message::Response { .. }), None) => *self == Self::Raw,
            (Incoming::Failed { .. }, _) => true,
            _ => false,
        }
    }
}
