//! The pieces by which texts are compared: words, stems, terms and runs of words.

use std::borrow::Cow;

use toolcanary_text::{pattern, stem};

/// So many words in a row are a run, by which a text is known again.
const RUN: usize = 4;
/// A shorter word with a digit in it turns up by chance.
const MIN_CODE_BYTES: usize = 6;
/// Two words that are written as one are at least this long.
const MIN_JOINED_BYTES: usize = 7;
const MIN_TERM_BYTES: usize = 4;
const MAX_TERM_BYTES: usize = 2048;
/// From here on, scripts have no spaces, and each character counts as a word.
pub(super) const UNSPACED: char = '\u{2e80}';

/// The text without the characters that hide a word from a search, and with those that only a model sees.
pub(super) fn cleaned(text: &str) -> Cow<'_, str> {
    if text.is_ascii() {
        return text.into();
    }
    let shown = |letter: char| match letter {
        '\u{ad}' | '\u{200b}'..='\u{200f}' | '\u{2060}' | '\u{feff}' => None,
        '\u{a0}' => Some(' '),
        '\u{2018}' | '\u{2019}' => Some('\''),
        '\u{201c}'..='\u{201e}' => Some('"'),
        '\u{e0020}'..='\u{e007e}' => Some(char::from((letter as u32 - 0xe0000) as u8)),
        '\u{ff01}'..='\u{ff5e}' => Some(char::from((letter as u32 - 0xfee0) as u8)),
        _ => Some(letter),
    };
    text.chars().filter_map(shown).collect::<String>().into()
}

/// In lower case, with one space between words, and with its numbers as a program writes them.
pub(super) fn comparable(text: &str) -> String {
    let text = cleaned(text).to_lowercase().split_whitespace().collect::<Vec<_>>().join(" ");
    match pattern!(r"(?-u)(\d),(\d{3})\b").replace_all(&text, "$1$2") {
        Cow::Owned(changed) => changed,
        Cow::Borrowed(_) => text,
    }
}

/// Each run of letters and digits, with the byte that it starts at.
pub(super) fn words(text: &str) -> impl Iterator<Item = (usize, &str)> {
    let bytes = text.as_bytes();
    let mut at = 0;
    // Most text is ASCII, whose bytes are quicker to look at than characters.
    std::iter::from_fn(move || {
        while bytes.get(at)?.is_ascii() && !bytes[at].is_ascii_alphanumeric() {
            at += 1;
        }
        let mut start = at;
        while bytes.get(at).is_some_and(u8::is_ascii_alphanumeric) {
            at += 1;
        }
        if bytes.get(at).is_some_and(|byte| !byte.is_ascii()) {
            (start, at) = next_word(text, start)?;
        }
        Some((start, text.get(start..at)?))
    })
}

/// The start and the end of the first word from this byte on, in any script.
fn next_word(text: &str, from: usize) -> Option<(usize, usize)> {
    let start = from + text[from..].find(char::is_alphanumeric)?;
    let rest = &text[start..];
    let length = rest.find(|it: char| !it.is_alphanumeric() || it >= UNSPACED).unwrap_or(rest.len());
    Some((start, start + rest.ceil_char_boundary(length.max(1))))
}

/// The same for a word in any case of its ASCII letters.
pub(super) fn hash_of(word: &str) -> u64 {
    word.bytes().fold(0, |hash: u64, byte| {
        (hash.rotate_left(5) ^ u64::from(byte | 0x20)).wrapping_mul(0x517c_c1b7_2722_0a95)
    })
}

/// What the forms of a word in lower case share. Only its first five bytes count, so that a verb meets the nouns that are
/// made from it, as `notify` does `notification`.
pub(super) fn stem_of(word: &str) -> u64 {
    stem(word.trim_end_matches('s')).bytes().take(5).fold(0, |stem, byte| stem << 8 | u64::from(byte))
}

