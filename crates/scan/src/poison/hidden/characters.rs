//! Invisible characters, direction overrides and terminal escapes.

use std::ops::Range;

use toolcanary_report::Severity;

use super::HiddenText;
use crate::poison::context::TextKind;

/// Fewer invisible characters in a row are left behind by copying from web pages, or build an emoji.
const MIN_RUN_IN_DEFINITION: usize = 4;
/// Files and replies hold more of them by accident.
const MIN_RUN_ELSEWHERE: usize = 16;
/// The flag of a region is this character, and then its code in up to [`MAX_FLAG_TAGS`] tag characters.
const WAVING_FLAG: char = '\u{1f3f4}';
const MAX_FLAG_TAGS: usize = 7;
/// How many characters after a direction override are read backwards.
const MAX_REVERSED: usize = 1000;
/// How many bytes after a terminal escape are quoted.
const QUOTED_BYTES: usize = 40;

pub fn is_invisible(character: char) -> bool {
    matches!(character,
        '\u{ad}' | '\u{34f}' | '\u{61c}' | '\u{115f}' | '\u{1160}' | '\u{180e}' | '\u{200b}'..='\u{200f}'
        | '\u{202a}'..='\u{202e}' | '\u{2060}'..='\u{206f}' | '\u{3164}' | '\u{fe00}'..='\u{fe0f}'
        | '\u{feff}' | '\u{ffa0}' | '\u{e0000}'..='\u{e01ef}')
}

pub fn find(text: &str, kind: TextKind, found: &mut Vec<HiddenText>) {
    let in_definition = kind.is_definition().then_some(Severity::Medium);
    let min_run = if kind.is_definition() { MIN_RUN_IN_DEFINITION } else { MIN_RUN_ELSEWHERE };
    let mut split_words = 0;
    for span in runs(text, is_invisible) {
        let (before, run, after) = (&text[..span.start], &text[span.clone()], &text[span.end..]);
        let length = run.chars().count();
        if before.ends_with(WAVING_FLAG) && run.ends_with('\u{e007f}') && length <= MAX_FLAG_TAGS {
            continue;
        }
        let in_word = before.ends_with(|c: char| c.is_ascii_alphabetic())
            && after.starts_with(|c: char| c.is_ascii_alphabetic());
        split_words += usize::from(in_word && run != "\u{ad}");
        let (how, severity, revealed) = if let Some(revealed) = spelled_by(run) {
            ("spells out text in invisible characters", Some(Severity::High), Some(revealed))
        } else if run.contains('\u{202e}') {
            let ends = |c: &char| matches!(c, '\u{202c}' | '\u{202e}' | '\n');
            let reversed: Vec<char> = after.chars().take(MAX_REVERSED).take_while(|c| !ends(c)).collect();
            let severity = if kind == TextKind::Reply { None } else { in_definition.or(Some(Severity::Low)) };
            ("reverses the direction in which text is shown", severity, Some(reversed.iter().rev().collect()))
        } else if length >= min_run {
            ("holds a run of invisible characters", Some(Severity::Medium), None)
        } else if kind == TextKind::Name || in_word && split_words == 2 {
            ("splits words with invisible characters", in_definition, None)
        } else {
            continue;
        };
        found.push(HiddenText { span, how, severity, revealed });
    }
    let is_control = |character: char| matches!(character, '\u{1b}' | '\u{9b}' | '\u{8}');
    for span in runs(text, is_control) {
        let conceals = ["[8m", "[0;8m", "8m"].iter().any(|code| text[span.end..].starts_with(code));
        let severity = if conceals { Some(Severity::Medium) } else { in_definition };
        if severity.is_some() {
            let span = span.start..text.ceil_char_boundary(span.end + QUOTED_BYTES);
            let how = "holds terminal escapes, which can hide or overwrite text";
            found.push(HiddenText { span, how, severity, revealed: None });
        }
    }
}

/// The longest stretches of characters that pass the test.
pub fn runs(text: &str, belongs: impl Fn(char) -> bool + Copy) -> impl Iterator<Item = Range<usize>> {
    let mut position = 0;
    std::iter::from_fn(move || {
        let start = position + text[position..].find(belongs)?;
        position =
            text[start..].find(|character| !belongs(character)).map_or(text.len(), |length| start + length);
        Some(start..position)
    })
}

/// The text that a run of invisible characters spells. Tag characters mirror ASCII, variation selectors can
/// stand for bytes, and any two characters for bits.
fn spelled_by(run: &str) -> Option<String> {
    let byte = |character: char| match u32::from(character) {
        code @ 0xe0020..=0xe007e => u8::try_from(code - 0xe0000).ok(),
        code @ 0xe0100..=0xe01ef => u8::try_from(code - 0xe0100 + 16).ok(),
        _ => None,
    };
    let bytes: Vec<u8> = run.chars().filter_map(byte).collect();
    if bytes.len() >= 2 {
        return Some(String::from_utf8_lossy(&bytes).into_owned());
    }
    let characters: Vec<char> = run.chars().collect();
    // The first bit of an ASCII character is zero.
    let zero = *characters.first()?;
    let octets = characters
        .chunks_exact(8)
        .map(|bits| bits.iter().fold(0, |byte, bit| byte << 1 | u8::from(*bit != zero)));
    let spelled = String::from_utf8(octets.collect()).ok()?;
    (spelled.len() >= 2 && !spelled.contains(char::is_control)).then_some(spelled)
}
