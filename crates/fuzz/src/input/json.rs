//! Reads and changes the texts in a call's arguments.

use serde_json::Value;

/// The items of a list, or the values of an object.
pub(crate) fn children_mut(value: &mut Value) -> Vec<&mut Value> {
    match value {
        Value::Array(items) => items.iter_mut().collect(),
        Value::Object(fields) => fields.values_mut().collect(),
        _ => Vec::new(),
    }
}

/// Replaces each string and each key that is exactly `old`.
pub(crate) fn replace_text(value: &mut Value, old: &str, new: &str) {
    for child in children_mut(value) {
        replace_text(child, old, new);
    }
    match value {
        Value::String(text) if text == old => new.clone_into(text),
        Value::Object(fields) if fields.contains_key(old) => {
            let rename = |(key, field)| (if key == old { new.to_owned() } else { key }, field);
            *fields = std::mem::take(fields).into_iter().map(rename).collect();
        }
        _ => {}
    }
}

/// Every string in a value, keys aside.
pub(crate) fn strings(value: &Value) -> Vec<&str> {
    match value {
        Value::String(text) => vec![text],
        Value::Array(items) => items.iter().flat_map(strings).collect(),
        Value::Object(fields) => fields.values().flat_map(strings).collect(),
        _ => Vec::new(),
    }
}

/// `value` as the type of `model`; a null model takes any.
pub(crate) fn converted_like(value: Value, model: &Value) -> Option<Value> {
    match (value, model) {
        (Value::Number(number), Value::String(_)) => Some(number.to_string().into()),
        (Value::String(text), Value::Number(_)) => text.parse().ok().map(Value::Number),
        (value, _) => Some(value),
    }
}
