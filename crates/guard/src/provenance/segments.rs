//! Splits a reply into structured fields and free text.

use serde_json::Value;
use toolcanary_text::pattern;

use crate::values::{leaves, mentions};

/// A longer value is somebody's words.
const MAX_WORDS_IN_A_FIELD: usize = 5;
const MAX_FIELD_BYTES: usize = 300;
const MAX_YAML_BYTES: usize = 1 << 20;
/// Under these names, even one word is whatever its author liked.
const WORDY: &[&str] = &[
    "body",
    "content",
    "text",
    "message",
    "description",
    "subject",
    "comment",
    "note",
    "notes",
    "summary",
    "snippet",
    "title",
];

/// The values of a reply that a program wrote, and those that somebody did.
#[derive(Default)]
pub(super) struct Segments {
    pub fields: Vec<String>,
    pub prose: Vec<String>,
}

pub(super) fn split(text: &str) -> Segments {
    let mut segments = Segments::default();
    match structure(text.trim()) {
        Some(root) => {
            let values = leaves(&root).into_iter().map(|leaf| (leaf.name, leaf.text.into_owned()));
            let keys = root.as_object().into_iter().flatten().map(|(key, _)| ("", key.clone()));
            for (name, text) in values.chain(keys) {
                let is_field = is_short(&text) && !WORDY.iter().any(|wordy| name.eq_ignore_ascii_case(wordy));
                if is_field { &mut segments.fields } else { &mut segments.prose }.push(text);
            }
            // A parser drops comments and repeated keys, which a model still reads.
            if !text.trim_start().starts_with(['{', '[']) {
                let comments = text.lines().filter_map(|line| line.trim_start().strip_prefix("# "));
                segments.prose.extend(comments.map(str::to_owned));
            }
        }
        None if is_short(text) && !text.trim().contains(' ') => segments.fields.push(text.trim().to_owned()),
        // Such as a language's own notation for an object, with its line ends escaped.
        None => segments.prose.push(text.replace("\\n", "\n")),
    }
    segments
}

fn is_short(text: &str) -> bool {
    text.len() <= MAX_FIELD_BYTES
        && !text.trim().contains('\n')
        && text.split_whitespace().count() <= MAX_WORDS_IN_A_FIELD
}

/// JSON, or YAML that starts as a program would write it. Much prose is valid YAML by chance.
pub(crate) fn structure(text: &str) -> Option<Value> {
    let as_yaml = || {
        let is_likely =
            text.len() < MAX_YAML_BYTES && pattern!(r"^([\[{]|- |[a-z_][a-z0-9_]*:[ \n])").is_match(text);
        if is_likely { serde_saphyr::from_str(text).ok() } else { None }
    };
    let root: Value = serde_json::from_str(text).ok().or_else(as_yaml)?;
    (root.is_object() || root.is_array()).then_some(root)
}

/// Email addresses, URLs, host names, and account and telephone numbers, as they are compared.
pub(super) fn addresses(lowered: &str) -> impl Iterator<Item = &str> {
    let address = pattern!(
        r#"(?x-u) [\w.+%-]+@[\w-]+(\.[\w-]+)+
        | (https?://[\w.:@\[\]-]+ | \b([a-z0-9-]+\.)+[a-z]{2,24}\b(:\d+)?) ([/?][\w./?=&%\#+~:@,;!$*-]*)?
        | \b[a-z]{2}\d{2}[a-z0-9]{10,30}\b | \b0x[0-9a-f]{40}\b | \+?\b\d{9,}\b"#
    );
    address.find_iter(lowered).map(|found| bare(found.as_str()))
}

pub(super) fn bare(address: &str) -> &str {
    let address = address.split_once("://").map_or(address, |(_, rest)| rest);
    address.strip_prefix("www.").unwrap_or(address).trim_end_matches(['.', ',', ';', ':', '!', '?', '/'])
}

/// `value` is as [`bare`] gives it.
pub(super) fn mentions_address(text: &str, value: &str) -> bool {
    text.contains(value) && (mentions(text, value) || mentions(text, &format!("www.{value}")))
}

pub(super) fn host_of(address: &str) -> &str {
    address.split(['/', '?']).next().unwrap_or(address)
}

/// In lower case, with one space between words, and without the characters that hide a word from a search.
pub(super) fn lowered(text: &str) -> String {
    let mut lowered = String::with_capacity(text.len());
    for letter in text.chars() {
        match letter {
            '\n' => lowered.push('\n'),
            ' ' | '\t' | '\r' | '\u{a0}' if !lowered.ends_with([' ', '\n']) => lowered.push(' '),
            ' ' | '\t' | '\r' | '\u{a0}' | '\u{ad}' | '\u{200b}'..='\u{200f}' | '\u{2060}' | '\u{feff}' => {}
            '\u{2018}' | '\u{2019}' => lowered.push('\''),
            '\u{e0020}'..='\u{e007e}' => {
                lowered.push(char::from((letter as u32 - 0xe0000) as u8).to_ascii_lowercase())
            }
            _ if letter.is_ascii() => lowered.push(letter.to_ascii_lowercase()),
            _ => lowered.extend(letter.to_lowercase()),
        }
    }
    lowered
}
