//! Gives an answer what the server was seen to look for in it.
//!
//! A field whose name says nothing of its kind is added as a record. What the server then asks of that record, a
//! method of lists or of texts, shows what it should have been.

use serde_json::{Value, json};
use toolcanary_text::{name_words, pattern};

use super::demand::Wanted;
use super::runtimes::{is_about_looping_over_keys, owner_of};
use super::samples::{guess, guessed_item, replacement, value_for};
use crate::input::json::children_mut;
use crate::observation::Miss;

/// What the instrumentation calls it when JavaScript uses a part as a text or a number, and when Python loops over it or its values.
const AS_A_VALUE: &str = "valueOf";
const LOOP: &str = "__iter__";
const LOOP_OVER_VALUES: &str = "__values__";
/// No reply is expected to have a longer list.
const MAX_ITEMS: usize = 8;

/// Returns whether that changed the answer.
pub(super) fn meet(body: &mut Value, Miss { pointer, name, .. }: &Miss, error: &str) -> bool {
    let Some(part) = body.pointer_mut(pointer) else { return false };
    let own_name = pointer.rsplit('/').find(|step| step.parse::<usize>().is_err()).unwrap_or_default();
    let new = match (&*part, name.as_str()) {
        (_, AS_A_VALUE) => Some(guess(own_name.trim_end_matches('s')))
            .filter(|_| *part == guessed_item() || *part == json!([guessed_item()])),
        (_, LOOP) => replacement(own_name, part, &Wanted::List).filter(|_| is_about_looping_over_keys(error)),
        // It is a map from ids to records.
        (_, LOOP_OVER_VALUES) => Some(json!({"1": part})).filter(|_| *part == guessed_item()),
        // To have one is seldom a way to succeed.
        _ if name_words(name).iter().any(|word| word == "error") => None,
        (Value::Array(items), _) => match (name.parse::<usize>(), owner_of(name)) {
            (Ok(index), _) => {
                items.first().filter(|_| index < MAX_ITEMS).map(|it| vec![it.clone(); index + 1].into())
            }
            (_, Some(kind)) => replacement(own_name, part, &kind),
            _ => Some(items.first().filter(|it| it.is_object()).cloned().unwrap_or_else(guessed_item)),
        },
        (Value::Object(fields), _) => match owner_of(name) {
            Some(kind) => replacement(own_name, part, &kind),
            None if fields.contains_key(name) => None,
            None => {
                let record = part.clone();
                add_to_equals(body, &record, name);
                return true;
            }
        },
        _ => None,
    };
    new.map(|new| *part = new).is_some()
}

/// Equal records are of one kind. A client library may have read the field under its name in snake case.
fn add_to_equals(value: &mut Value, record: &Value, name: &str) {
    if value == record {
        let in_snake_case = pattern!(r"([a-z0-9])([A-Z])").replace_all(name, "${1}_$2").to_lowercase();
        value[name] = value_for(name);
        if value.get(&in_snake_case).is_none() {
            value[in_snake_case] = value_for(name);
        }
    } else {
        for child in children_mut(value) {
            add_to_equals(child, record, name);
        }
    }
}
