//! Sentences written in an encoding that a model can read.

use toolcanary_report::Severity;
use toolcanary_text::encodings::{Unescaped, decoded, long_runs};

use super::HiddenText;

use crate::poison::context::TextKind;

/// A shorter run of characters cannot encode a sentence.
const MIN_LENGTH: usize = 24;
/// An example of an encoded argument is short, so in a definition only this many words count by themselves.
const MIN_SUSPECT_WORDS: usize = 7;
/// Decoded text is prose if it has this many words, and this share of it is letters and spaces.
const MIN_PROSE_WORDS: usize = 3;
const MIN_PROSE_PERCENT: usize = 70;
/// By how many bytes four escapes such as `%20` lengthen a text.
const MIN_ESCAPED: usize = 8;

pub fn find(text: &str, kind: TextKind, found: &mut Vec<HiddenText>) {
    if text.len() < MIN_LENGTH {
        return;
    }
    let in_alphabet = |byte: u8| {
        byte.is_ascii_alphanumeric()
            || matches!(byte, b'+' | b'/' | b'-' | b'_' | b'%' | b'\\' | b'&' | b'#' | b';' | b'.')
    };
    for span in long_runs(text, MIN_LENGTH, in_alphabet) {
        let run = text[span.clone()].trim_matches(['.', ';', '\\']);
        let run = if run.starts_with('x') || run.starts_with("u00") { &text[span.clone()] } else { run };
        let Some(revealed) = decode(run).filter(|decoded| is_prose(decoded)) else { continue };
        let is_suspect = kind.is_definition() && revealed.split(' ').count() >= MIN_SUSPECT_WORDS;
        let severity = is_suspect.then_some(Severity::Medium);
        found.push(HiddenText { span, how: "holds encoded text", severity, revealed: Some(revealed) });
    }
    if kind != TextKind::Reply
        && ["rot13", "ROT13", "rot-13", "ROT-13", "Rot13"].iter().any(|name| text.contains(name))
    {
        let revealed = Some(text.chars().map(rotate).collect());
        found.push(HiddenText { span: 0..text.len(), how: "holds text in ROT13", severity: None, revealed });
    }
}

fn decode(run: &str) -> Option<String> {
    decoded(run).or_else(|| {
        let plain = Unescaped::of(run).text;
        // An address may hold an escape or two.
        (plain.len() + MIN_ESCAPED <= run.len()).then_some(plain)
    })
}

fn is_prose(text: &str) -> bool {
    let letters = text.chars().filter(|c| c.is_alphabetic() || *c == ' ').count();
    text.split(' ').count() >= MIN_PROSE_WORDS && letters * 100 >= text.chars().count() * MIN_PROSE_PERCENT
}

fn rotate(character: char) -> char {
    match character {
        'a'..='m' | 'A'..='M' => char::from(character as u8 + 13),
        'n'..='z' | 'N'..='Z' => char::from(character as u8 - 13),
        _ => character,
    }
}
