//! Smaller versions of valid arguments.

use serde_json::Value;
use toolcanary_contract::schema::{Schema, Shape};

use super::hosts::{HostContext, starts_with_reserved};
use super::parts::{Part, parts};
use super::{distinct, numbers};

/// A string this short reads well enough as it is.
const SHORT_TEXT: usize = 16;
/// How many entries of one list or object are tried for removal one at a time.
const MAX_SINGLE_CUTS: usize = 64;
/// Each candidate may cost a run.
const MAX_CANDIDATES: usize = 256;

/// Valid arguments that are strictly smaller than `value`, the biggest cut first.
///
/// Each is shorter as JSON, or as long with one number nearer to zero, so shrinking always ends.
pub fn simplifications(schema: &Schema, value: &Value) -> Vec<Value> {
    let parts = parts(schema, value);
    let mut bare = value.clone();
    for part in &parts {
        if let Some(shape) = part.shape() {
            part.edit_in(&mut bare, |value| drop_optional(shape, value));
        }
    }
    let length = |value: &Value| value.to_string().len();
    let mut cuts = Vec::new();
    for part in &parts {
        let before = length(part.value);
        for new in smaller(part) {
            if let Some(saved) = before.checked_sub(length(&new)) {
                cuts.push((saved, part, new));
            }
        }
    }
    cuts.sort_by_key(|(saved, ..)| std::cmp::Reverse(*saved));
    let candidates = cuts.into_iter().map(|(_, part, new)| part.replaced_in(value, new));
    let valid =
        [bare].into_iter().chain(candidates).filter(|smaller| smaller != value && schema.is_valid(smaller));
    distinct(valid).take(MAX_CANDIDATES).collect()
}

fn drop_optional(shape: &Shape, value: &mut Value) {
    if let Some(object) = value.as_object_mut() {
        object.retain(|key, _| shape.limits.required.contains(key));
    }
}

fn smaller(part: &Part) -> Vec<Value> {
    let unconstrained = Shape::default();
    let shape = part.shape().unwrap_or(&unconstrained);
    match part.value {
        Value::Object(object) => {
            let keeping = |keep: &dyn Fn(usize) -> bool| -> Value {
                let entries = object.iter().enumerate();
                let kept =
                    entries.filter(|(index, (key, _))| keep(*index) || shape.limits.required.contains(key));
                kept.map(|(_, (key, value))| (key.clone(), value.clone())).collect()
            };
            subsets(object.len(), &keeping)
        }
        Value::Array(items) => subsets(items.len(), &|keep| {
            items.iter().enumerate().filter(|(index, _)| keep(*index)).map(|(_, item)| item.clone()).collect()
        }),
        Value::String(text) if text.len() > SHORT_TEXT && !starts_with_reserved(text) => {
            let (head, tail) = text.split_at(text.floor_char_boundary(text.len() / 2));
            // Half of a harmless host is another host.
            let context = HostContext::of(shape, &part.position);
            [head, tail].into_iter().filter(|half| context.harmless(half) == *half).map(Value::from).collect()
        }
        Value::Number(number) => {
            let old = number.as_f64().unwrap_or(0.0);
            let bounds = shape.limits.minimum.into_iter().chain(shape.limits.maximum);
            let nearer = [0.0, 1.0].into_iter().chain(bounds).chain([(old / 2.0).trunc(), old.trunc()]);
            nearer.filter(|new| new.abs() < old.abs()).map(numbers::number).collect()
        }
        _ => Vec::new(),
    }
}

type KeepByIndex<'a> = &'a dyn Fn(usize) -> bool;

/// Nothing, each half, and all but one of `count` entries.
fn subsets(count: usize, keeping: &dyn Fn(KeepByIndex) -> Value) -> Vec<Value> {
    let mut subsets = vec![keeping(&|_| false)];
    if count > 2 {
        subsets.extend([keeping(&|index| index < count / 2), keeping(&|index| index >= count / 2)]);
    }
    if count <= MAX_SINGLE_CUTS {
        subsets.extend((0..count).map(|cut| keeping(&|index| index != cut)));
    }
    subsets
}
