//! Puts one value at one position, changing as little else as validity allows.

use serde_json::{Map, Value};
use toolcanary_contract::schema::{JsonType, MAX_SCHEMA_DEPTH, NodeId, Position, Schema, Segment, Shape};

use super::build::{Builder, Built, Hint, ROOMY_DEPTH, Style};
use super::keys::is_declared;

/// Random tries at the siblings, once keeping the old ones has failed.
const RANDOM_RETRIES: usize = 12;
/// No list is grown further than this to reach an index.
const MAX_INDEX: usize = 4096;

/// `base` with `value` at the position; for a key, with that key renamed and its value kept.
///
/// Missing parents and their required siblings are built, and a union changes branch if it must. `None` if
/// the result cannot be valid, unless no arguments can be: then the value is placed regardless.
pub fn place(schema: &Schema, base: &Value, position: &Position, value: Value, hint: Hint) -> Option<Value> {
    if position.0.len() > MAX_SCHEMA_DEPTH {
        return None;
    }
    let builder = || Builder::new(schema, hint, Style::Minimal);
    let put = |regardless| {
        let mut placer = Placer { schema, builder: builder(), steps: &position.0, value: &value, regardless };
        placer.put(&[NodeId::ROOT], Some(base), 0)
    };
    match put(false) {
        None if !schema.is_valid(base) && builder().arguments().is_err() => put(true),
        placed => placed,
    }
}

/// Rebuilds the lists and objects on the way down to one position.
struct Placer<'a> {
    schema: &'a Schema,
    builder: Builder<'a>,
    steps: &'a [Segment],
    value: &'a Value,
    /// Whether an invalid result will do.
    regardless: bool,
}

/// The part of a list or object that holds the placed value.
enum Pinned {
    Item(usize, Value),
    Entry { key: String, value: Value, replaces: Option<String> },
}

/// How much of the old list or object stays around the pinned part.
#[derive(Clone, Copy, PartialEq)]
enum Keep {
    Everything,
    WhatIsValid,
    WhatIsRequired,
    Nothing,
}

