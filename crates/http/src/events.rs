//! Server-sent events. An event is kept as the bytes that it came in, so that a proxy can pass it on as it
//! is.

use bytes::BytesMut;

use crate::error::Error;

const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

/// Cuts a stream into events.
#[derive(Default)]
pub(crate) struct EventReader {
    unread: BytesMut,
    /// No event ends within this many of the unread bytes.
    searched: usize,
    /// The event is over-long, and is dropped up to its end.
    is_skipping: bool,
}

impl EventReader {
    pub(crate) fn feed(&mut self, bytes: &[u8]) {
        self.unread.extend_from_slice(bytes);
    }

    /// The next whole event, with its blank line. One that is longer than `limit` is an error as soon as that
    /// shows, because it may never end. The events after it can still be read.
    pub(crate) fn next(&mut self, limit: usize) -> Result<Option<Vec<u8>>, Error> {
        while let Some(end) = self.end_of_first() {
            let event = self.unread.split_to(end);
            self.searched = 0;
            if !std::mem::take(&mut self.is_skipping) {
                return if end > limit { Err(Error::TooLarge { limit }) } else { Ok(Some(event.to_vec())) };
            }
        }
        // The last byte may be the first half of an event's end.
        self.searched = self.unread.len().saturating_sub(1);
        if self.is_skipping {
            self.unread = self.unread[std::mem::take(&mut self.searched)..].into();
        } else if self.unread.len() > limit {
            self.is_skipping = true;
            return Err(Error::TooLarge { limit });
        }
        Ok(None)
    }

    /// Ends the stream, whose last event may lack its blank line.
    pub(crate) fn finish(&mut self) -> Option<Vec<u8>> {
        let Self { unread, is_skipping, .. } = std::mem::take(self);
        if is_skipping || unread.is_empty() { None } else { Some(unread.to_vec()) }
    }

    /// A line may end in CR, LF or both.
    fn end_of_first(&self) -> Option<usize> {
        let bytes = &self.unread[self.searched..];
        memchr::memchr2_iter(b'\n', b'\r', bytes).find_map(|at| match bytes[at..] {
            [b'\n' | b'\r', b'\r', b'\n', ..] => Some(self.searched + at + 3),
            [b'\n' | b'\r', b'\r', ..] | [b'\n', b'\n', ..] => Some(self.searched + at + 2),
            _ => None,
        })
    }
}

/// The value of each line of the event that sets the field `name`.
pub fn values<'a>(event: &'a [u8], name: &'a str) -> impl Iterator<Item = &'a [u8]> {
    lines(event).filter_map(move |line| value_of(line, name))
}

/// The field's values, a line each. This is how an event's `data` is read.
pub fn field(event: &[u8], name: &str) -> Vec<u8> {
    values(event, name).collect::<Vec<_>>().join(&b'\n')
}

/// The event with other data. An empty one stands for a plain message.
pub fn with_data(event: &[u8], data: &[u8]) -> Vec<u8> {
    let event = if event.is_empty() { b"event: message" } else { event };
    let mut parts: Vec<&[u8]> = Vec::new();
    // A line that starts with the mark sets no field, but would if it came first.
    let is_kept = |line: &&[u8]| value_of(line, "data").is_none() && !line.starts_with(BYTE_ORDER_MARK);
    for line in lines(event).filter(is_kept) {
        parts.extend([line, b"\n"]);
    }
    for line in lines(data) {
        parts.extend([b"data: ", line, b"\n"]);
    }
    parts.push(b"\n");
    parts.concat()
}

fn lines(event: &[u8]) -> impl Iterator<Item = &[u8]> {
    let event = event.strip_prefix(BYTE_ORDER_MARK).unwrap_or(event);
    let mut start = 0;
    let ends = memchr::memchr2_iter(b'\n', b'\r', event).chain([event.len()]);
    ends.map(move |end| &event[std::mem::replace(&mut start, end + 1)..end]).filter(|line| !line.is_empty())
}

fn value_of<'a>(line: &'a [u8], name: &str) -> Option<&'a [u8]> {
    let value = line.strip_prefix(name.as_bytes())?.strip_prefix(b":")?;
    Some(value.strip_prefix(b" ").unwrap_or(value))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_event_ends_with_any_kind_of_blank_line() {
        for end in ["\n", "\r\n", "\r"] {
            let event = format!("id: 7{end}data: a{end}data:b{end}{end}").into_bytes();
            let mut reader = EventReader::default();
            reader.feed(&[&event[..], b"data: c"].concat());
            assert_eq!(reader.next(100), Ok(Some(event.clone())));
            assert_eq!(reader.next(100), Ok(None));
            assert_eq!(reader.finish().unwrap(), b"data: c");
            assert_eq!(field(&event, "data"), b"a\nb");
            assert_eq!(with_data(&event, b"c"), b"id: 7\ndata: c\n\n");
        }
    }

    #[test]
    fn a_line_that_was_no_data_does_not_become_data() {
        for event in ["\u{feff}\u{feff}data: a\n\n", "data: a\n\u{feff}data: b\n\n"] {
            assert_eq!(with_data(event.as_bytes(), b"c"), b"data: c\n\n");
        }
    }

    #[test]
    fn an_event_that_is_too_long_is_reported_once_and_skipped() {
        let mut reader = EventReader::default();
        reader.feed(b"data: far too long");
        assert_eq!(reader.next(10), Err(Error::TooLarge { limit: 10 }));
        reader.feed(b", and longer yet\n");
        assert_eq!(reader.next(10), Ok(None));
        reader.feed(b"\ndata: a\n\n");
        assert_eq!(reader.next(10).unwrap().unwrap(), b"data: a\n\n");
    }
}
