//! A normalised view of a tool's JSON Schema.
//!
//! Every draft is read into one graph of nodes. [`Schema::arguments`] lists the places where a value goes,
//! and [`Schema::shapes`] says which forms a value may take there.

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
use std::sync::{Arc, Mutex};

use serde_json::Value;

pub use arguments::{Argument, Slot};
pub use node::{Kind, Limits, NodeId};
pub use position::{Position, Step};
pub use shape::Shape;

/// How deeply subschemas may be written inside one another. Following a `$ref` does not count.
pub const MAX_SCHEMA_DEPTH: usize = 40;
/// How many subschemas one schema may use.
pub const MAX_SUBSCHEMAS: usize = 20_000;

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
    nodes: Vec<node::Node>,
    warning: Option<String>,
    arguments: Vec<Argument>,
    argument_index: HashMap<Position, usize>,
    slots: Vec<Slot>,
    is_partial: bool,
    known_shapes: Mutex<HashMap<Vec<NodeId>, Arc<[Shape]>>>,
}

impl Schema {
    /// Reads a schema of any draft. What is invalid in it gets the nearest sensible reading and a
    /// [warning](Self::warning). Nothing is ever fetched.
    pub fn compile(document: &Value) -> Result<Self, SchemaError> {
        let (nodes, warning) = reader::read(document)?;
        let mut schema = Self {
            nodes,
            warning,
            arguments: Vec::new(),
            argument_index: HashMap::new(),
            slots: Vec::new(),
            is_partial: false,
            known_shapes: Mutex::default(),
        };
        let survey = arguments::survey(&schema);
        (schema.slots, schema.arguments, schema.is_partial) =
            (survey.slots, survey.arguments, survey.is_partial);
        let positions = schema.arguments.iter().map(|argument| argument.position.clone());
        schema.argument_index = positions.zip(0..).collect();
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

    /// Every leaf position in document order, with the branches of unions merged and recursion unrolled once.
    pub fn arguments(&self) -> &[Argument] {
        &self.arguments
    }

    /// Whether it has too many positions to list, so that the deepest were left out.
    pub fn is_partial(&self) -> bool {
        self.is_partial
    }

    /// The argument at a position.
    pub fn argument(&self, position: &Position) -> Option<&Argument> {
        self.arguments.get(*self.argument_index.get(position)?)
    }

    /// Every position in document order: the root, lists and objects as well as the leaves.
    pub fn slots(&self) -> &[Slot] {
        &self.slots
    }

    fn node(&self, id: NodeId) -> &node::Node {
        &self.nodes[id.0]
    }
}
