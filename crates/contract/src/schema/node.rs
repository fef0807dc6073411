//! One subschema, with the differences between drafts removed.

use std::sync::Arc;

use serde_json::Value;

use super::assertions::Assertion;

/// Names a subschema of the [`Schema`](super::Schema) that it came from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct NodeId(pub(super) usize);

impl NodeId {
    /// The arguments as a whole.
    pub const ROOT: Self = Self(0);
    /// Any string.
    pub(super) const TEXT: Self = Self(1);
}

/// A JSON Schema type.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, strum::IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub enum JsonType {
    Null,
    Boolean,
    Integer,
    Number,
    #[default]
    String,
    Array,
    Object,
}

impl JsonType {
    /// The narrowest type of a value.
    pub fn of(value: &Value) -> Self {
        match value {
            Value::Null => Self::Null,
            Value::Bool(_) => Self::Boolean,
            Value::Number(number) if number.as_f64().is_some_and(|n| n.fract() == 0.0) => Self::Integer,
            Value::Number(_) => Self::Number,
            Value::String(_) => Self::String,
            Value::Array(_) => Self::Array,
            Value::Object(_) => Self::Object,
        }
    }

    /// Whether a value has this type.
    pub fn admits(self, value: &Value) -> bool {
        self == Self::of(value) || (self == Self::Number && value.is_number())
    }

    /// The type of the values that have both types.
    pub(super) fn meet(self, other: Self) -> Option<Self> {
        match (self, other) {
            (Self::Integer, Self::Number) | (Self::Number, Self::Integer) => Some(Self::Integer),
            _ => (self == other).then_some(self),
        }
    }

    /// Reads a type's name, or what programming languages call it.
    pub(super) fn named(name: &str) -> Option<Self> {
        Some(match name.to_ascii_lowercase().as_str() {
            "null" | "none" => Self::Null,
            "boolean" | "bool" => Self::Boolean,
            "integer" | "int" | "long" => Self::Integer,
            "number" | "float" | "double" => Self::Number,
            "string" | "str" | "text" => Self::String,
            "array" | "list" | "tuple" => Self::Array,
            "object" | "dict" | "map" => Self::Object,
            _ => return None,
        })
    }
}

/// Bounds to aim within. Whether an end is exclusive is left to validation.
#[derive(Clone, Debug, Default)]
pub struct Limits {
    pub minimum: Option<f64>,
    pub maximum: Option<f64>,
    pub multiple_of: Vec<f64>,
    pub min_length: usize,
    pub max_length: Option<usize>,
    pub patterns: Vec<String>,
    pub min_items: usize,
    pub max_items: Option<usize>,
    pub unique_items: bool,
    pub min_properties: usize,
    pub required: Vec<String>,
    /// Pairs of a property and another that must come with it.
    pub companions: Vec<(String, String)>,
}

impl Limits {
    pub(super) fn tighten(&mut self, other: &Self) {
        self.minimum = self.minimum.into_iter().chain(other.minimum).reduce(f64::max);
        self.maximum = self.maximum.into_iter().chain(other.maximum).reduce(f64::min);
        self.multiple_of.extend(&other.multiple_of);
        self.min_length = self.min_length.max(other.min_length);
        self.max_length = self.max_length.into_iter().chain(other.max_length).min();
        self.patterns.extend_from_slice(&other.patterns);
        self.min_items = self.min_items.max(other.min_items);
        self.max_items = self.max_items.into_iter().chain(other.max_items).min();
        self.unique_items |= other.unique_items;
        self.min_properties = self.min_properties.max(other.min_properties);
        self.required.extend_from_slice(&other.required);
        self.companions.extend_from_slice(&other.companions);
    }
}

/// An `anyOf`, or a `oneOf` if it is exclusive.
#[derive(Debug)]
pub(super) struct Union {
    pub branches: Vec<NodeId>,
    pub exclusive: bool,
}

