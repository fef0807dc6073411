//! Changes a reply to meet a demand.

use serde_json::{Map, Value};
use toolcanary_text::pattern;

use super::demand::{Demand, Field, Wanted};
use super::samples::{PLAUSIBLE, guessed_item, rank, replacement};

/// No real reply is nested deeper.
const MAX_PATH_STEPS: usize = 16;
/// How deep a field is added when the error does not say where it belongs.
const BLIND_DEPTH: usize = 4;

pub(super) fn meet(body: &mut Value, Demand { field, wanted }: &Demand) {
    match field {
        Field::Path(path) if path.len() > MAX_PATH_STEPS => {}
        // The server has put the reply into an object of its own before validating it.
        Field::Path(path)
            if body.is_array()
                && let Some(index @ 1..) = path.iter().position(|step| step.parse::<usize>().is_ok()) =>
        {
            if !set_path(body, "", &path[index..], wanted) {
                in_objects(body, 2, &mut |object| set_path(object, "", path, wanted));
            }
        }
        Field::Path(path) => {
            // If the root is as asked, then it was some part of the reply that was validated.
            if !set_path(body, "", path, wanted) && !path.is_empty() {
                in_objects(body, 2, &mut |object| set_path(object, "", path, wanted));
            }
        }
        Field::Everywhere(name) => {
            let path = std::slice::from_ref(name);
            in_objects(body, BLIND_DEPTH, &mut |object| set_path(object, "", path, wanted));
        }
        Field::Named { name, otherwise } => {
            let is_met = set_named(body, name, wanted) || set_path(body, "", otherwise, wanted);
            if !is_met && *wanted == Wanted::List {
                set(body, "", wanted);
            }
        }
        Field::Unnamed { names, member } => {
            let mut add = |object: &mut Value| {
                let missing: Vec<_> = names.iter().filter(|name| object.get(name).is_none()).collect();
                for name in missing {
                    object[name] = if *wanted == Wanted::Object { guessed_item() } else { Value::Null };
                    match member {
                        Some(member) => {
                            set_path(&mut object[name], name, std::slice::from_ref(member), &Wanted::Present)
                        }
                        None => set(&mut object[name], name, wanted),
                    };
                }
                false
            };
            // The root's own fields are tried before those of the records in it.
            let is_root_done = names.iter().all(|name| body.get(name).is_some());
            if is_root_done {
                for key in ["data", "items", "results", "result"] {
                    if let Some(record) = body.get_mut(key) {
                        in_objects(record, 0, &mut add);
                    }
                }
            }
            in_objects(body, 0, &mut add);
        }
        Field::Latest if matches!(wanted, Wanted::Text | Wanted::Number) && set_last_guess(body, wanted) => {}
        Field::Latest => set_latest(body, wanted),
        Field::Before(end) => {
            let sent = body.to_string();
            let keys = pattern!(r#""([^"\\]+)":"#).captures_iter(&sent[..sent.floor_char_boundary(*end)]);
            match keys.last() {
                Some(key) => set_named(body, &key[1], wanted),
                None => set(body, "", wanted),
            };
        }
    }
}

/// Returns whether it changed.
fn set(value: &mut Value, name: &str, wanted: &Wanted) -> bool {
    match replacement(name, value, wanted) {
        Some(new) if rank(name, &new) > rank(name, value) => {
            *value = new;
            true
        }
        _ => false,
    }
}

fn set_path(value: &mut Value, name: &str, path: &[String], wanted: &Wanted) -> bool {
    let Some((step, rest)) = path.split_first() else { return set(value, name, wanted) };
    let is_index = step.parse::<usize>().is_ok();
    let was_made =
        value.is_null() && set(value, name, if is_index { &Wanted::List } else { &Wanted::Object });
    let is_changed = match value {
        Value::Array(items) if is_index => {
            items.iter_mut().fold(false, |changed, item| set_path(item, name, rest, wanted) | changed)
        }
        Value::Object(fields) if *wanted == Wanted::Absent && rest.is_empty() => remove(fields, step),
        Value::Object(fields) if !is_index && (*wanted != Wanted::Absent || fields.contains_key(step)) => {
            set_path(fields.entry(step).or_insert(Value::Null), step, rest, wanted)
        }
        _ => false,
    };
    was_made || is_changed
}

/// Only what no error has asked for is taken away.
fn remove(fields: &mut Map<String, Value>, name: &str) -> bool {
    fields.get(name) == PLAUSIBLE.get(name) && fields.shift_remove(name).is_some()
}

fn set_named(body: &mut Value, name: &str, wanted: &Wanted) -> bool {
    in_objects(body, MAX_PATH_STEPS, &mut |object| {
        object.get_mut(name).is_some_and(|field| set(field, name, wanted))
    })
}

/// Makes a plain value of the last field, at any depth, that was guessed to be a record and has been asked for nothing.
fn set_last_guess(body: &mut Value, wanted: &Wanted) -> bool {
    let mut names = Vec::new();
    in_objects(body, MAX_PATH_STEPS, &mut |object| {
        let fields = object.as_object().into_iter().flatten();
        names.extend(fields.filter(|(_, value)| **value == guessed_item()).map(|(name, _)| name.clone()));
        false
    });
    names.iter().rev().any(|name| set_named(body, name, wanted))
}

/// A text that was indexed becomes an object, and a list if it is indexed in vain again.
fn set_latest(body: &mut Value, wanted: &Wanted) {
    let fields = body.get(0).unwrap_or(body).as_object().into_iter().flatten();
    let learnt = fields.filter(|(name, _)| PLAUSIBLE.get(name).is_none());
    let learnt: Vec<_> = learnt.map(|(name, value)| (name.clone(), value.clone())).collect();
    let is_changed = learnt.iter().rev().any(|(name, value)| match (wanted, value) {
        (Wanted::Object, Value::Object(_)) => set_named(body, name, &Wanted::List),
        (Wanted::Object, Value::Array(_)) => in_objects(body, BLIND_DEPTH, &mut |object| {
            object.get_mut(name).is_some_and(|list| set_path(list, name, &["0".to_owned()], wanted))
        }),
        _ => set_named(body, name, wanted),
    });
    if !is_changed && matches!(wanted, Wanted::Object | Wanted::List) {
        set(body, "", &Wanted::List);
    }
}

/// Visits each object down to `depth`, the innermost first. Returns whether any visit changed something.
fn in_objects(value: &mut Value, depth: usize, visit: &mut dyn FnMut(&mut Value) -> bool) -> bool {
    match value {
        Value::Array(items) => items.iter_mut().fold(false, |any, item| in_objects(item, depth, visit) | any),
        Value::Object(fields) => {
            let mut any = false;
            if depth > 0 {
                for field in fields.values_mut() {
                    any |= in_objects(field, depth - 1, visit);
                }
            }
            visit(value) || any
        }
        _ => false,
    }
}
