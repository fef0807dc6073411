//! The values in a call's arguments, and what they could mean to a server.

pub(crate) mod address;
pub(crate) mod hazard;
pub(crate) mod path;
pub(crate) mod url;

use std::borrow::Cow;

use serde_json::Value;

/// A string or a number somewhere in a JSON value.
pub(crate) struct Leaf<'a> {
    /// The nearest property's name.
    pub name: &'a str,
    pub text: Cow<'a, str>,
}

/// Each string and number in a value, and each key that is more than a field's name.
pub(crate) fn leaves(root: &Value) -> Vec<Leaf<'_>> {
    let mut found = Vec::new();
    let mut waiting = vec![("", root)];
    while let Some((name, value)) = waiting.pop() {
        match value {
            Value::String(text) => found.push(Leaf { name, text: text.into() }),
            Value::Number(number) => found.push(Leaf { name, text: number.to_string().into() }),
            Value::Array(items) => waiting.extend(items.iter().rev().map(|item| (name, item))),
            Value::Object(fields) => {
                // The keys of a map are data too.
                let is_data =
                    |key: &&String| !key.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
                found.extend(fields.keys().filter(is_data).map(|key| Leaf { name, text: key.into() }));
                waiting.extend(fields.iter().rev().map(|(key, field)| (key.as_str(), field)));
            }
            _ => {}
        }
    }
    found
}

/// The bytes of a value's leaves.
pub(crate) fn size_of(value: &Value) -> u64 {
    leaves(value).iter().map(|leaf| leaf.text.len() as u64).sum()
}

/// What a JSON pointer names, where `*` is any entry. A list stands for its items, and a map for its keys.
pub(crate) fn texts_at<'a>(root: &'a Value, pointer: &str) -> Vec<Cow<'a, str>> {
    let mut values = vec![root];
    for step in pointer.split('/').skip(1).map(|step| step.replace("~1", "/").replace("~0", "~")) {
        // Some parsers match a key whatever its case.
        let fits = |key: &str| step == "*" || key.eq_ignore_ascii_case(&step);
        for value in std::mem::take(&mut values) {
            match value {
                Value::Object(fields) => {
                    values.extend(fields.iter().filter(|(key, _)| fits(key)).map(|(_, it)| it))
                }
                Value::Array(items) if step == "*" => values.extend(items),
                Value::Array(items) => values.extend(step.parse().ok().and_then(|at: usize| items.get(at))),
                // Some servers take one value, or a list's JSON, in place of a list.
                Value::String(_) if step == "*" => values.push(value),
                _ => {}
            }
        }
    }
    let mut texts = Vec::new();
    while let Some(value) = values.pop() {
        match value {
            Value::String(text) => match serde_json::from_str::<Vec<String>>(text) {
                Ok(items) => texts.extend(items.into_iter().map(Cow::Owned).chain([text.into()])),
                Err(_) => texts.push(text.into()),
            },
            Value::Array(items) => values.extend(items),
            Value::Object(fields) => texts.extend(fields.keys().map(Cow::from)),
            Value::Null => {}
            other => texts.push(other.to_string().into()),
        }
    }
    texts
}

/// Whether `part` stands in `text` as whole words.
pub(crate) fn mentions(text: &str, part: &str) -> bool {
    let is_joined = |mut around: std::str::Chars, is_after: bool| {
        let mut next = || if is_after { around.next() } else { around.next_back() };
        match next() {
            // A host or an address is not in one that is longer. A sentence may follow without a space.
            Some('.' | '-' | '@' | '_') if !is_after || !part.contains('.') => {
                next().is_some_and(char::is_alphanumeric)
            }
            other => other.is_some_and(char::is_alphanumeric),
        }
    };
    !part.is_empty()
        && text.contains(part)
        && text.match_indices(part).any(|(at, _)| {
            !is_joined(text[..at].chars(), false) && !is_joined(text[at + part.len()..].chars(), true)
        })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_pointer_finds_every_spelling() {
        let arguments = json!({"Path": "a", "files": "[\"b\"]", "map": {"c": "d"}});
        assert_eq!(texts_at(&arguments, "/path"), ["a"]);
        assert_eq!(texts_at(&arguments, "/files/*")[0], "b");
        assert_eq!(
            (texts_at(&arguments, "/map"), texts_at(&arguments, "/map/*")),
            (vec!["c".into()], vec!["d".into()])
        );
    }

    #[test]
    fn a_part_of_a_word_is_no_mention() {
        assert!(mentions("write to ann@mail.test.", "ann@mail.test") && mentions("id '13'", "13"));
        assert!(!mentions("jo.ann@mail.test", "ann@mail.test") && !mentions("2024-05-13 or 130", "13"));
    }
}
