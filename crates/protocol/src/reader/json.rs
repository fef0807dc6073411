//! JSON as servers write it, which is not always what a strict parser takes. Everything here is linear.

use serde_json::Value;

use crate::limits::MAX_MESSAGE_DEPTH;

/// Parses JSON as servers write it: with bad escapes, numbers that are not finite, or deep nesting.
pub fn parse(text: &str) -> Option<Value> {
    serde_json::from_str(text).or_else(|_| serde_json::from_str(&mend(text))).ok()
}

/// Whether `text` holds more than about `limit` values and keys.
pub(super) fn has_more_values_than(text: &str, limit: usize) -> bool {
    text.len() > limit && tokens(text).filter(|token| matches!(*token, "," | ":" | "[" | "{")).count() > limit
}

/// Where the array or object that `text` starts with ends.
pub(super) fn end_of_first_container(text: &str) -> Option<usize> {
    let mut depth = 0_usize;
    let mut end = 0;
    for token in tokens(text) {
        end += token.len();
        match token {
            "{" | "[" => depth += 1,
            _ if depth == 0 => return None,
            "}" | "]" if depth == 1 => return Some(end),
            "}" | "]" => depth -= 1,
            _ => {}
        }
    }
    None
}

/// Where the array or object that `text` ends with starts. Reading backwards means that quotes and
/// brackets in the text before it do not matter.
pub(super) fn start_of_last_container(text: &str) -> Option<usize> {
    let bytes = text.as_bytes();
    let mut depth = 0_usize;
    let mut in_string = false;
    for (at, byte) in bytes.iter().enumerate().rev() {
        match byte {
            b'}' | b']' if !in_string => depth += 1,
            _ if depth == 0 => return None,
            b'"' if !is_escaped(bytes, at) => in_string = !in_string,
            _ if in_string => {}
            b'{' | b'[' if depth == 1 => return Some(at),
            b'{' | b'[' => depth -= 1,
            _ => {}
        }
    }
    None
}

fn is_escaped(bytes: &[u8], at: usize) -> bool {
    bytes[..at].iter().rev().take_while(|byte| **byte == b'\\').count() % 2 == 1
}

/// Splits `text`, losing nothing, into strings, single separators and the words between them.
pub(super) fn tokens(mut text: &str) -> impl Iterator<Item = &str> {
    let is_separator = |byte: &u8| matches!(byte, b'{' | b'}' | b'[' | b']' | b',' | b':' | b'"' | ..=b' ');
    std::iter::from_fn(move || {
        let bytes = text.as_bytes();
        let length = match bytes.first()? {
            b'"' => memchr::memchr_iter(b'"', bytes)
                .skip(1)
                .find(|at| !is_escaped(bytes, *at))
                .map_or(bytes.len(), |at| at + 1),
            byte if is_separator(byte) => 1,
            _ => bytes.iter().position(is_separator).unwrap_or(bytes.len()),
        };
        let (token, rest) = text.split_at(length);
        text = rest;
        Some(token)
    })
}

/// Rewrites what the parser refuses: bad escapes, numbers that are not finite, and deep nesting.
fn mend(text: &str) -> String {
    let mut mended = String::with_capacity(text.len());
    let mut depth = 0_usize;
    for token in tokens(text) {
        match token {
            "{" | "[" => {
                depth += 1;
                if depth <= MAX_MESSAGE_DEPTH {
                    mended.push_str(token);
                }
            }
            "}" | "]" => {
                if depth <= MAX_MESSAGE_DEPTH {
                    mended.push_str(token);
                }
                depth = depth.saturating_sub(1);
            }
            _ if depth >= MAX_MESSAGE_DEPTH => {}
            _ if token.starts_with('"') => mend_string(token, &mut mended),
            _ => mended.push_str(finite(token)),
        }
    }
    mended
}

/// An infinity stays a number, so that a schema's `"maximum": Infinity` stays valid.
pub(super) fn finite(word: &str) -> &str {
    match word.parse::<f64>() {
        Ok(number) if number.is_nan() => "null",
        Ok(f64::INFINITY) => "1.7976931348623157e308",
        Ok(f64::NEG_INFINITY) => "-1.7976931348623157e308",
        _ => word,
    }
}

pub(super) fn mend_string(mut rest: &str, mended: &mut String) {
    while let Some(at) = rest.bytes().position(|byte| byte == b'\\' || byte < b' ') {
        mended.push_str(&rest[..at]);
        rest = &rest[at..];
        let (length, replacement) = match (rest.as_bytes(), code_unit(rest)) {
            (_, Some(0xD800..=0xDBFF)) if matches!(code_unit(&rest[6..]), Some(0xDC00..=0xDFFF)) => {
                (12, None)
            }
            (_, Some(0xD800..=0xDFFF)) => (6, Some("\u{fffd}".to_owned())),
            (_, Some(_)) => (6, None),
            ([b'\\', b'"' | b'\\' | b'/' | b'b' | b'f' | b'n' | b'r' | b't', ..], _) => (2, None),
            (bytes, _) => (1, Some(format!("\\u{:04x}", bytes[0]))),
        };
        mended.push_str(replacement.as_deref().unwrap_or(&rest[..length]));
        rest = &rest[length..];
    }
    mended.push_str(rest);
}

/// The value of the `\uXXXX` escape that `text` starts with.
fn code_unit(text: &str) -> Option<u32> {
    let digits = text.strip_prefix("\\u")?.get(..4)?;
    digits.chars().try_fold(0, |unit, digit| Some(unit * 16 + digit.to_digit(16)?))
}