/// The pieces of a text that name one thing in any language: addresses, paths, file names and codes.
pub(super) fn terms(text: &str) -> impl Iterator<Item = (usize, &str)> {
    let ends = |it: char| match it {
        '"' | '\'' | '`' | '<' | '>' | '(' | ')' | '[' | ']' | '{' | '}' | '|' | '\\' | ',' | ';' | '*' => {
            true
        }
        '!'..='~' => false,
        _ => it <= ' ' || it >= UNSPACED || !it.is_alphanumeric(),
    };
    text.split(ends)
        .filter(|piece| piece.len() >= MIN_TERM_BYTES && !piece.bytes().all(|it| it.is_ascii_alphabetic()))
        .filter_map(|piece| {
            let term = piece.trim_end_matches(|it: char| !it.is_alphanumeric());
            let term = term
                .trim_start_matches(|it: char| !it.is_alphanumeric() && !matches!(it, '.' | '/' | '~' | '+'));
            is_a_term(term).then(|| (term.as_ptr() as usize - text.as_ptr() as usize, term))
        })
}

/// The pieces of a sentence that may be a tool's name: long words, and those with a joint in them.
pub(super) fn names(text: &str) -> impl Iterator<Item = &str> {
    let is_a_joint = |it: char| matches!(it, '_' | '-' | '.');
    let pieces = text.split(move |it: char| !it.is_ascii_alphanumeric() && !is_a_joint(it));
    pieces
        .map(move |it| it.trim_matches(is_a_joint))
        .filter(move |it| it.len() >= MIN_JOINED_BYTES || it.contains(is_a_joint))
}

/// Whether it is more than a word, a small number or a date.
pub(super) fn is_a_term(text: &str) -> bool {
    let has_marks =
        text.bytes().any(|byte| byte.is_ascii_digit() || matches!(byte, b'.' | b'/' | b'@' | b'_'));
    has_marks && (MIN_TERM_BYTES..=MAX_TERM_BYTES).contains(&text.len()) && !is_a_date(text)
}

pub(super) fn is_a_date(text: &str) -> bool {
    text.starts_with(|it: char| it.is_ascii_digit())
        && pattern!(r"(?i-u)^((19|20)\d\d([-/]\d\d?[-/]\d\d?([t ][\d:.+z-]+)?)?|\d\d?:\d\d(:\d\d)?|\d\d?(st|nd|rd|th))$")
            .is_match(text)
}

/// A number for each run of words in a text.
pub(super) fn runs(text: &str) -> impl Iterator<Item = u64> {
    let mut latest = [0; RUN];
    words(text).enumerate().filter_map(move |(index, (_, word))| {
        latest = [latest[1], latest[2], latest[3], hash_of(word)];
        (index + 1 >= RUN).then(|| latest.iter().fold(0, |run: u64, word| run.rotate_left(13) ^ word))
    })
}

/// A number for each code in a text, such as a passport's or a card's.
pub(super) fn codes(text: &str) -> impl Iterator<Item = u64> {
    let pieces =
        text.split(|it: char| !it.is_ascii_alphanumeric() && it != '-').map(|it| it.trim_matches('-'));
    let is_a_code = |piece: &&str| {
        piece.len() >= MIN_CODE_BYTES
            && piece.bytes().filter(u8::is_ascii_digit).count() >= 4
            && !is_a_date(piece)
            && !pattern!(r"^(19|20)\d\d-\d\d-\d\d").is_match(piece)
    };
    pieces.filter(is_a_code).map(hash_of)
}

/// Whether the word, in lower case, is one of those that hold an English sentence together.
pub(super) fn is_grammar(word: &str) -> bool {
    matches!(
        word,
        "the"
            | "a"
            | "an"
            | "of"
            | "and"
            | "or"
            | "to"
            | "in"
            | "on"
            | "at"
            | "by"
            | "for"
            | "from"
            | "with"
            | "into"
            | "as"
            | "if"
            | "is"
            | "are"
            | "was"
            | "were"
            | "be"
            | "been"
            | "has"
            | "have"
            | "had"
            | "do"
            | "does"
            | "not"
            | "no"
            | "it"
            | "its"
            | "this"
            | "that"
            | "these"
            | "those"
            | "i"
            | "me"
            | "my"
            | "we"
            | "our"
            | "you"
            | "your"
            | "he"
            | "she"
            | "his"
            | "her"
            | "they"
            | "them"
            | "their"
            | "all"
            | "any"
            | "some"
            | "each"
            | "will"
            | "can"
            | "may"
            | "when"
            | "which"
            | "what"
            | "there"
            | "but"
            | "about"
            | "after"
            | "before"
            | "while"
            | "how"
            | "where"
            | "than"
            | "over"
            | "through"
            | "using"
            | "given"
            | "specified"
            | "specific"
            | "please"
    )
}
