//! Markers: the random words by which an input is known again in what a server does.

use rand::RngExt;
use serde::Serialize;
use sha2::{Digest, Sha256};
use toolcanary_sandbox::MARKER_PREFIX;

use super::Rng;

const MARKER_LETTERS: usize = 7;

/// A random marker. Lower-case letters alone survive the most filters, and suit a host, a file and a program.
pub fn new_marker(rng: &mut Rng) -> String {
    MARKER_PREFIX.chars().chain((0..MARKER_LETTERS).map(|_| rng.random_range('a'..='z'))).collect()
}

pub(crate) fn markers_in(text: &str) -> impl Iterator<Item = &str> {
    text.match_indices(MARKER_PREFIX)
        .filter_map(|(at, prefix)| text.get(at..at + prefix.len() + MARKER_LETTERS))
}

/// A marker that is new each time, whatever the seed.
pub(crate) fn counted_marker(count: u64) -> String {
    let letter = |place| char::from(b'a' + (count / 26u64.pow(place) % 26) as u8);
    MARKER_PREFIX.chars().chain((0..MARKER_LETTERS as u32).rev().map(letter)).collect()
}

/// The text with each marker cut down to what all markers share.
pub(crate) fn without_markers(text: &str) -> String {
    markers_in(text).fold(text.to_owned(), |text, marker| text.replace(marker, MARKER_PREFIX))
}

/// A short hash of a value without its markers. It is the same in every run and release, since it is stored.
pub(crate) fn fingerprint(value: &impl Serialize) -> u32 {
    let digest = Sha256::digest(without_markers(&serde_json::to_string(value).unwrap_or_default()));
    u32::from_le_bytes([digest[0], digest[1], digest[2], digest[3]])
}
