//! Reads a client's message only if every parser would read it the same way.

use std::collections::HashSet;
use std::fmt;

use serde::de::{Deserialize, Deserializer, Error, MapAccess, SeqAccess, Visitor};
use serde_json::Value;
use toolcanary_protocol::exact;
use toolcanary_text::pattern;

use super::INVALID_REQUEST;

const PARSE_ERROR: i64 = -32700;
const KEYS: &[&str] = &["jsonrpc", "id", "method", "params", "result", "error", "name", "arguments", "uri"];

/// The message has the wrapped parts of [`exact`]. An error is the message's id, a code, and what is wrong.
pub(crate) fn parse(bytes: &[u8]) -> Result<Value, (Value, i64, String)> {
    let text = String::from_utf8_lossy(bytes);
    let text = exact::protect(&text);
    // JavaScript writes half a character like this when it has cut a string.
    let mended = || {
        let whole = |found: &regex::Captures| {
            if found.get(1).is_some() { "\\ufffd".to_owned() } else { found[0].to_owned() }
        };
        pattern!(r"(?i-u)\\\\|\\ud[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2}|(\\ud[89a-f][0-9a-f]{2})")
            .replace_all(&text, whole)
    };
    let read = serde_json::from_str::<Value>(&text)
        .map(|it| (it, text.clone()))
        .or_else(|_| serde_json::from_str(&mended()).map(|it| (it, mended())));
    let (message, text) =
        read.map_err(|error| (Value::Null, PARSE_ERROR, format!("it is not valid JSON: {error}")))?;
    let invalid = |why: String| (message["id"].clone(), INVALID_REQUEST, why);
    check_unique_keys(&text).map_err(invalid)?;
    // Some parsers match a key whatever its case.
    let members = message.as_array().map_or(std::slice::from_ref(&message), Vec::as_slice);
    let keys = members
        .iter()
        .flat_map(|it| [it, &it["params"]])
        .filter_map(Value::as_object)
        .flat_map(|fields| fields.keys());
    let alike = { keys }
        .find(|key| {
            !KEYS.contains(&key.as_str()) && KEYS.contains(&key.to_uppercase().to_lowercase().as_str())
        })
        .cloned();
    let is_odd = |it: &Value| it.get("method").is_some_and(|method| !method.is_string());
    if members.iter().any(is_odd) {
        return Err(invalid("its method is not a text".to_owned()));
    }
    match alike {
        Some(key) => Err(invalid(format!("the key {key:?} could be taken for another"))),
        None => Ok(message),
    }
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
