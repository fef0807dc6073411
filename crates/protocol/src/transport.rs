//! The seam between the client and a way of carrying messages.

use std::time::Duration;

use serde_json::Value;

use crate::{Error, Message};

/// Something that a server sent.
#[derive(Clone, Debug, PartialEq)]
pub enum Incoming {
    Message(Message),
    /// A message longer than [`MAX_MESSAGE_BYTES`](crate::limits::MAX_MESSAGE_BYTES) was dropped.
    TooLarge,
    /// A message with more than [`MAX_MESSAGE_VALUES`](crate::limits::MAX_MESSAGE_VALUES) was dropped.
    TooManyValues,
}

/// Carries messages to and from one server. Deadlines are the client's job, so each method does a bounded
/// amount of work.
pub trait Transport: Send {
    /// Queues a message without blocking. Fails with [`Error::NotReading`] while the queue is full.
    fn send(&mut self, message: &Value) -> Result<(), Error>;

    /// Moves queued messages along, waits at most `wait`, and returns what has arrived, which may be nothing.
    /// Fails with [`Error::Closed`] only once everything that the server sent has been returned.
    fn receive(&mut self, wait: Duration) -> Result<Vec<Incoming>, Error>;

    /// Whether the server is known not to have read all that was sent, as when it is still starting.
    fn has_unread_input(&self) -> bool {
        false
    }

    /// The end of what the server wrote that was not a message.
    fn stray_output(&self) -> &str {
        ""
    }

    /// Ends the connection. Output that was left unfinished then counts as stray.
    fn close(&mut self) {}
}
