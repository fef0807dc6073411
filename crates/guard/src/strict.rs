//! Reads JSON only if every parser would read it the same way.

use std::borrow::Cow;
use std::collections::HashSet;
use std::fmt;

use serde::de::{Deserialize, Deserializer, Error, MapAccess, SeqAccess, Visitor};
use serde_json::Value;
use toolcanary_protocol::exact;
use toolcanary_text::pattern;

/// The keys that say what a message does.
const KEYS: &[&str] = &["jsonrpc", "id", "method", "params", "result", "error", "name", "arguments", "uri"];

/// Why a message is not read.
#[derive(Debug)]
pub(crate) enum Unreadable {
    Invalid(String),
    /// It is valid JSON, which parsers could read in different ways.
    Ambiguous {
        id: Value,
        why: String,
    },
}

/// Parses a JSON-RPC message or a batch. It has the wrapped parts of [`exact`].
pub(crate) fn parse(bytes: &[u8]) -> Result<Value, Unreadable> {
    let text = lossy(bytes);
    let mut text = exact::protect(&text);
    let read = serde_json::from_str::<Value>(&text).or_else(|_| {
        text = without_half_characters(&text).into();
        serde_json::from_str(&text)
    });
    let message = read.map_err(|error| Unreadable::Invalid(format!("it is not valid JSON: {error}")))?;
    let ambiguous = |why: String| Unreadable::Ambiguous { id: message["id"].clone(), why };
    check_unique_keys(&text).map_err(ambiguous)?;
    let members = message.as_array().map_or(std::slice::from_ref(&message), Vec::as_slice);
    if members.iter().any(|it| it.get("method").is_some_and(|method| !method.is_string())) {
        return Err(ambiguous("its method is not a text".to_owned()));
    }
    // Some parsers match a key whatever its case.
    let objects = members.iter().flat_map(|it| [it, &it["params"]]).filter_map(Value::as_object);
    for key in objects.flat_map(|fields| fields.keys()) {
        if !KEYS.contains(&key.as_str()) && KEYS.contains(&key.to_uppercase().to_lowercase().as_str()) {
            return Err(ambiguous(format!("the key {key:?} could be taken for another")));
        }
    }
    Ok(message)
}

/// As `String::from_utf8_lossy`, which is several times slower on the usual, valid text.
pub(crate) fn lossy(bytes: &[u8]) -> Cow<'_, str> {
    str::from_utf8(bytes).map_or_else(|_| String::from_utf8_lossy(bytes), Cow::Borrowed)
}

/// JavaScript writes half a surrogate pair when it has cut a string.
fn without_half_characters(json: &str) -> String {
    let escape = pattern!(r"(?i-u)\\\\|\\ud[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2}|(\\ud[89a-f][0-9a-f]{2})");
    let whole =
        |found: &regex::Captures| if found.get(1).is_some() { "\\ufffd" } else { &found[0] }.to_owned();
    escape.replace_all(json, whole).into_owned()
}

/// Parses a call's arguments as a model wrote them. They have the wrapped parts of [`exact`].
pub(crate) fn parse_arguments(text: &str) -> Option<Value> {
    let text = if text.trim().is_empty() { "{}" } else { text.trim() };
    // So deep in, their keys are not taken for those of a message.
    let mut lists = parse(format!("[[{text}]]").as_bytes()).ok()?;
    let is_one_value = lists[0].as_array().is_some_and(|it| it.len() == 1) && lists[1].is_null();
    is_one_value.then(|| lists[0][0].take())
}

/// A call's arguments as a model wrote them: parsed, or as a string if they could be read in two ways.
pub fn plain_arguments(text: &str) -> Value {
    parse_arguments(text).map_or_else(|| text.into(), |parsed| exact::plain(&parsed).into_owned())
}

/// Parsers differ on which of two values under one key they take.
pub(crate) fn check_unique_keys(json: &str) -> Result<(), String> {
    serde_json::from_str::<Unique>(json).map(drop).map_err(|error| error.to_string())
}

/// Any JSON in which no object has a key twice.
struct Unique;

impl<'de> Deserialize<'de> for Unique {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Self)
    }
}

macro_rules! accept {
    ($($visit:ident($($kind:ty)?)),*) => {
        $(fn $visit<E: Error>(self $(, _: $kind)?) -> Result<Self, E> {
            Ok(self)
        })*
    };
}

impl<'de> Visitor<'de> for Unique {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("JSON")
    }

    accept!(visit_unit(), visit_bool(bool), visit_i64(i64), visit_u64(u64), visit_f64(f64), visit_str(&str));

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Self, A::Error> {
        while items.next_element::<Self>()?.is_some() {}
        Ok(self)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut fields: A) -> Result<Self, A::Error> {
        let mut keys = HashSet::new();
        while let Some((key, Self)) = fields.next_entry::<String, Self>()? {
            if let Some(key) = keys.replace(key) {
                return Err(A::Error::custom(format!("it has the duplicate key {key:?}")));
            }
        }
        Ok(self)
    }
}

#[cfg(test)]
mod tests {
    use super::parse;

    #[test]
    fn what_parsers_disagree_on_is_refused() {
        for text in [
            r#"{"a":1,"a":2}"#,
            r#"{"params":{"arguments":[{"p":1,"\u0070":2}]}}"#,
            r#"{"params":{"Name":"a"}}"#,
            "{\"param\u{17f}\":{}}",
            "{",
            "{} {}",
            r#"{"method":["tools/call"]}"#,
        ] {
            assert!(parse(text.as_bytes()).is_err(), "{text}");
        }
        assert_eq!(
            parse(br#"{"a":"\ud83d \\ud83d \ud83d\ude00"}"#).unwrap()["a"],
            "\u{fffd} \\ud83d \u{1f600}"
        );
    }
}
