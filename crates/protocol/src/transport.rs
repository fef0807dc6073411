//! The seam between the client and a way of carrying messages.

use std::collections::BTreeSet;
use std::time::Duration;

use serde_json::Value;

use crate::error::{Error, HttpError};
use crate::message::Message;
use crate::tool::Tool;

/// The ways in which a server has broken the protocol. They are fixed sentences, so no server can grow the
/// set.
pub(crate) type Violations = BTreeSet<&'static str>;

/// A message from a server, or the news that one will not come.
#[derive(Clone, Debug, PartialEq)]
pub enum Incoming {
    Message(Message),
    /// A message longer than [`MAX_MESSAGE_BYTES`](crate::limits::MAX_MESSAGE_BYTES) was dropped.
    TooLarge,
    /// A message with more than [`MAX_MESSAGE_VALUES`](crate::limits::MAX_MESSAGE_VALUES) was dropped.
    TooManyValues,
    /// The request with this id will get no response.
    Failed {
        id: Value,
        error: HttpError,
    },
    /// What was sent with [`Transport::send_raw`] will get no response.
    RawUnanswered,
}

/// Carries messages to and from one server. Deadlines are the client's job, so each method does a bounded
/// amount of work.
pub trait Transport: Send {
    /// Queues a message without blocking. Fails with [`Error::NotReading`] while the queue is full.
    fn send(&mut self, message: &Value) -> Result<(), Error>;

    /// Queues `bytes` in the place of a message, whatever they are.
    fn send_raw(&mut self, bytes: &[u8]) -> Result<(), Error>;

    /// Moves queued messages along, waits at most `wait`, and returns what has arrived, which may be nothing.
    /// Fails with [`Error::Closed`] only once everything that the server sent has been returned.
    fn receive(&mut self, wait: Duration) -> Result<Vec<Incoming>, Error>;

    /// Whether the server is known not to have read all that was sent, as when it is still starting.
    fn has_unread_input(&self) -> bool;

    /// The end of what the server wrote that was not a message.
    fn stray_output(&self) -> &str {
        ""
    }

    /// Whether a tool must have passed [`Transport::admit`] for its calls to be sent correctly.
    fn mirrors_arguments(&self) -> bool {
        false
    }

    /// Learns how to carry the calls of a listed tool, or says why they cannot be carried.
    fn admit(&mut self, _tool: &Tool) -> Result<(), &'static str> {
        Ok(())
    }

    /// The ways in which what has arrived since the last time was badly framed, each a sentence.
    fn take_violations(&mut self) -> Violations;

    /// Ends the connection. Output that was left unfinished then counts as stray.
    fn close(&mut self);
}
