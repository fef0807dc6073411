//! Pairs each part of a value with what the schema says about it.

use std::sync::Arc;

use serde_json::Value;
use toolcanary_contract::schema::{NodeId, Position, Schema, Segment, Shape};

use super::keys::step_to;

/// A bound on the work for one mutation.
const MAX_PARTS: usize = 256;
/// So that one long list does not crowd out everything else.
const MAX_ITEMS: usize = 16;

/// One value inside a tool's arguments, with the subschemas that apply to it.
pub struct Part<'v> {
    pub value: &'v Value,
    pub position: Position,
    pub nodes: Vec<NodeId>,
    pointer: String,
    shapes: Arc<[Shape]>,
    matching: Option<usize>,
}

impl<'v> Part<'v> {
    fn new(
        schema: &Schema,
        value: &'v Value,
        position: Position,
        nodes: Vec<NodeId>,
        pointer: String,
    ) -> Self {
        let shapes = schema.shapes(&nodes);
        let has_kind = |shape: &Shape| shape.kind.admits(value) || shape.untyped || shape.choices.is_some();
        let fits =
            |shape: &Shape| has_kind(shape) && (shapes.len() == 1 || schema.accepts(&shape.nodes, value));
        let matching = shapes.iter().position(fits).or_else(|| shapes.iter().position(has_kind));
        Self { value, position, nodes, pointer, shapes, matching }
    }

    /// The shape that the value has now.
    pub fn shape(&self) -> Option<&Shape> {
        self.shapes.get(self.matching?)
    }

    /// `whole`, with this part replaced.
    pub fn replaced_in(&self, whole: &Value, new: Value) -> Value {
        let mut whole = whole.clone();
        self.edit_in(&mut whole, |old| *old = new);
        whole
    }

    /// Edits this part of `whole`, if it is still there.
    pub fn edit_in(&self, whole: &mut Value, edit: impl FnOnce(&mut Value)) {
        if let Some(part) = whole.pointer_mut(&self.pointer) {
            edit(part);
        }
    }
}

/// The parts of a tool's arguments, outermost first, starting with the whole.
pub fn parts<'v>(schema: &Schema, arguments: &'v Value) -> Vec<Part<'v>> {
    let mut parts =
        vec![Part::new(schema, arguments, Position::default(), vec![NodeId::ROOT], String::new())];
    let mut next = 0;
    while let Some(part) = parts.get(next) {
        let room = MAX_PARTS - parts.len();
        let inner = |value, step, nodes, exact: Segment| {
            let pointer = format!("{}{}", part.pointer, Position(vec![exact]));
            Part::new(schema, value, part.position.join(step), nodes, pointer)
        };
        let mut children = Vec::new();
        match (part.value, part.shape()) {
            (Value::Object(object), Some(shape)) => {
                for (key, value) in object.iter().take(room) {
                    let nodes = schema.property_nodes(shape, key);
                    children.push(inner(value, step_to(shape, key), nodes, Segment::Property(key.clone())));
                }
            }
            (Value::Array(items), Some(shape)) => {
                for (index, item) in items.iter().take(room.min(MAX_ITEMS)).enumerate() {
                    let step = Segment::Item(index.min(shape.tuple_len));
                    children.push(inner(item, step, schema.item_nodes(shape, index), Segment::Item(index)));
                }
            }
            _ => {}
        }
        parts.extend(children);
        next += 1;
    }
    parts
}
