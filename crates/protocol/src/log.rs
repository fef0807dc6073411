//! What `-v` shows of the messages that the client sends and receives.

use std::borrow::Cow;

use serde_json::Value;
use tracing::debug;

use crate::message::Message;
use crate::transport::Incoming;

/// Room for a stack trace or a short list of tools, without flooding a terminal.
const MAX_LOGGED_BYTES: usize = 8 << 10;

pub(crate) fn sent(message: &Value) {
    debug!(
        method = message["method"].as_str(),
        id = message.get("id").map(tracing::field::display),
        tool = message["params"]["name"].as_str(),
        text = %text_of(message),
        "sent"
    );
}

pub(crate) fn sent_raw(bytes: &[u8]) {
    debug!(text = %shortened(&String::from_utf8_lossy(bytes), MAX_LOGGED_BYTES), "sent raw bytes");
}

pub(crate) fn received(incoming: &Incoming) {
    match incoming {
        Incoming::Message(Message::Request { id, method, params }) => {
            debug!(%method, %id, params = %text_of(params), "received a request");
        }
        Incoming::Message(Message::Notification { method, params }) => {
            debug!(%method, params = %text_of(params), "received a notification");
        }
        Incoming::Message(Message::Response { id, outcome: Ok(result) }) => {
            debug!(%id, result = %text_of(result), "received a result");
        }
        Incoming::Message(Message::Response { id, outcome: Err(error) }) => {
            debug!(%id, error = %text_of(error), "received an error");
        }
        Incoming::Failed { id, error } => debug!(%id, %error, "the request failed"),
        Incoming::TooLarge => debug!("dropped a message that is too large"),
        Incoming::TooManyValues => debug!("dropped a message with too many JSON values"),
        Incoming::RawUnanswered => debug!("the raw bytes got no answer"),
    }
}

/// Output or an event that is no message.
pub(crate) fn stray(text: &[u8]) {
    debug!(text = %shortened(&String::from_utf8_lossy(text), MAX_LOGGED_BYTES), "received no message");
}

fn text_of(value: &Value) -> String {
    shortened(&value.to_string(), MAX_LOGGED_BYTES).into_owned()
}

/// At most `limit` bytes of the text. A word that is cut is left out, since half a secret would not be
/// redacted.
pub(crate) fn shortened(text: &str, limit: usize) -> Cow<'_, str> {
    if text.len() <= limit {
        return text.into();
    }
    let is_in_word = |it: char| it.is_ascii_alphanumeric() || "-_.+/=".contains(it);
    format!("{}…", text[..text.floor_char_boundary(limit)].trim_end_matches(is_in_word)).into()
}
