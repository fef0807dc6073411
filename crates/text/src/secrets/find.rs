//! Finds the secrets that a text writes out.

use std::ops::Range;

use super::values::{is_path, is_placeholder, is_reference, key_shapes, looks_random};
use super::{Naming, named, naming};
use crate::pattern;

/// Below this, a value under a secret's name is more likely a setting.
const MIN_WRITTEN_OUT: usize = 6;

/// What kind of text it is, which decides where a bare value ends and which names count.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Syntax {
    /// A reply, a log, prose or source code.
    Text,
    /// A settings file in JSON, YAML, TOML, INI, XML or the like, where no value is code.
    Settings,
    /// One word of a command line, a URL, or the value of a variable.
    Argument,
}

/// How sure it is that a piece of text is a secret.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Confidence {
    /// Nothing but its randomness speaks for it. Only arguments have these.
    Low,
    /// It stands under a secret's name, but may be code or an example.
    Medium,
    High,
}

/// A secret in a text: where it stands, and what it is called.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FoundSecret {
    /// The name that it stands under, or else what it is, such as `a key`.
    pub name: String,
    pub range: Range<usize>,
    pub confidence: Confidence,
}

impl FoundSecret {
    pub(super) fn new(name: &str, range: Range<usize>, confidence: Confidence) -> Self {
        Self { name: name.to_owned(), range, confidence }
    }

    /// Whether it is merely a random part of a path or of a package's version, which `word` is.
    pub fn is_part_of_a_name(&self, word: &str) -> bool {
        let is_in_path = !word.contains("://") && word.contains(['/', '.']);
        self.confidence == Confidence::Low
            && (is_in_path || word[..self.range.start].ends_with(['@', '#', ':']))
    }

    /// Whether it is sure enough to be called a secret in a finding. `text` is where it was found.
    pub fn is_written_out(&self, text: &str) -> bool {
        let value = &text[self.range.clone()];
        self.confidence > Confidence::Low && value.len() >= MIN_WRITTEN_OUT && !is_placeholder(value)
    }
}

/// The secrets in `text`, in order and without overlap.
pub fn find(text: &str, syntax: Syntax) -> Vec<FoundSecret> {
    let mut found = named::values(text, syntax);
    found.extend(shaped(text));
    for url in pattern!(r#"://([^/:@\s"'<>]*):([^/\s"'<>]+)@"#).captures_iter(text) {
        // A password that repeats the user's name is a default, and is in plain view anyway.
        let confidence = if url[1] == url[2] { Confidence::Low } else { Confidence::High };
        let is_shown = confidence == Confidence::Low && syntax != Syntax::Argument;
        if let Some(password) = url.get(2).filter(|it| !is_reference(it.as_str()) && !is_shown) {
            found.push(FoundSecret::new("the password of a URL", password.range(), confidence));
        }
    }
    for url in pattern!(r"://([A-Za-z0-9_.~%-]{16,}):?@").captures_iter(text) {
        let token = url.get(1).filter(|it| looks_random(it.as_str()));
        found.extend(token.map(|it| FoundSecret::new("the token of a URL", it.range(), Confidence::High)));
    }
    for header in pattern!(r"(?i-u:\b(?:bearer|basic)) ([A-Za-z0-9._~+/=-]{16,})").captures_iter(text) {
        let credential =
            header.get(1).filter(|it| it.as_str().contains(|it: char| it.is_ascii_digit() || it == '='));
        found.extend(credential.map(|it| FoundSecret::new("a credential", it.range(), Confidence::Medium)));
    }
    if syntax == Syntax::Argument && !text.contains("@sha256:") {
        for word in pattern!(r"[[:word:]+=-]{24,}").find_iter(text) {
            let overlaps = |it: &FoundSecret| it.range.start < word.end() && word.start() < it.range.end;
            if looks_random(word.as_str()) && !found.iter().any(overlaps) {
                found.push(FoundSecret::new("a token", word.range(), Confidence::Low));
            }
        }
    }
    merged(found)
}

/// Keys of a well-known shape, and private keys, even one whose end was cut off.
pub(super) fn shaped(text: &str) -> Vec<FoundSecret> {
    let confidence = |key: &str| if key.contains("EXAMPLE") { Confidence::Medium } else { Confidence::High };
    let keys = key_shapes().find_iter(text);
    let keys = keys.map(|key| FoundSecret::new("a key", key.range(), confidence(key.as_str())));
    let armoured = pattern!(
        r"-----BEGIN [A-Z0-9 ]*PRIVATE KEY[A-Z ]*-----(?:\s|\\[nr])*",
        r"((?:[A-Za-z-]+: [\w,-]+\s+)*[A-Za-z0-9+/=]{16}(?:[A-Za-z0-9+/=\s\\]*[A-Za-z0-9+/=])?)"
    );
    let bodies = armoured.captures_iter(text).filter_map(|key| key.get(1));
    keys.chain(bodies.map(|body| FoundSecret::new("a private key", body.range(), Confidence::High))).collect()
}

/// Sorts the secrets. Of those that overlap, the first keeps its name and grows to hold the others.
pub(super) fn merged(mut found: Vec<FoundSecret>) -> Vec<FoundSecret> {
    found.sort_by_key(|it| (it.range.start, std::cmp::Reverse(it.range.end)));
    found.dedup_by(|next, kept| {
        let overlaps = next.range.start < kept.range.end;
        if overlaps {
            kept.range.end = kept.range.end.max(next.range.end);
            kept.confidence = kept.confidence.max(next.confidence);
        }
        overlaps
    });
    found
}

/// `text` with what `stand_in` gives in place of each of `found`, which are in order and do not overlap.
pub fn replace(
    text: &str,
    found: &[FoundSecret],
    mut stand_in: impl FnMut(&FoundSecret) -> String,
) -> String {
    let mut result = String::with_capacity(text.len());
    let mut done = 0;
    for secret in found {
        result.push_str(&text[done..secret.range.start]);
        result.push_str(&stand_in(secret));
        done = secret.range.end;
    }
    result + &text[done..]
}

/// Whether a variable or a header has a secret written out in it.
pub fn is_secret(name: &str, value: &str) -> bool {
    if value.len() < MIN_WRITTEN_OUT || is_placeholder(value) {
        return false;
    }
    naming(name) != Naming::Ordinary && !is_path(value)
        || find(value, Syntax::Argument).iter().any(|found| found.is_written_out(value))
}
