//! A normalised view of a tool's JSON Schema.
//!
//! Every draft is read into one graph of nodes. [`Schema::arguments`] lists the places where a value goes,
//! and [`Schema::shapes`] says which forms a value may take there.
//!
//! The jsonschema crate cannot stand in for the graph. It does not show its own, which the generator of
//! inputs needs, and it rejects a whole schema for one faulty keyword, which real servers often have. It
//! still checks each node's own keywords, and only the walk between nodes is ours.

mod arguments;
mod assertions;
mod node;
mod position;
mod reader;
mod references;
mod shape;
#[cfg(test)]
mod tests;
mod validity;

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use serde_json::Value;

use arguments::Survey;
use node::Node;

pub use arguments::{Argument, Slot};
pub use node::{JsonType, Limits, NodeId};
pub use position::{Position, Segment, any_item};
pub use shape::Shape;

/// How deeply subschemas may be written inside one another. Following a `$ref` does not count.
pub const MAX_SCHEMA_DEPTH: usize = 40;
/// How many subschemas one schema may use.
const MAX_SUBSCHEMAS: usize = 20_000;
/// How many lists of shapes a schema remembers.
const MAX_CACHED: usize = 4096;

/// A schema past the stated limits.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum SchemaError {
    #[error("the schema is nested more than {MAX_SCHEMA_DEPTH} levels deep")]
    TooDeep,
    #[error("the schema has more than {MAX_SUBSCHEMAS} subschemas")]
    TooLarge,
}

/// The schema of a tool's arguments.
#[derive(Debug)]
pub struct Schema {
    nodes: Vec<Node>,
    warning: Option<String>,
    survey: Survey,
    shape_cache: Mutex<HashMap<Vec<NodeId>, Arc<[Shape]>>>,
}

impl Schema {
    /// Reads a schema of any draft. What is invalid in it gets the nearest sensible reading and a
    /// [warning](Self::warning). Nothing is ever fetched.
    pub fn compile(document: &Value) -> Result<Self, SchemaError> {
        let (nodes, warning) = reader::read(document)?;
        let mut schema = Self { nodes, warning, survey: Survey::default(), shape_cache: Mutex::default() };
        schema.survey = arguments::survey(&schema);
        Ok(schema)
    }

    /// The first thing in the schema that could not be taken as written.
    pub fn warning(&self) -> Option<&str> {
        self.warning.as_deref()
    }

    /// Whether these are valid arguments, which are always an object. `format` is only an annotation.
    pub fn is_valid(&self, arguments: &Value) -> bool {
        self.accepts(&[NodeId::ROOT], arguments)
    }

    /// Whether a value is valid under all of these subschemas.
    pub fn accepts(&self, nodes: &[NodeId], value: &Value) -> bool {
        validity::accepts(&self.nodes, nodes, value)
    }

    /// Every leaf position in document order, with the branches of unions merged and recursion unrolled once.
    pub fn arguments(&self) -> &[Argument] {
        &self.survey.arguments
    }

    /// Whether it has too many positions to list, so that the deepest were left out.
    pub fn is_partial(&self) -> bool {
        self.survey.is_partial
    }

    /// The argument at a position.
    pub fn argument(&self, position: &Position) -> Option<&Argument> {
        self.survey.arguments.get(*self.survey.argument_index.get(position)?)
    }

    /// Every position in document order: the root, lists and objects as well as the leaves.
    pub fn slots(&self) -> &[Slot] {
        &self.survey.slots
    }

    /// The forms of a value to which all these subschemas apply, in document order but with null last.
    ///
    /// When unions multiply past a cap, each single branch is covered before any combination.
    pub fn shapes(&self, nodes: &[NodeId]) -> Arc<[Shape]> {
        if let Some(shapes) = self.shape_cache.lock().get(nodes) {
            return shapes.clone();
        }
        let shapes: Arc<[Shape]> = shape::find_shapes(self, nodes).into();
        let mut cache = self.shape_cache.lock();
        if cache.len() < MAX_CACHED {
            cache.insert(nodes.to_vec(), shapes.clone());
        }
        shapes
    }

    /// The subschemas that apply to the value under `key` in an object of this shape.
    pub fn property_nodes(&self, shape: &Shape, key: &str) -> Vec<NodeId> {
        let found: Vec<_> = self.parts(shape).flat_map(|node| node.applying_to(&self.nodes, key)).collect();
        let unevaluated = self.parts(shape).filter_map(|node| node.unevaluated_properties);
        if found.is_empty() { unevaluated.collect() } else { found }
    }

    /// The subschemas that apply to the item at `index` in a list of this shape.
    pub fn item_nodes(&self, shape: &Shape, index: usize) -> Vec<NodeId> {
        let found: Vec<_> = self.parts(shape).filter_map(|node| node.item(index)).collect();
        let unevaluated = self.parts(shape).filter_map(|node| node.unevaluated_items);
        if found.is_empty() { unevaluated.collect() } else { found }
    }

    fn parts<'s>(&'s self, shape: &'s Shape) -> impl Iterator<Item = &'s Node> {
        shape.nodes.iter().map(|&id| self.node(id))
    }

    fn node(&self, id: NodeId) -> &Node {
        &self.nodes[id.0]
    }
}
