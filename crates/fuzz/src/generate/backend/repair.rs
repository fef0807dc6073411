//! Changes a reply to meet a demand.

use serde_json::{Map, Value};
use toolcanary_text::pattern;

use super::demand::{Demand, Kind, Place};
use super::samples::{PLAUSIBLE, guessed_item, rank, replacement};

pub(super) const MOST_DEMANDS: usize = 400;
const LONGEST_PATH: usize = 16;
/// How deep a field is added when the error does not say where it belongs.
const BLIND_DEPTH: usize = 4;

pub(super) fn meet(body: &mut Value, Demand { place, kind }: &Demand) {
    match place {
        Place::Path(path) if path.len() > LONGEST_PATH => {}
        Place::Path(path) => {
            // If the root is as asked, then it was some part of the reply that was validated.
            if !set_path(body, "", path, kind) && !path.is_empty() {
                in_objects(body, 2, &mut |object| set_path(object, "", path, kind));
            }
        }
        Place::Everywhere(name) => {
            in_objects(body, BLIND_DEPTH, &mut |object| {
                set_path(object, "", std::slice::from_ref(name), kind)
            });
        }
        Place::Named { name, otherwise } => {
            if !set_named(body, name, kind) && !set_path(body, "", otherwise, kind) && *kind == Kind::List {
                set(body, "", kind);
            }
        }
        Place::Unnamed { names, member } => {
            let mut add = |object: &mut Value| {
                let missing: Vec<_> = names.iter().filter(|name| object.get(name).is_none()).collect();
                for name in missing {
                    object[name] = if *kind == Kind::Object { guessed_item() } else { Value::Null };
                    match member {
                        Some(member) => {
                            set_path(&mut object[name], name, std::slice::from_ref(member), &Kind::Present)
                        }
                        None => set(&mut object[name], name, kind),
                    };
                }
                false
            };
            // The root's own fields are tried before those of the records in it.
            let is_root_done = names.iter().all(|name| body.get(name).is_some());
            for key in ["data", "items", "results", "result"].iter().filter(|_| is_root_done) {
                body.get_mut(key).map(|record| in_objects(record, 0, &mut add));
            }
            in_objects(body, 0, &mut add);
        }
        Place::Latest => set_latest(body, kind),
        Place::Before(end) => {
            let sent = body.to_string();
            let keys = pattern!(r#""([^"\\]+)":"#).captures_iter(&sent[..sent.floor_char_boundary(*end)]);
            match keys.last() {
                Some(key) => set_named(body, &key[1], kind),
                None => set(body, "", kind),
            };
        }
    }
}

/// Returns whether it changed.
fn set(value: &mut Value, name: &str, kind: &Kind) -> bool {
    let better = replacement(name, value, kind).filter(|new| rank(name, new) > rank(name, value));
    better.map(|new| *value = new).is_some()
}

fn set_path(value: &mut Value, name: &str, path: &[String], kind: &Kind) -> bool {
    let Some((step, rest)) = path.split_first() else { return set(value, name, kind) };
    let is_index = step.parse::<usize>().is_ok();
    let was_made = value.is_null() && set(value, name, if is_index { &Kind::List } else { &Kind::Object });
    let is_changed = match value {
        Value::Array(items) if is_index => {
            items.iter_mut().fold(false, |changed, item| set_path(item, name, rest, kind) | changed)
        }
        Value::Object(fields) if *kind == Kind::Absent && rest.is_empty() => remove(fields, step),
        Value::Object(fields) if !is_index && (*kind != Kind::Absent || fields.contains_key(step)) => {
            set_path(fields.entry(step).or_insert(Value::Null), step, rest, kind)
        }
        _ => false,
    };
    was_made || is_changed
}

/// Only what no error has asked for is taken away.
fn remove(fields: &mut Map<String, Value>, name: &str) -> bool {
    fields.get(name) == PLAUSIBLE.get(name) && fields.shift_remove(name).is_some()
}

fn set_named(body: &mut Value, name: &str, kind: &Kind) -> bool {
    in_objects(body, LONGEST_PATH, &mut |object| {
        object.get_mut(name).is_some_and(|field| set(field, name, kind))
    })
}

/// A text that was indexed becomes an object, and a list if it is indexed in vain again.
fn set_latest(body: &mut Value, kind: &Kind) {
    let fields = body.get(0).unwrap_or(body).as_object().into_iter().flatten();
    let learnt: Vec<(String, Value)> = fields
        .filter(|(name, _)| PLAUSIBLE.get(name).is_none())
        .map(|(k, v)| (k.clone(), v.clone()))
        .collect();
    let is_changed = learnt.iter().rev().any(|(name, value)| match (kind, value) {
        (Kind::Object, Value::Object(_)) => set_named(body, name, &Kind::List),
        (Kind::Object, Value::Array(_)) => in_objects(body, BLIND_DEPTH, &mut |object| {
            object.get_mut(name).is_some_and(|list| set_path(list, name, &["0".to_owned()], kind))
        }),
        _ => set_named(body, name, kind),
    });
    if !is_changed && matches!(kind, Kind::Object | Kind::List) {
        set(body, "", &Kind::List);
    }
}

/// Visits each object down to `depth`, the innermost first. Returns whether any visit did.
fn in_objects(value: &mut Value, depth: usize, visit: &mut dyn FnMut(&mut Value) -> bool) -> bool {
    match value {
        Value::Array(items) => items.iter_mut().fold(false, |any, item| in_objects(item, depth, visit) | any),
        Value::Object(fields) => {
            let inner = fields.values_mut().filter(|_| depth > 0);
            inner.fold(false, |any, field| in_objects(field, depth - 1, visit) | any) | visit(value)
        }
        _ => false,
    }
}
