//! Reads server-sent events.

use std::time::Duration;

use super::headers::is_valid_value;
use crate::limits::MAX_MESSAGE_BYTES;

const LONGEST_ID: usize = 4096;
const LONGEST_RETRY: Duration = Duration::from_secs(3600);

pub(crate) enum Event {
    Message(Vec<u8>),
    /// Where an HTTP+SSE server takes messages.
    Endpoint(String),
    TooLarge,
}

/// What a stream has said about opening it again.
#[derive(Clone, Default)]
pub(crate) struct Bookmark {
    pub(crate) last_id: Option<String>,
    pub(super) retry: Option<Duration>,
}

#[derive(Default)]
pub(crate) struct Events {
    pub(crate) bookmark: Bookmark,
    line: Vec<u8>,
    /// The line has bytes, even if they were dropped.
    line_has_begun: bool,
    after_carriage_return: bool,
    /// The event is over-long, and is dropped up to its end.
    skipping: bool,
    kind: Vec<u8>,
    data: Vec<u8>,
    id: Option<String>,
}

impl Events {
    pub(crate) fn feed(&mut self, mut bytes: &[u8]) -> Vec<Event> {
        let mut found = Vec::new();
        while let Some(&first) = bytes.first() {
            if std::mem::take(&mut self.after_carriage_return) && first == b'\n' {
                bytes = &bytes[1..];
                continue;
            }
            let end = memchr::memchr2(b'\n', b'\r', bytes);
            self.extend_line(&bytes[..end.unwrap_or(bytes.len())], &mut found);
            let Some(end) = end else { break };
            self.after_carriage_return = bytes[end] == b'\r';
            match std::mem::take(&mut self.line_has_begun) {
                true => self.end_line(),
                false => found.extend(self.end_event()),
            }
            bytes = &bytes[end + 1..];
        }
        found
    }

    /// Ends the stream, whose last event may lack its blank line.
    pub(crate) fn finish(&mut self) -> Vec<Event> {
        self.feed(b"\n\n")
    }

    fn extend_line(&mut self, bytes: &[u8], found: &mut Vec<Event>) {
        self.line_has_begun |= !bytes.is_empty();
        if self.skipping {
            return;
        }
        if self.data.len() + self.line.len() + bytes.len() > MAX_MESSAGE_BYTES + "data: ".len() {
            found.push(Event::TooLarge);
            (self.skipping, self.line, self.data) = (true, Vec::new(), Vec::new());
        } else {
            self.line.extend_from_slice(bytes);
        }
    }

    fn end_line(&mut self) {
        let line = std::mem::take(&mut self.line);
        let line = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&line);
        let (field, value) =
            memchr::memchr(b':', line).map_or((line, &[][..]), |at| (&line[..at], &line[at + 1..]));
        let value = value.strip_prefix(b" ").unwrap_or(value);
        let short_text = || str::from_utf8(value).ok().filter(|text| text.len() <= LONGEST_ID);
        match field {
            b"data" => {
                self.data.extend_from_slice(value);
                self.data.push(b'\n');
            }
            b"event" => self.kind = short_text().unwrap_or("other").into(),
            b"id" => self.id = short_text().filter(|id| is_valid_value(id)).map(str::to_owned),
            b"retry" => {
                if let Some(millis) = short_text().and_then(|text| text.parse().ok()) {
                    self.bookmark.retry = Some(Duration::from_millis(millis).min(LONGEST_RETRY));
                }
            }
            _ => {}
        }
    }

    fn end_event(&mut self) -> Option<Event> {
        self.skipping = false;
        if let Some(id) = self.id.take() {
            self.bookmark.last_id = Some(id).filter(|id| !id.is_empty());
        }
        let (kind, data) = (std::mem::take(&mut self.kind), std::mem::take(&mut self.data));
        match kind.as_slice() {
            _ if data.trim_ascii().is_empty() => None,
            b"" | b"message" => Some(Event::Message(data)),
            b"endpoint" => Some(Event::Endpoint(String::from_utf8_lossy(&data).into_owned())),
            _ => None,
        }
    }
}
