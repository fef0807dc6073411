//! Pairs each part of a value with what the schema says about it.

use std::sync::Arc;

use serde_json::Value;
use toolcanary_contract::schema::{NodeId, Position, Schema, Shape, Step};

use super::containers::step_to;

const MAX_SITES: usize = 256;
/// So that one long list does not crowd out everything else.
const MAX_ITEMS: usize = 16;

pub struct Site<'v> {
    pub value: &'v Value,
    pub position: Position,
    pub nodes: Vec<NodeId>,
    pointer: String,
    shapes: Arc<[Shape]>,
    matching: Option<usize>,
}

impl<'v> Site<'v> {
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
    pub fn replaced_in(&self, whole: &Value, part: Value) -> Value {
        let mut whole = whole.clone();
        self.edit_in(&mut whole, |old| *old = part);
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
pub fn sites<'v>(schema: &Schema, arguments: &'v Value) -> Vec<Site<'v>> {
    let mut sites =
        vec![Site::new(schema, arguments, Position::default(), vec![NodeId::ROOT], String::new())];
    let mut next = 0;
    while let Some(site) = sites.get(next) {
        let room = MAX_SITES - sites.len();
        let inner = |value, step, nodes, exact: Step| {
            let pointer = format!("{}{}", site.pointer, Position(vec![exact]));
            Site::new(schema, value, site.position.join(step), nodes, pointer)
        };
        let children: Vec<_> = match (site.value, site.shape()) {
            (Value::Object(object), Some(shape)) => (object.iter().take(room))
                .map(|(key, value)| {
                    inner(
                        value,
                        step_to(shape, key),
                        schema.property_nodes(shape, key),
                        Step::Property(key.clone()),
                    )
                })
                .collect(),
            (Value::Array(items), Some(shape)) => (items.iter().take(room.min(MAX_ITEMS)).enumerate())
                .map(|(index, item)| {
                    let step = Step::Item(index.min(shape.tuple_len));
                    inner(item, step, schema.item_nodes(shape, index), Step::Item(index))
                })
                .collect(),
            _ => Vec::new(),
        };
        sites.extend(children);
        next += 1;
    }
    sites
}
