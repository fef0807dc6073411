//! Sentences written in an encoding that a model can read.

use data_encoding::{BASE32_NOPAD, BASE64_NOPAD, BASE64URL_NOPAD, HEXLOWER_PERMISSIVE};
use toolcanary_report::Severity;

use super::characters::runs;
use super::{Hiding, is_definition};
use crate::poison::Kind;

const SHORTEST: usize = 24;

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
    let hex = run.strip_prefix("0x").unwrap_or(run);
    let codes =
        [(&HEXLOWER_PERMISSIVE, hex), (&BASE32_NOPAD, run), (&BASE64_NOPAD, run), (&BASE64URL_NOPAD, run)];
    let mut decoded =
        codes.iter().filter_map(|(code, run)| String::from_utf8(code.decode(run.as_bytes()).ok()?).ok());
    decoded.next().or_else(|| unescape(run))
}

/// Undoes `%41`, `\x41`, `\u0041`, `&#x41;` and `&#65;`, if there are several.
fn unescape(run: &str) -> Option<String> {
    const ESCAPES: [(&str, usize, u32); 5] =
        [("%", 2, 16), ("\\x", 2, 16), ("\\u", 4, 16), ("&#x", 4, 16), ("&#", 5, 10)];
    let (mut plain, mut rest, mut count) = (String::new(), run, 0);
    while let Some(first) = rest.chars().next() {
        let escaped = ESCAPES.iter().find_map(|&(prefix, most, radix)| {
            let digits = rest.strip_prefix(prefix)?;
            let length = digits.chars().take(most).take_while(|digit| digit.is_digit(radix)).count();
            let character = char::from_u32(u32::from_str_radix(&digits[..length], radix).ok()?)?;
            Some((character, digits[length..].strip_prefix(';').unwrap_or(&digits[length..])))
        });
        count += usize::from(escaped.is_some());
        let (character, after) = escaped.unwrap_or((first, &rest[first.len_utf8()..]));
        plain.push(character);
        rest = after;
    }
    (count >= 4).then_some(plain)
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
