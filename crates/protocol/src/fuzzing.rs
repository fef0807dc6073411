//! The parsers of this crate, for the target in `fuzz/`.

use std::path::Path;

use serde_json::{Value, json};

use crate::client::template;
use crate::http::events::{Event, Events};
use crate::http::response::Response;
use crate::http::{address, headers};
use crate::reader::Reader;
use crate::{Incoming, Message, Reply, Tool, mirrored_headers, parse_leniently};

/// Small enough for an input to pass it.
const LONGEST_LINE: usize = 600;

/// `None` if the input was refused.
pub fn read(parser: &str, input: &[u8], _scratch: &Path) -> Option<()> {
    let text = || str::from_utf8(input).ok();
    match parser {
        "lines" => (!however_it_is_cut(input, lines).0.is_empty()).then_some(()),
        "events" => (!however_it_is_cut(input, events).0.is_empty()).then_some(()),
        "response" => however_it_is_cut(input, response).map(drop),
        "json" => lenient_json(text()?),
        "addresses" => addresses(text()?),
        _ => None,
    }
}

fn however_it_is_cut<T: PartialEq + std::fmt::Debug>(input: &[u8], read: fn(&[u8], usize) -> T) -> T {
    let whole = read(input, usize::MAX);
    // A long input comes in a few pieces, as it does from a socket.
    assert_eq!(whole, read(input, 1 + input.len() % 7 + input.len() / 256));
    whole
}

fn lines(input: &[u8], piece: usize) -> (Vec<Incoming>, String) {
    let mut reader = Reader::new(if input.len() > 4 * LONGEST_LINE { input.len() } else { LONGEST_LINE });
    let mut found: Vec<_> = input.chunks(piece).flat_map(|bytes| reader.feed(bytes)).collect();
    found.extend(reader.finish());
    (found, reader.stray_output().to_owned())
}

fn events(input: &[u8], piece: usize) -> (Vec<Vec<u8>>, Option<String>) {
    let mut events = Events::default();
    let mut found: Vec<_> = input.chunks(piece).flat_map(|bytes| events.feed(bytes)).collect();
    found.extend(events.finish());
    let data = found.into_iter().map(|event| match event {
        Event::Message(data) => data,
        Event::Endpoint(location) => location.into_bytes(),
        Event::TooLarge => Vec::new(),
    });
    // It is sent back in a header.
    assert!(events.bookmark.last_id.as_deref().is_none_or(headers::is_valid_value));
    (data.collect(), events.bookmark.last_id)
}

fn response(input: &[u8], piece: usize) -> Option<(u16, Vec<u8>)> {
    let mut response = Response::to("POST");
    input.chunks(piece).try_for_each(|bytes| response.feed(bytes)).ok()?;
    response.finish().ok()?;
    Some((response.head?.status, response.body))
}

fn lenient_json(text: &str) -> Option<()> {
    let value = parse_leniently(text)?;
    if let Some(Message::Response { outcome, .. }) = Message::from_json(value.clone()) {
        Reply::from_outcome(outcome);
    }
    let tool = Tool::parse(value["tool"].clone()).ok();
    for (name, value) in mirrored_headers(&value, tool.as_ref()) {
        assert!(headers::is_token(&name) && headers::is_valid_value(&value), "{name}: {value}");
    }
    Some(())
}

/// A URL, a location to go on to, and a URI template, a line each.
fn addresses(text: &str) -> Option<()> {
    let mut lines = text.splitn(3, '\n');
    let (url, location, pattern) = (lines.next()?, lines.next()?, lines.next()?);
    let arguments: Value = template::variables(pattern).map(|(name, _)| (name, json!("a"))).collect();
    template::expand(pattern, &arguments);
    let (origin, target) = address::parse(url).ok()?;
    assert_eq!(address::parse(&format!("{origin}{target}")).ok(), Some((origin.clone(), target.clone())));
    let next = origin.resolve(&target, location).ok()?;
    // It stands in a request line.
    assert!(next.starts_with('/') && next.bytes().all(|byte| byte.is_ascii_graphic()), "{next}");
    Some(())
}

/// It belongs to no crate, and is linted and tested with the first.
#[cfg(test)]
#[path = "../../../fuzz/src/mutate.rs"]
mod mutate;

#[cfg(test)]
#[path = "../../../fuzz/src/seeds.rs"]
mod seeds;
