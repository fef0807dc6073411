//! JSON that can be parsed, edited and written again without a change to what was not edited.
//!
//! A [`Value`] rounds numbers to 64 bits, and the parser stops at deep nesting. [`protect`] wraps such parts
//! in marked strings, which an edit carries along like any other value. [`to_text`] unwraps them, and
//! [`plain`] gives the ordinary value, for code that reads it.

use std::borrow::Cow;
use std::hash::{BuildHasher, RandomState};
use std::sync::LazyLock;

use serde_json::{Number, Value};

use super::json::{finite, mend_string, tokens};
use crate::limits::MAX_MESSAGE_DEPTH;

/// The random text that starts a wrapped part. It is never sent, so no peer can write one.
static MARK: LazyLock<String> =
    LazyLock::new(|| format!("\u{e000}{:x}\u{e000}", RandomState::new().hash_one(0)));

/// Parses JSON as servers write it, with wrapped parts.
pub fn parse(text: &str) -> Option<Value> {
    serde_json::from_str(&protect(text)).or_else(|_| serde_json::from_str(&mend(text))).ok()
}

/// Wraps each number that a [`Value`] would write differently. Nothing else changes.
pub fn protect(text: &str) -> Cow<'_, str> {
    if !tokens(text).any(is_inexact) {
        return text.into();
    }
    let protected = |token| if is_inexact(token) { wrap(token).into() } else { Cow::from(token) };
    Cow::Owned(tokens(text).map(protected).collect())
}

/// As [`protect`], and also wraps what is nested too deep, and mends bad escapes and numbers that are not
/// finite.
pub fn mend(text: &str) -> String {
    let mut mended = String::with_capacity(text.len());
    let mut deep = String::new();
    let mut depth = 0_usize;
    for token in tokens(text) {
        depth += usize::from(matches!(token, "{" | "["));
        let is_deep = depth > MAX_MESSAGE_DEPTH;
        let output = if is_deep { &mut deep } else { &mut mended };
        match token {
            _ if token.starts_with('"') => mend_string(token, output),
            "\n" | "\r" => output.push(' '),
            _ if is_inexact(token) && is_deep => output.push_str(token),
            _ if is_inexact(token) => output.push_str(&wrap(token)),
            _ => output.push_str(finite(token)),
        }
        depth = depth.saturating_sub(usize::from(matches!(token, "}" | "]")));
        if is_deep && depth == MAX_MESSAGE_DEPTH {
            mended.push_str(&wrap(&std::mem::take(&mut deep)));
        }
    }
    mended
}

/// The value as compact JSON, with each wrapped part as it came.
pub fn to_text(value: &Value) -> String {
    restore(value.to_string())
}

/// Unwraps the parts in a text that holds serialized values.
pub fn restore(text: String) -> String {
    if !text.contains(MARK.as_str()) {
        return text;
    }
    let restored = tokens(&text).map(|token| {
        let string = serde_json::from_str::<Value>(token).unwrap_or_default();
        match wrapped(&string) {
            Some(json) if is_json(json) => Cow::from(json.to_owned()),
            // An edit, such as a redaction, has made it an ordinary string.
            _ => token.replace(MARK.as_str(), "").into(),
        }
    });
    restored.collect()
}

/// The JSON text of a wrapped part.
pub fn wrapped(value: &Value) -> Option<&str> {
    value.as_str()?.strip_prefix(MARK.as_str())
}

/// The value with each number rounded. A part that is nested too deep becomes the list of its strings.
pub fn plain(value: &Value) -> Cow<'_, Value> {
    if has_wrapped_part(value) { Cow::Owned(unwrapped(value)) } else { Cow::Borrowed(value) }
}

fn has_wrapped_part(value: &Value) -> bool {
    match value {
        Value::Array(items) => items.iter().any(has_wrapped_part),
        Value::Object(fields) => fields.values().any(has_wrapped_part),
        other => wrapped(other).is_some(),
    }
}

fn unwrapped(value: &Value) -> Value {
    match (value, wrapped(value)) {
        (_, Some(json)) if json.starts_with(['{', '[']) => {
            tokens(json).filter_map(|token| serde_json::from_str::<String>(token).ok()).collect()
        }
        (_, Some(number)) => serde_json::from_str(finite(number)).unwrap_or_default(),
        (Value::Array(items), _) => items.iter().map(unwrapped).collect(),
        (Value::Object(fields), _) => {
            fields.iter().map(|(key, field)| (key.clone(), unwrapped(field))).collect()
        }
        _ => value.clone(),
    }
}

fn wrap(json: &str) -> String {
    Value::from(format!("{}{json}", *MARK)).to_string()
}

fn is_inexact(token: &str) -> bool {
    token.starts_with(|first: char| first == '-' || first.is_ascii_digit())
        && token.parse::<Number>().map_or_else(|_| is_json(token), |number| number.to_string() != token)
}

/// Skipping a value has no limit on its depth or on the size of its numbers.
fn is_json(text: &str) -> bool {
    serde_json::from_str::<serde::de::IgnoredAny>(text).is_ok()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn numbers_and_deep_parts_come_back_as_they_were() {
        let deep = format!("{}\"a\\\"b\",1.50{}", "[".repeat(300), "]".repeat(300));
        for text in ["[123456789012345678901234567890,1.10,-0,1E2,1e400,1e-400,7,0.5,\"1.10\"]", &deep] {
            assert_eq!(to_text(&parse(text).unwrap()), text);
        }
        assert!(plain(&parse(&deep).unwrap()).to_string().contains("a\\\"b"));
    }

    #[test]
    fn a_plain_value_is_what_an_ordinary_parser_gives() {
        assert_eq!(
            *plain(&parse(r#"{"a":[1.10,1e2,1e400]}"#).unwrap()),
            json!({"a": [1.1, 100.0, f64::MAX]})
        );
        assert_eq!(parse("[01]"), None);
    }
}
