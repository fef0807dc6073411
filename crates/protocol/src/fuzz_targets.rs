//! The parsers of this crate, for the target in `fuzz/`.

use std::path::Path;

use serde_json::{Value, json};
use toolcanary_http::headers;

use crate::client::template;
use crate::http::mirror::mirrored_headers;
use crate::message::Message;
use crate::reader::{Reader, parse_leniently};
use crate::reply::Reply;
use crate::tool::Tool;
use crate::transport::Incoming;

/// Small enough for an input to pass it.
const MAX_LINE_BYTES: usize = 600;

/// `None` if the input was refused.
pub fn read(parser: &str, input: &[u8], _scratch: &Path) -> Option<()> {
    let text = || str::from_utf8(input).ok();
    match parser {
        "lines" => lines(input),
        "json" => lenient_json(text()?),
        "template" => uri_template(text()?),
        _ => None,
    }
}

fn lines(input: &[u8]) -> Option<()> {
    let limit = if input.len() > 4 * MAX_LINE_BYTES { input.len() } else { MAX_LINE_BYTES };
    let in_pieces_of = |size| {
        let mut reader = Reader::new(limit);
        let mut found: Vec<Incoming> = input.chunks(size).flat_map(|bytes| reader.feed(bytes)).collect();
        found.extend(reader.finish());
        (found, reader.stray_output().to_owned())
    };
    let whole = in_pieces_of(usize::MAX);
    // A long input comes in a few pieces, as it does from a pipe.
    assert_eq!(whole, in_pieces_of(1 + input.len() % 7 + input.len() / 256));
    if whole.0.is_empty() { None } else { Some(()) }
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

fn uri_template(pattern: &str) -> Option<()> {
    let arguments: Value = template::variables(pattern).map(|(name, _)| (name, json!("a"))).collect();
    template::expand(pattern, &arguments);
    Some(())
}

/// It belongs to no crate, and is linted and tested with the first.
#[cfg(test)]
#[path = "../../../fuzz/src/mutate.rs"]
mod mutate;

#[cfg(test)]
#[path = "../../../fuzz/src/seeds.rs"]
mod seeds;
