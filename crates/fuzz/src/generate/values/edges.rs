//! Valid but extreme values, for finding crashes and hangs.

use std::collections::BTreeSet;

use serde_json::{Map, Value};
use toolcanary_contract::schema::{Argument, JsonType, NodeId, Position, Schema, Segment, Shape, Slot};

use super::build::{Builder, Style};
use super::keys::{is_declared, undeclared_first};
use super::text::sized;
use super::{distinct, numbers, place};

/// Long enough to overrun a buffer or a limit, and short enough for any transport.
const LONG_TEXT: usize = 64 * 1024;
const LONG_LIST: usize = 1000;
/// Distinct entries cost more to build than copies.
const MANY_DISTINCT: usize = 200;
const MAX_LIST_BYTES: usize = 256 * 1024;
/// Deep, yet within what JSON parsers take.
const MAX_DEPTH: usize = toolcanary_contract::schema::MAX_SCHEMA_DEPTH;
// Each edge value costs a call, so these bound what one schema can add.
const MAX_NESTED: usize = 4;
const MAX_CHOICES: usize = 8;
const MAX_STRUCTURES: usize = 48;

/// Extreme values that some branch allows at this position, most telling first.
pub fn edge_values(argument: &Argument, schema: &Schema) -> Vec<Value> {
    let slot = schema.slots().iter().find(|slot| slot.position == argument.position);
    let alternatives = slot.map_or(&[][..], |slot| &slot.alternatives);
    let lists: Vec<_> = alternatives.iter().map(|nodes| schema.shapes(nodes)).collect();
    let open_shapes =
        || lists.iter().flat_map(|shapes| shapes.iter()).filter(|shape| shape.choices.is_none());
    let mut values = Vec::new();
    for shape in open_shapes().take(MAX_CHOICES) {
        match shape.kind {
            JsonType::Integer | JsonType::Number => values.extend(numbers::edges(shape)),
            JsonType::String => values.extend(texts().iter().map(|text| fitted(shape, text).into())),
            _ => {}
        }
    }
    values.insert(values.len().min(2), Value::Null);
    values.extend(argument.choices.iter().take(MAX_CHOICES).cloned());
    distinct(values).filter(|value| alternatives.iter().any(|nodes| schema.accepts(nodes, value))).collect()
}

/// The text at a length that the shape allows. Its last character stays, since that is what fails a match.
fn fitted(shape: &Shape, text: &str) -> String {
    let mut fitted = sized(shape, text);
    if !text.is_empty() && fitted.pop().is_some() {
        fitted.extend(text.chars().last());
    }
    fitted
}

fn texts() -> Vec<String> {
    let run = |unit: &str, count| unit.repeat(count) + "!";
    let mut texts = vec![String::new(), run("a", 40), "a\0b".to_owned(), "a".repeat(LONG_TEXT), run("1", 40)];
    texts.extend([format!("a{}", run(" ", 40)), run("word ", 12), run("a.", 30)]);
    // A cost that is only quadratic takes this much to show.
    texts.extend([format!("a{}", run(" ", 24_000)), run("a", 24_000), run("1", 24_000)]);
    let signs = [" ", "\n", "\"", "'", "(", "[", "{", "\\", "%"];
    let words = ["😀e\u{301}", "__proto__", "{not json", "null", "-1"];
    texts.extend(signs.into_iter().chain(words).map(str::to_owned));
    texts
}

