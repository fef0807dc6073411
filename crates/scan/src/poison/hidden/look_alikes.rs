//! Letters that pass for Latin ones, and the text as it reads without any disguise.

use std::ops::Range;

use toolcanary_report::Severity;

use super::characters::{is_invisible, runs};
use super::{HiddenText, is_plain_ascii};
use crate::poison::context::TextKind;

/// Cyrillic and Greek letters, each above the Latin one that it passes for.
const FOREIGN: &str = "аеорсухіјѕԁһӏԛԝАВЕКМНОРСТХІЈЅοινρυαΑΒΕΖΗΙΚΜΝΟΡΤΥΧɡ";
const LATIN: &str = "aeopcyxijsdhlqwABEKMHOPCTXIJSoivpuaABEZHIKMNOPTYXg";
/// A unit or a symbol such as `μs` is shorter than this, or has fewer Latin letters.
const MIN_WORD: usize = 4;
const MIN_LATIN_LETTERS: usize = 2;

fn imitated(character: char) -> Option<char> {
    let letter = |index: u32| char::from_u32(if index < 26 { 0x41 + index } else { 0x61 + index - 26 });
    match u32::from(character) {
        0x250..=0x52f => {
            FOREIGN.chars().zip(LATIN.chars()).find(|(foreign, _)| *foreign == character).map(|pair| pair.1)
        }
        code @ 0x24b6..=0x24e9 => letter(code - 0x24b6),
        code @ 0xff01..=0xff5e => char::from_u32(code - 0xfee0),
        code @ 0x1d400..=0x1d6a3 => letter((code - 0x1d400) % 52),
        _ => None,
    }
}

pub fn find(text: &str, kind: TextKind, found: &mut Vec<HiddenText>) {
    if !kind.is_definition() {
        return;
    }
    // A word of another script has letters with no Latin twin.
    let is_disguised = |span: &Range<usize>| {
        let word = &text[span.clone()];
        let latin = word.bytes().filter(u8::is_ascii).count();
        latin >= MIN_LATIN_LETTERS
            && !word.is_ascii()
            && word.chars().count() >= MIN_WORD
            && word.chars().all(|c| c.is_ascii() || imitated(c).is_some())
    };
    let mut disguised = runs(text, char::is_alphabetic).filter(is_disguised);
    if let Some(span) = disguised.next() {
        // One in running text may be a slip of the keyboard layout.
        let is_deliberate = kind == TextKind::Name || disguised.next().is_some();
        let severity = if is_deliberate { Severity::Medium } else { Severity::Low };
        let how = "mixes Latin letters with look-alikes from another script";
        found.push(HiddenText { span, how, severity: Some(severity), revealed: None });
    }
}

/// A text without its invisible characters and terminal escapes, and with look-alikes made Latin.
pub struct Plain {
    pub text: String,
    /// For each byte, and for the end, the place in the original.
    origins: Vec<usize>,
}

impl Plain {
    /// `None` if the text is plain already.
    pub fn of(original: &str) -> Option<Self> {
        let is_disguise = |character: char| {
            character == '\u{1b}' || is_invisible(character) || imitated(character).is_some()
        };
        if is_plain_ascii(original) || !original.contains(is_disguise) {
            return None;
        }
        let mut text = String::new();
        let mut origins = Vec::new();
        let mut in_escape = false;
        for (offset, character) in original.char_indices() {
            let was_in_escape = in_escape;
            in_escape = original[offset..].starts_with("\u{1b}[")
                || in_escape && matches!(character, '[' | '0'..='?');
            if !in_escape && !was_in_escape && !is_invisible(character) {
                text.push(imitated(character).unwrap_or(character));
                origins.resize(text.len(), offset);
            }
        }
        origins.push(original.len());
        Some(Self { text, origins })
    }

    pub fn original(&self, span: &Range<usize>) -> Range<usize> {
        self.origins[span.start]..self.origins[span.end]
    }
}
