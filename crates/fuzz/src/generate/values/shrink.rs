//! Smaller versions of valid arguments.

use serde_json::Value;
use toolcanary_contract::schema::{Schema, Shape};

use super::hosts::{Setting, is_reserved};
use super::sites::{Site, sites};
use super::{distinct, numbers};

/// A string this short reads well enough as it is.
const SHORT_TEXT: usize = 16;
/// How many entries of one list or object are tried for removal one at a time.
const MAX_SINGLE_CUTS: usize = 64;
const MAX_CANDIDATES: usize = 256;

/// Valid arguments that are strictly smaller than `value`, the biggest cut first.
///
/// Each is shorter as JSON, or as long with one number nearer to zero, so shrinking always ends.
pub fn simplifications(schema: &Schema, value: &Value) -> Vec<Value> {
    let sites = sites(schema, value);
    let mut bare = value.clone();
    for site in &sites {
        if let Some(shape) = site.shape() {
            site.edit_in(&mut bare, |part| drop_optional(shape, part));
        }
    }
    let length = |value: &Value| value.to_string().len();
    let mut cuts = Vec::new();
    for site in &sites {
        let before = length(site.value);
        cuts.extend(
            smaller(site)
                .into_iter()
                .filter_map(|part| Some((before.checked_sub(length(&part))?, site, part))),
        );
    }
    cuts.sort_by_key(|(saved, ..)| std::cmp::Reverse(*saved));
    let candidates = cuts.into_iter().map(|(_, site, part)| site.replaced_in(value, part));
    let valid =
        [bare].into_iter().chain(candidates).filter(|smaller| smaller != value && schema.is_valid(smaller));
    distinct(valid).take(MAX_CANDIDATES).collect()
}

fn drop_optional(shape: &Shape, value: &mut Value) {
    if let Some(object) = value.as_object_mut() {
        object.retain(|key, _| shape.limits.required.contains(key));
    }
}

fn smaller(site: &Site) -> Vec<Value> {
    let unconstrained = Shape::default();
    let shape = site.shape().unwrap_or(&unconstrained);
    match site.value {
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
        Value::String(text)
            if text.len() > SHORT_TEXT && !is_reserved(text.split([':', '/']).next().unwrap_or(text)) =>
        {
            let (head, tail) = text.split_at(text.floor_char_boundary(text.len() / 2));
            // Half of a harmless host is another host.
            let setting = Setting::of(shape, &site.position);
            [head, tail].into_iter().filter(|half| setting.harmless(half) == *half).map(Value::from).collect()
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
