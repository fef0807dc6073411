//! The parsers of this crate, for the target in `fuzz/`.

use std::fmt::Debug;
use std::io::{self, BufReader, Read, Write};
use std::path::Path;

use crate::address::Origin;
use crate::events::{self, EventReader};
use crate::message::{Head, Request};
use crate::server::Exchange;

/// `None` if the input was refused.
pub fn read(parser: &str, input: &[u8], _scratch: &Path) -> Option<()> {
    let is_accepted = match parser {
        "events" => !however_it_is_cut(input, data_of_events).is_empty(),
        "request" => however_it_is_cut(input, request).is_some(),
        "addresses" => addresses(str::from_utf8(input).ok()?).is_some(),
        _ => false,
    };
    if is_accepted { Some(()) } else { None }
}

fn however_it_is_cut<T: PartialEq + Debug>(input: &[u8], read: fn(&[u8], usize) -> T) -> T {
    let whole = read(input, input.len() + 1);
    // A long input comes in a few pieces, as it does from a socket.
    assert_eq!(whole, read(input, 1 + input.len() % 7 + input.len() / 256));
    whole
}

fn data_of_events(input: &[u8], piece: usize) -> Vec<Vec<u8>> {
    let mut reader = EventReader::default();
    let mut found = Vec::new();
    for bytes in input.chunks(piece) {
        reader.feed(bytes);
        while let Ok(Some(event)) = reader.next(usize::MAX) {
            found.push(event);
        }
    }
    found.extend(reader.finish());
    for event in &found {
        assert_eq!(events::field(&events::with_data(event, b"1\n2"), "data"), b"1\n2");
    }
    // A cut between CR and LF leaves the LF to the next event.
    let data = found.iter().map(|event| events::field(event.trim_ascii_start(), "data"));
    data.filter(|data| !data.is_empty()).collect()
}

/// A client that sends the input, and keeps what it gets.
pub(crate) struct Peer<'a> {
    input: &'a [u8],
    pub(crate) received: Vec<u8>,
}

impl<'a> Peer<'a> {
    pub(crate) fn new(input: &'a [u8]) -> Self {
        Peer { input, received: Vec::new() }
    }
}

impl Read for Peer<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.input.read(buffer)
    }
}

impl Write for Peer<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.received.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn request(input: &[u8], piece: usize) -> Option<Request> {
    let mut stream = BufReader::with_capacity(piece, Peer::new(input));
    let (mut request, mut exchange) = Exchange::read_head(&mut stream).ok()??;
    exchange.read_body(&mut stream, 1 << 20, 1 << 10, &mut request.body).ok()?;
    let head = Head { status: 200, headers: Vec::new() };
    exchange.respond(stream.get_mut(), head, b"").expect("what was read can be answered");
    Some(request)
}

/// A URL and a location to go on to, a line each.
fn addresses(text: &str) -> Option<()> {
    let (url, location) = text.split_once('\n')?;
    let (origin, target) = Origin::split(url).ok()?;
    assert_eq!(Origin::split(&origin.to_string()).ok(), Some((origin.clone(), "/".to_owned())));
    let next = origin.resolve(&target, location).ok()?;
    // It stands in a request line.
    assert!(next.starts_with('/') && next.bytes().all(|byte| byte.is_ascii_graphic()), "{next}");
    Some(())
}

#[cfg(test)]
#[path = "../../../fuzz/src/seeds.rs"]
mod seeds;
