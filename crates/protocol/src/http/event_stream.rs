//! An event stream as MCP uses it, and what is needed to open it again.

use std::time::Duration;

use toolcanary_http::headers::is_valid_value;
use toolcanary_http::{Error, Response, events};

use crate::limits::MAX_MESSAGE_BYTES;

const MAX_ID_BYTES: usize = 4096;
/// A message, with room for its event's id and type.
const MAX_EVENT_BYTES: usize = MAX_MESSAGE_BYTES + 2 * MAX_ID_BYTES;

/// The pause before a stream is opened again if it named none, and the range within which it may name one.
const DEFAULT_RETRY: Duration = Duration::from_millis(500);
const MIN_RETRY: Duration = Duration::from_millis(10);
const MAX_RETRY: Duration = Duration::from_secs(3600);

pub(super) enum Event {
    Message(Vec<u8>),
    /// Where an HTTP+SSE server takes messages.
    Endpoint(String),
    TooLarge,
}

/// What a stream has said about opening it again.
#[derive(Default)]
pub(super) struct Bookmark {
    last_id: Option<String>,
    retry: Option<Duration>,
}

impl Bookmark {
    pub(super) fn last_id(&self) -> Option<&str> {
        self.last_id.as_deref()
    }

    pub(super) fn pause(&self) -> Duration {
        self.retry.unwrap_or(DEFAULT_RETRY).clamp(MIN_RETRY, MAX_RETRY)
    }

    /// The stream's next event that means something in MCP, or `None` at its end. Takes note of all on the
    /// way.
    pub(super) async fn next_event(&mut self, response: &mut Response) -> Result<Option<Event>, Error> {
        loop {
            // However much a server sends, the transport's owner gets its turn.
            tokio::task::coop::consume_budget().await;
            let event = match response.next_event(MAX_EVENT_BYTES).await {
                Ok(Some(event)) => event,
                Ok(None) => return Ok(None),
                Err(Error::TooLarge { .. }) => return Ok(Some(Event::TooLarge)),
                Err(error) => return Err(error),
            };
            self.note(&event);
            let data = events::field(&event, "data");
            return Ok(Some(match events::values(&event, "event").last().unwrap_or_default() {
                _ if data.trim_ascii().is_empty() => continue,
                _ if data.len() > MAX_MESSAGE_BYTES => Event::TooLarge,
                b"" | b"message" => Event::Message(data),
                b"endpoint" => Event::Endpoint(String::from_utf8_lossy(&data).into_owned()),
                _ => continue,
            }));
        }
    }

    fn note(&mut self, event: &[u8]) {
        let last = |name| str::from_utf8(events::values(event, name).last()?).ok();
        // The id is sent back in a header.
        if let Some(id) = last("id")
            && id.len() <= MAX_ID_BYTES
            && is_valid_value(id)
        {
            self.last_id = if id.is_empty() { None } else { Some(id.to_owned()) };
        }
        if let Some(Ok(millis)) = last("retry").map(str::parse) {
            self.retry = Some(Duration::from_millis(millis));
        }
    }
}
