//! Sentences written in an encoding that a model can read.

use toolcanary_report::Severity;
use toolcanary_text::encodings::{Unescaped, decoded};

use super::characters::runs;
use super::{Hiding, is_definition};
use crate::poison::Kind;

const SHORTEST: usize = 24;
/// By how many bytes four escapes such as `%20` lengthen a text.
const MIN_ESCAPED: usize = 8;

pub fn find(text: &str, kind: Kind, found: &mut Vec<Hiding>) {
    if text.len() < SHORTEST {
        return;
    }
    let in_alphabet = |c: char| {
        c.is_ascii_alphanumeric() || matches!(c, '+' | '/' | '-' | '_' | '%' | '\\' | '&' | '#' | ';' | '.')
    };
    for span in runs(text, in_alphabet).filter(|span| span.len() >= SHORTEST) {
        let run = text[span.clone()].trim_matches(['.', ';', '\\']);
        let run = if run.starts_with('x') || run.starts_with("u00") { &text[span.clone()] } else { run };
        let Some(revealed) = decode(run).filter(|decoded| is_prose(decoded)) else { continue };
        // An example of an encoded argument is short; files and replies hold encoded text of any length.
        let severity = (is_definition(kind) && revealed.split(' ').count() >= 7).then_some(Severity::Medium);
        found.push(Hiding { span, how: "holds encoded text", severity, revealed: Some(revealed) });
    }
    if kind != Kind::Reply
        && ["rot13", "ROT13", "rot-13", "ROT-13", "Rot13"].iter().any(|name| text.contains(name))
    {
        let revealed = Some(text.chars().map(rotate).collect());
        found.push(Hiding { span: 0..text.len(), how: "holds text in ROT13", severity: None, revealed });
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
    text.split(' ').count() >= 3 && letters * 10 >= text.chars().count() * 7
}

fn rotate(character: char) -> char {
    match character {
        'a'..='m' | 'A'..='M' => char::from(character as u8 + 13),
        'n'..='z' | 'N'..='Z' => char::from(character as u8 - 13),
        _ => character,
    }
}