/// A subschema that between `min` and `max` of a list's items must pass.
#[derive(Debug)]
pub(super) struct Contains {
    pub node: NodeId,
    pub min: usize,
    pub max: usize,
}

/// A subschema, which names those within it by their ids.
#[derive(Debug, Default)]
pub(super) struct Node {
    /// The checks that need no other subschema.
    pub assertions: Vec<Arc<Assertion>>,
    /// An empty list admits nothing.
    pub kinds: Option<Vec<JsonType>>,
    /// The type says no strings, but the default or an example is one, so validation lets them pass.
    pub misstates_text: bool,
    pub choices: Option<Vec<Value>>,
    pub limits: Limits,

    pub description: String,
    pub format: Option<String>,
    pub default: Option<Value>,
    pub examples: Vec<Value>,

    /// `allOf` and `$ref`.
    pub all: Vec<NodeId>,
    /// `anyOf` and `oneOf`, and conditions rewritten as unions.
    pub unions: Vec<Union>,
    pub not: Option<NodeId>,

    pub properties: Option<Vec<(String, NodeId)>>,
    /// Pairs of a key's schema and its value's.
    pub pattern_properties: Vec<(NodeId, NodeId)>,
    pub other_properties: Option<NodeId>,
    pub unevaluated_properties: Option<NodeId>,
    pub property_names: Option<NodeId>,

    pub tuple: Vec<NodeId>,
    pub other_items: Option<NodeId>,
    pub unevaluated_items: Option<NodeId>,
    pub contains: Option<Contains>,

    /// Reached in more than one way, so validation remembers its verdicts.
    pub shared: bool,
    /// How deep its shallowest value is; `usize::MAX` when every value would be endless.
    pub height: usize,
}

impl Node {
    pub fn property(&self, name: &str) -> Option<NodeId> {
        self.properties.iter().flatten().find(|(declared, _)| declared == name).map(|(_, id)| *id)
    }

    /// The subschemas that it applies to the value under `key`.
    pub fn applying_to(&self, nodes: &[Node], key: &str) -> Vec<NodeId> {
        let matches = |id: NodeId| nodes[id.0].assertions.iter().all(|pattern| pattern.holds(&key.into()));
        let patterned = self.pattern_properties.iter().filter(|(pattern, _)| matches(*pattern));
        let found: Vec<_> = self.property(key).into_iter().chain(patterned.map(|(_, id)| *id)).collect();
        if found.is_empty() { Vec::from_iter(self.other_properties) } else { found }
    }

    pub fn item(&self, index: usize) -> Option<NodeId> {
        self.tuple.get(index).copied().or(self.other_items)
    }

    pub fn admits_nothing(&self) -> bool {
        self.kinds.as_ref().is_some_and(Vec::is_empty)
    }

    /// The height that its own required parts force, whichever branches are taken.
    pub fn own_height(&self, nodes: &[Node]) -> usize {
        let required = self.limits.required.iter().filter_map(|name| self.property(name));
        let items = (0..self.limits.min_items.min(self.tuple.len() + 1)).filter_map(|index| self.item(index));
        required.chain(items).map(|id| nodes[id.0].height.saturating_add(1)).max().unwrap_or(0)
    }
}

/// Sets every node's height, by lowering them from "endless" until nothing changes.
pub(super) fn measure_heights(nodes: &mut [Node]) {
    for node in nodes.iter_mut() {
        node.height = usize::MAX;
    }
    for _ in 0..super::MAX_SCHEMA_DEPTH {
        let mut changed = false;
        for index in (0..nodes.len()).rev() {
            let node = &nodes[index];
            let of = |id: &NodeId| nodes[id.0].height;
            let unions = node.unions.iter().filter_map(|union| union.branches.iter().map(of).min());
            let height = node.all.iter().map(of).chain(unions).fold(node.own_height(nodes), usize::max);
            changed |= height != node.height;
            nodes[index].height = height;
        }
        if !changed {
            break;
        }
    }
}
