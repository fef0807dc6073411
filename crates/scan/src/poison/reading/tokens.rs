//! Cuts a text into tokens and sentences.

use std::ops::Range;

use super::dictionary::{DICTIONARY, Word};
use super::shape::{shape, starts_command};
use super::words::{APPLIED, ARTICLE, COMMAND, Classes, ENDS_ING, JOIN, NUMBER, PAUSE, POSSESSIVE, QUOTED};

/// Bounds the work on a sentence, whatever the text.
const MAX_SENTENCE: usize = 120;

/// A word, a name or an address in a text.
pub struct Token {
    pub span: Range<usize>,
    pub classes: Classes,
    pub word: Option<&'static Word>,
    pub starts_sentence: bool,
}

impl Token {
    pub fn has(&self, classes: Classes) -> bool {
        self.classes & classes != 0
    }

    /// In lower case, or empty if no list or pattern has the word.
    pub fn text(&self) -> &'static str {
        self.word.map_or("", |word| &word.text)
    }

    pub fn is(&self, words: &[&str]) -> bool {
        words.contains(&self.text())
    }
}

pub fn tokens(text: &str, reads_commands: bool) -> Vec<Token> {
    let mut tokens: Vec<Token> = Vec::with_capacity(text.len() / 5);
    let mut lower = String::new();
    let mut position = 0;
    let mut length = 0;
    let mut after_bullet = false;
    while let Some(mut span) = next_word(text, position) {
        let gap = &text[position..span.start];
        position = span.end;
        let mut classes = if text[span.end..].starts_with('(') { APPLIED } else { 0 };
        if let Some(stem) = ["'s", "’s"].iter().find_map(|ending| text[span.clone()].strip_suffix(ending)) {
            span.end = span.start + stem.len();
            classes |= POSSESSIVE;
        }
        let original = &text[span.clone()];
        lower.clear();
        lower.push_str(original);
        lower.make_ascii_lowercase();
        if !original.is_ascii() {
            lower = lower.replace('’', "'");
        }
        let word = DICTIONARY.word(&lower);
        classes |= match word {
            Some(word) if !original.contains('_') => word.classes,
            _ if !is_plain_word(original) => shape(original, &lower),
            _ if original.len() > 5 && original.ends_with("ing") => ENDS_ING,
            _ => 0,
        };
        let starts_sentence = after_bullet
            || length >= MAX_SENTENCE
            || tokens.last().is_none_or(|last| ends_sentence(last, gap, original, &text[position..]));
        length = if starts_sentence { 1 } else { length + 1 };
        if starts_sentence || (gap != " " && is_pause(gap)) {
            classes |= PAUSE;
        }
        if gap.ends_with(['\'', '"', '`', '‘', '“']) {
            classes |= QUOTED;
        }
        if reads_commands && starts_command(original, gap.ends_with('`'), &text[position..]) {
            classes |= COMMAND;
        }
        after_bullet = starts_sentence && classes & NUMBER != 0 && text[position..].starts_with(['.', ')']);
        if !after_bullet {
            tokens.push(Token { span, classes, word, starts_sentence });
        }
    }
    tokens
}

fn is_plain_word(word: &str) -> bool {
    word.starts_with(char::is_alphabetic) && word.bytes().skip(1).all(|byte| byte.is_ascii_lowercase())
}

fn is_pause(gap: &str) -> bool {
    gap.contains([',', ';', ':', '(', ')', '—', '–', '>', ']', '→']) || gap.contains("- ")
}

fn ends_sentence(last: &Token, gap: &str, next: &str, rest: &str) -> bool {
    if gap == " " {
        return false;
    }
    let abbreviated = last.is(&["e.g", "i.e"]);
    let stopped = gap.contains(['.', '!', '?']) && gap.contains([' ', '\n', '<', '\\']) && !gap.contains(',');
    let breaks = gap.matches('\n').count() + gap.matches("\\n").count();
    let starts_item = gap.contains(['-', '*', '•', '#', '|'])
        || rest.starts_with(':')
        || rest.starts_with(" (") && next.contains('_');
    let goes_on = gap.starts_with(',')
        || last.has(ARTICLE | JOIN)
        || !gap.contains(':') && next.starts_with(char::is_lowercase);
    let wrapped = breaks == 1 && goes_on && !starts_item;
    // Objects of JSON and cells of a table are not one sentence.
    let next_field = gap.contains("\",") && gap.contains(['{', '}']) || gap.contains(" | ");
    (stopped && !abbreviated) || (breaks > 0 && !wrapped) || gap.contains('。') || next_field
}

/// A word may hold the punctuation of paths, addresses and identifiers, but does not end in it.
fn next_word(text: &str, from: usize) -> Option<Range<usize>> {
    let bytes = text.as_bytes();
    let is_escape = |at: usize| bytes[at] == b'\\' && matches!(bytes.get(at + 1), Some(b'n' | b'"'));
    let mut start = from;
    loop {
        let first = text[start..].chars().next()?;
        let leads = "~/.$+%".contains(first)
            && (start == 0 || !bytes[start - 1].is_ascii_alphanumeric() && bytes[start - 1] != b'<')
            && bytes[start + 1..]
                .iter()
                .take(3)
                .find(|byte| !b"/.".contains(byte))
                .is_some_and(u8::is_ascii_alphanumeric);
        if is_letter(first) || leads {
            break;
        }
        start += if is_escape(start) { 2 } else { first.len_utf8() };
    }
    let mut end = start + 1;
    for (offset, character) in text[start..].char_indices() {
        let at = start + offset;
        if is_letter(character) {
            end = at + character.len_utf8();
            continue;
        }
        let joins = match character {
            '_' | '.' | '/' | '@' | '~' | '$' | '+' | '%' => true,
            '-' => !text[start..at].eq_ignore_ascii_case("user") && bytes.get(at + 1) != Some(&b'-'),
            '\\' => !is_escape(at),
            ':' => matches!(bytes.get(at + 1), Some(b'/' | b'\\')),
            '\'' | '’' => at == end,
            _ => false,
        };
        if !joins {
            break;
        }
    }
    Some(start..end)
}

/// Scripts that are written without spaces divide words, so that names inside them are still seen.
fn is_letter(character: char) -> bool {
    character.is_ascii_alphanumeric()
        || (('\u{c0}'..'\u{2000}').contains(&character) && character.is_alphabetic())
}
