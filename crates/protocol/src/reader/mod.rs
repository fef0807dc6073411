//! Turns a byte stream into messages, one line at a time, and keeps the end of everything else.

pub mod exact;
mod json;
#[cfg(test)]
mod tests;
mod violations;

use serde_json::Value;

pub use self::json::parse as parse_leniently;
pub(crate) use self::violations::BATCH;
use crate::limits::{MAX_MESSAGE_VALUES, MAX_STRAY_BYTES};
use crate::message::Message;
use crate::transport::{Incoming, Violations};

/// Cuts a server's standard output into lines, and decodes each.
#[derive(Default)]
pub(crate) struct Reader {
    max_line_bytes: usize,
    /// The start of a line whose end has not arrived.
    line: Vec<u8>,
    /// The current line is over-long, and is dropped up to its end.
    skipping: bool,
    stray: String,
    pub(crate) violations: Violations,
}

impl Reader {
    pub(crate) fn new(max_line_bytes: usize) -> Self {
        Self { max_line_bytes, ..Self::default() }
    }

    /// Takes the next bytes of the stream, and returns what they complete.
    pub(crate) fn feed(&mut self, mut bytes: &[u8]) -> Vec<Incoming> {
        let mut found = Vec::new();
        while let Some(end) = memchr::memchr(b'\n', bytes) {
            self.extend_line(&bytes[..end], &mut found);
            self.end_line(&mut found);
            bytes = &bytes[end + 1..];
        }
        self.extend_line(bytes, &mut found);
        found
    }

    /// Ends the stream, whose last line may lack its newline.
    pub(crate) fn finish(&mut self) -> Vec<Incoming> {
        self.feed(b"\n")
    }

    pub(crate) fn stray_output(&self) -> &str {
        tail(&self.stray)
    }

    fn extend_line(&mut self, bytes: &[u8], found: &mut Vec<Incoming>) {
        if self.skipping {
            return;
        }
        if self.line.len() + bytes.len() > self.max_line_bytes {
            // Reported at once, because the line may never end.
            found.push(Incoming::TooLarge);
            self.skipping = true;
            self.line = Vec::new();
        } else {
            self.line.extend_from_slice(bytes);
        }
    }

    fn end_line(&mut self, found: &mut Vec<Incoming>) {
        self.skipping = false;
        let line = std::mem::take(&mut self.line);
        let text = String::from_utf8_lossy(&line);
        let text = text.trim_start_matches('\u{feff}').trim_end();
        if let Some(whole) = decode(text, &mut self.violations) {
            found.extend(whole);
        } else if text.contains("\"jsonrpc\"") {
            self.unglue(text, found);
        } else {
            self.keep_stray(text);
        }
    }

    /// Finds messages at either end of a line that they share with text that lacked its own newline.
    fn unglue(&mut self, mut text: &str, found: &mut Vec<Incoming>) {
        if json::has_more_values_than(text, MAX_MESSAGE_VALUES) {
            return found.push(Incoming::TooManyValues);
        }
        while let Some(end) = json::end_of_first_container(text)
            && let Some(messages) = decode(&text[..end], &mut self.violations)
        {
            found.extend(messages);
            text = text[end..].trim_start();
        }
        let mut from_the_end = Vec::new();
        while let Some(start) = json::start_of_last_container(text)
            && let Some(messages) = decode(&text[start..], &mut self.violations)
        {
            from_the_end.push(messages);
            text = text[..start].trim_end();
        }
        found.extend(from_the_end.into_iter().rev().flatten());
        self.keep_stray(text);
    }

    fn keep_stray(&mut self, text: &str) {
        if text.is_empty() {
            return;
        }
        crate::log::stray(text.as_bytes());
        self.violations.insert(violations::STRAY);
        self.stray.push_str(tail(text));
        self.stray.push('\n');
        // Trimming only now and then keeps a flood of short lines cheap.
        if self.stray.len() > 2 * MAX_STRAY_BYTES {
            self.stray = tail(&self.stray).to_owned();
        }
    }
}

/// Reads the body of an HTTP response, or the data of an event. With `is_exact`, as in [`exact`].
pub(crate) fn decode_document(
    bytes: &[u8],
    is_exact: bool,
    violations: &mut Violations,
) -> Option<Vec<Incoming>> {
    let text = String::from_utf8_lossy(bytes);
    let text = text.trim_start_matches('\u{feff}');
    if is_exact { decode(&exact::mend(text), violations) } else { decode(text, violations) }
}

/// Reads `text` if it is exactly one message or one batch.
fn decode(text: &str, violations: &mut Violations) -> Option<Vec<Incoming>> {
    if !text.trim_start().starts_with(['{', '[']) {
        return None;
    }
    if json::has_more_values_than(text, MAX_MESSAGE_VALUES) {
        return Some(vec![Incoming::TooManyValues]);
    }
    let (values, batch) = match json::parse(text)? {
        Value::Array(batch) => (batch, Some(BATCH)),
        single => (vec![single], None),
    };
    let mut messages = Vec::new();
    for value in values {
        let violation = violations::of_message(&value);
        if let Some(message) = Message::from_json(value) {
            violations.extend(violation.into_iter().chain(batch));
            messages.push(Incoming::Message(message));
        }
    }
    if messages.is_empty() { None } else { Some(messages) }
}

fn tail(text: &str) -> &str {
    &text[text.ceil_char_boundary(text.len().saturating_sub(MAX_STRAY_BYTES))..]
}
