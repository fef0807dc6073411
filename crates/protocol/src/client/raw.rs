//! Sends bytes as they are, and collects whatever comes of them.

use std::time::Instant;

use serde_json::Value;

use super::session::Session;
use crate::error::Error;
use crate::limits::MAX_NOTES;
use crate::message::Message;
use crate::transport::Incoming;

pub(super) fn exchange(session: &mut Session, bytes: &[u8], deadline: Instant) -> Result<Vec<Value>, Error> {
    session.send_raw(bytes)?;
    let mut arrived = Vec::new();
    loop {
        let mut is_over = false;
        let pumped = session.pump_watching(deadline, |incoming, journal| match incoming {
            // A late answer to an earlier call.
            Incoming::Message(Message::Response { id, .. }) if journal.is_ours(id) => {}
            Incoming::Message(message) => {
                let is_response = matches!(message, Message::Response { .. });
                // The last place is kept for the response.
                if arrived.len() + usize::from(!is_response) < MAX_NOTES {
                    arrived.push(message.to_json());
                }
                is_over |= is_response;
            }
            Incoming::RawUnanswered => is_over = true,
            _ => {}
        });
        if !is_over {
            pumped?;
        }
        if is_over || Instant::now() >= deadline {
            return Ok(arrived);
        }
    }
}