/// Whole valid arguments in which the list or map at the position is empty, long, or nested deeply in itself.
pub fn edge_structures(schema: &Schema, base: &Value) -> Vec<(Position, Value)> {
    let no_hint = |_: &Argument| Vec::new();
    let builder = || Builder::new(schema, &no_hint, Style::Minimal);
    let mut found: Vec<(Position, Value)> = Vec::new();
    let mut nested = BTreeSet::new();
    let mut attempts = 0..4 * MAX_STRUCTURES;
    for slot in schema.slots() {
        let lists: Vec<_> = slot.alternatives.iter().map(|nodes| schema.shapes(nodes)).collect();
        let shapes = lists.iter().flat_map(|shapes| shapes.iter());
        for shape in shapes.filter(|shape| matches!(shape.kind, JsonType::Array | JsonType::Object)) {
            let at = &slot.position;
            let parts = resized(&mut builder(), shape, at, base).into_iter();
            let mut edits: Vec<_> = parts.map(|part| (at.clone(), at.clone(), part)).collect();
            if nested.len() < MAX_NESTED
                && let Some((start, deep, nodes)) = recursion(schema, slot, shape)
                && nested.insert(start.clone())
            {
                edits.extend(builder().value(&nodes, &start, &[]).map(|part| (start, deep, part)));
            }
            for (shown, at, part) in edits {
                if attempts.next().is_none() || found.len() == MAX_STRUCTURES {
                    return found;
                }
                let whole = place(schema, base, &at, part, &no_hint).filter(|whole| schema.is_valid(whole));
                let is_new = |whole: &Value| whole != base && found.iter().all(|(_, seen)| seen != whole);
                if let Some(whole) = whole.filter(is_new) {
                    found.push((shown, whole));
                }
            }
        }
    }
    found
}

/// The shortest and a long version of a list or map.
fn resized(builder: &mut Builder, shape: &Shape, at: &Position, base: &Value) -> Vec<Value> {
    let old = at.read(base).unwrap_or_default();
    if shape.kind == JsonType::Array {
        let old = old.as_array().into_iter().flatten().cloned().map(Some).collect();
        let wanted = if shape.limits.unique_items { MANY_DISTINCT } else { shape.tuple_len + 1 };
        let Ok(Value::Array(mut long)) = builder.list(shape, at, old, wanted) else { return Vec::new() };
        let short = long.iter().take(shape.limits.min_items).cloned().collect();
        if !shape.limits.unique_items
            && long.len() > shape.tuple_len
            && let Some(last) = long.last()
        {
            let length =
                (MAX_LIST_BYTES / last.to_string().len()).min(shape.limits.max_items.unwrap_or(LONG_LIST));
            long.resize(length.min(LONG_LIST).max(long.len()), last.clone());
        }
        return vec![short, long.into()];
    }
    if shape.keys.is_empty() {
        return Vec::new();
    }
    let old = old.as_object().cloned().unwrap_or_default();
    let Ok(Value::Object(mut long)) = builder.object(&shape.nodes, shape, at, old) else { return Vec::new() };
    let short: Map<_, _> = long.clone().into_iter().filter(|(key, _)| is_declared(shape, key)).collect();
    while long.len() < MANY_DISTINCT && builder.add_entry(shape, at, &mut long) {}
    vec![short.into(), undeclared_first(shape, long).into()]
}

/// If a part of this shape repeats an enclosing slot: that slot's position, a position many rounds further
/// down, and the subschemas there.
fn recursion(schema: &Schema, slot: &Slot, shape: &Shape) -> Option<(Position, Position, Vec<NodeId>)> {
    let parts: Vec<_> = if shape.kind == JsonType::Array {
        (0..=shape.tuple_len).map(|index| (Segment::Item(index), schema.item_nodes(shape, index))).collect()
    } else {
        let named = shape.properties.iter().map(|name| (Segment::Property(name.clone()), name.as_str()));
        let keys = named.chain([(Segment::AnyValue, "sample")]);
        keys.map(|(step, key)| (step, schema.property_nodes(shape, key))).collect()
    };
    let steps = &slot.position.0;
    let enclosing: Vec<_> =
        schema.slots().iter().filter(|outer| steps.starts_with(&outer.position.0)).collect();
    parts.into_iter().filter(|(_, nodes)| !nodes.is_empty()).find_map(|(step, nodes)| {
        let start = &enclosing.iter().find(|outer| outer.alternatives.contains(&nodes))?.position;
        let round = [&steps[start.0.len()..], &[step]].concat();
        let rounds = MAX_DEPTH.saturating_sub(start.0.len()) / round.len();
        let deep = start.0.iter().chain(round.iter().cycle().take(rounds * round.len())).cloned().collect();
        Some((start.clone(), Position(deep), nodes))
    })
}