impl Placer<'_> {
    fn put(&mut self, nodes: &[NodeId], old: Option<&Value>, depth: usize) -> Option<Value> {
        let schema = self.schema;
        let Some(step) = self.steps.get(depth) else {
            return (self.regardless || schema.accepts(nodes, self.value)).then(|| self.value.clone());
        };
        let kind = if matches!(step, Segment::Item(_)) { JsonType::Array } else { JsonType::Object };
        let old = old.filter(|old| kind.admits(old));
        let all_shapes = schema.shapes(nodes);
        let unconstrained = Shape::default();
        let mut shapes: Vec<_> = all_shapes
            .iter()
            .filter(|shape| shape.choices.is_none() && (shape.kind == kind || shape.untyped))
            .map(|shape| (shape, old.is_some_and(|old| schema.accepts(&shape.nodes, old))))
            .collect();
        // An open object allows any property, but only a branch that declares it gives it a meaning.
        shapes.sort_by_key(|&(shape, fits)| (!invites(shape, step), !fits));
        if self.regardless {
            shapes.push((&unconstrained, true));
        }
        let at = Position(self.steps[..depth].to_vec());
        let mut hopeful = Vec::new();
        for (shape, fits) in shapes {
            let Some(pinned) = self.pin(shape, old, &at) else { continue };
            let first = if fits || self.regardless { Keep::Everything } else { Keep::WhatIsValid };
            for keep in [first, Keep::WhatIsRequired, Keep::Nothing] {
                if let Some(value) = self.surround(nodes, shape, old, &at, &pinned, keep) {
                    return Some(value);
                }
            }
            hopeful.push((shape, pinned));
        }
        self.builder.style = Style::Random;
        let mut retries = hopeful.iter().cycle().take(RANDOM_RETRIES);
        let found =
            retries.find_map(|(shape, pinned)| self.surround(nodes, shape, old, &at, pinned, Keep::Nothing));
        self.builder.style = Style::Minimal;
        found
    }

    fn pin(&mut self, shape: &Shape, old: Option<&Value>, at: &Position) -> Option<Pinned> {
        let (schema, depth) = (self.schema, at.0.len());
        if !self.builder.spend(1) {
            return None;
        }
        let empty = Map::new();
        let object = old.and_then(Value::as_object).unwrap_or(&empty);
        let old_entry = object.iter().find(|(key, _)| !is_declared(shape, key));
        let entry = |placer: &mut Self, key: &str, old: Option<&Value>, replaces: Option<&String>| {
            let value = placer.put(&schema.property_nodes(shape, key), old, depth + 1)?;
            Some(Pinned::Entry { key: key.to_owned(), value, replaces: replaces.cloned() })
        };
        let (old_key, old_value) = old_entry.unzip();
        match &self.steps[depth] {
            Segment::Item(index) if *index > MAX_INDEX => None,
            Segment::Item(index) => {
                let old = old.and_then(|old| old.get(index));
                Some(Pinned::Item(*index, self.put(&schema.item_nodes(shape, *index), old, depth + 1)?))
            }
            Segment::Property(name) => entry(self, name, object.get(name), None),
            Segment::AnyValue => old_key.and_then(|key| entry(self, key, old_value, None)).or_else(|| {
                let fallback = (shape.keys.is_empty() && old_key.is_none()).then_some(&shape.any_key);
                shape.keys.iter().chain(fallback).find_map(|nodes| {
                    let key = self.builder.new_key(nodes, shape, at, &empty)?;
                    entry(self, &key, old_value, old_key)
                })
            }),
            Segment::Key => {
                let key = self.value.as_str()?;
                if is_declared(shape, key) || depth + 1 != self.steps.len() {
                    return None;
                }
                if !self.regardless && !schema.accepts(&shape.any_key, self.value) {
                    return None;
                }
                let nodes = schema.property_nodes(shape, key);
                let value = match old_value.filter(|old| self.regardless || schema.accepts(&nodes, old)) {
                    Some(old) => old.clone(),
                    None => {
                        let built = self.builder.value(&nodes, &at.join(Segment::AnyValue), &[]);
                        self.usable(built)?
                    }
                };
                Some(Pinned::Entry { key: key.to_owned(), value, replaces: old_key.cloned() })
            }
        }
    }

    /// Builds the list or object around the pinned part.
    fn surround(
        &mut self,
        nodes: &[NodeId],
        shape: &Shape,
        old: Option<&Value>,
        at: &Position,
        pinned: &Pinned,
        keep: Keep,
    ) -> Option<Value> {
        let schema = self.schema;
        let old = if keep == Keep::Nothing { None } else { old };
        let nodes = [nodes, &shape.nodes].concat();
        self.builder.closing = at.0.len() > ROOMY_DEPTH;
        let built = match pinned {
            Pinned::Item(index, value) => {
                let kept = |(index, item): (usize, &Value)| {
                    let valid = || schema.accepts(&schema.item_nodes(shape, index), item);
                    (keep == Keep::Everything || valid()).then(|| item.clone())
                };
                let old_items = old.and_then(Value::as_array).into_iter().flatten();
                let count = if keep == Keep::WhatIsRequired { shape.limits.min_items } else { usize::MAX };
                let mut items: Vec<_> = old_items.take(count).enumerate().map(kept).collect();
                items.resize(items.len().max(index + 1), None);
                items[*index] = Some(value.clone());
                self.builder.list(shape, at, items, shape.tuple_len)
            }
            Pinned::Entry { key, value, replaces } => {
                let stays = |name: &String, value: &Value| {
                    let valid = || schema.accepts(&schema.property_nodes(shape, name), value);
                    match keep {
                        _ if replaces.as_ref() == Some(name) => false,
                        Keep::Everything => true,
                        Keep::WhatIsValid => is_declared(shape, name) && valid(),
                        _ => shape.limits.required.contains(name) && valid(),
                    }
                };
                let old_entries = old.and_then(Value::as_object).into_iter().flatten();
                let kept = old_entries.filter(|(name, value)| stays(name, value));
                let mut object: Map<_, _> = kept.map(|(name, value)| (name.clone(), value.clone())).collect();
                if matches!(self.steps[at.0.len()], Segment::Property(_)) {
                    object.insert(key.clone(), value.clone());
                } else {
                    object.shift_insert(0, key.clone(), value.clone());
                }
                self.builder.object(&nodes, shape, at, object)
            }
        };
        self.builder.closing = false;
        self.usable(built).filter(|value| self.regardless || schema.accepts(&nodes, value))
    }

    fn usable(&self, built: Built) -> Option<Value> {
        match built {
            Err(miss) if self.regardless => Some(miss),
            other => other.ok(),
        }
    }
}

/// Whether the shape gives that step a meaning.
fn invites(shape: &Shape, step: &Segment) -> bool {
    match step {
        Segment::Property(name) => is_declared(shape, name),
        Segment::Item(_) => shape.kind == JsonType::Array,
        Segment::AnyValue | Segment::Key => shape.kind == JsonType::Object && !shape.keys.is_empty(),
    }
}
