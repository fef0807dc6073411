//! The forms that a value may take, found by choosing a branch of every union and merging what then applies.

use std::collections::{BTreeSet, VecDeque};

use serde_json::Value;

use super::Schema;
use super::node::{JsonType, Limits, Node, NodeId};

const MAX_SHAPES: usize = 128;
/// Bounds the search for one list of shapes, in keywords merged.
const MAX_WORK: usize = 20_000;

/// One form of a value: a single type, with no unions left.
///
/// It guides generation and is not the whole truth: `not`, `oneOf` and the like still need validation.
#[derive(Clone, Debug, Default)]
pub struct Shape {
    /// Every subschema that applies, the chosen branches included.
    pub nodes: Vec<NodeId>,
    pub kind: JsonType,
    /// No subschema states a type, so `kind` is a guess from the other keywords.
    pub untyped: bool,
    /// The only values allowed. Booleans and null always have them.
    pub choices: Option<Vec<Value>>,
    pub limits: Limits,
    pub format: Option<String>,
    /// Defaults, then examples.
    pub samples: Vec<Value>,
    /// The declared and the required property names, in document order.
    pub properties: Vec<String>,
    /// The subschemas of a key, for each sort of undeclared entry that the object invites.
    pub keys: Vec<Vec<NodeId>>,
    /// The subschemas that any undeclared key must pass.
    pub any_key: Vec<NodeId>,
    /// How many leading items have subschemas of their own.
    pub tuple_len: usize,
    /// Subschemas that some items must pass, each with how many.
    pub contains: Vec<(NodeId, usize)>,
    /// How deep its shallowest value is; `usize::MAX` when every value would be endless.
    pub height: usize,
}

/// The shapes of a value to which all of `roots` apply.
pub(super) fn find_shapes(schema: &Schema, roots: &[NodeId]) -> Vec<Shape> {
    let mut shapes = Vec::new();
    let mut work = 0;
    let mut plans = VecDeque::from([Vec::new()]);
    while let Some(plan) = plans.pop_front() {
        let (nodes, widths) = follow(schema, roots, &plan);
        work += nodes.iter().map(|&id| weight(schema.node(id))).sum::<usize>();
        shapes.extend(merge(schema, nodes, roots == [NodeId::ROOT]));
        if shapes.len() >= MAX_SHAPES || work >= MAX_WORK {
            break;
        }
        let turns = widths.iter().enumerate().skip(plan.len());
        let turns = turns.flat_map(|(union, &width)| (1..width).map(move |branch| (union, branch)));
        for (union, branch) in turns.take((4 * MAX_SHAPES).saturating_sub(plans.len())) {
            let mut next = plan.clone();
            next.resize(union, 0);
            next.push(branch);
            // Copying a plan is far cheaper than merging as many keywords.
            work += next.len() / 16;
            plans.push_back(next);
        }
    }
    shapes.sort_by_key(|shape| shape.kind == JsonType::Null);
    shapes
}

/// The nodes in force when the nth union met takes branch `plan[n]` (the first, past the plan's end),
/// and how many branches each of those unions has.
fn follow(schema: &Schema, roots: &[NodeId], plan: &[usize]) -> (Vec<NodeId>, Vec<usize>) {
    let mut nodes = Vec::new();
    let mut widths = Vec::new();
    let mut seen = BTreeSet::new();
    let mut pending = VecDeque::from(roots.to_vec());
    while let Some(id) = pending.pop_front() {
        if seen.insert(id) {
            nodes.push(id);
            pending.extend(&schema.node(id).all);
            for union in &schema.node(id).unions {
                pending.extend(union.branches.get(plan.get(widths.len()).copied().unwrap_or(0)));
                widths.push(union.branches.len());
            }
        }
    }
    (nodes, widths)
}

/// One shape for each type that all the nodes allow.
fn merge(schema: &Schema, nodes: Vec<NodeId>, is_root: bool) -> Vec<Shape> {
    let parts: Vec<_> = nodes.iter().map(|&id| schema.node(id)).collect();
    let mut shape = Shape { nodes, any_key: vec![NodeId::TEXT], ..Shape::default() };
    for node in &parts {
        shape.limits.tighten(&node.limits);
        shape.format = shape.format.or_else(|| node.format.clone());
        shape.any_key.extend(node.property_names);
        shape.tuple_len = shape.tuple_len.max(node.tuple.len());
        shape.contains.extend(node.contains.iter().map(|contains| (contains.node, contains.min)));
        shape.height = shape.height.max(node.own_height(&schema.nodes));
    }
    let defaults = parts.iter().flat_map(|node| &node.default);
    shape.samples = defaults.chain(parts.iter().flat_map(|node| &node.examples)).cloned().collect();
    let declared = parts.iter().flat_map(|node| node.properties.iter().flatten().map(|(name, _)| name));
    let mut seen = BTreeSet::new();
    shape.properties =
        declared.chain(&shape.limits.required).filter(|name| seen.insert(*name)).cloned().collect();
    shape.keys = invited_keys(schema, &shape, &parts, is_root);

    let kinds = parts.iter().filter_map(|node| node.kinds.clone()).reduce(|left, right| {
        left.iter().filter_map(|kind| right.iter().find_map(|other| kind.meet(*other))).collect()
    });
    if let Some(listed) = parts.iter().filter_map(|node| node.choices.as_ref()).min_by_key(|all| all.len()) {
        let mut choices = listed.clone();
        choices.retain(|choice| schema.accepts(&shape.nodes, choice));
        choices.sort_by_key(Value::is_null);
        let Some(kind) = choices.first().map(JsonType::of) else { return Vec::new() };
        return vec![Shape { kind, choices: Some(choices), ..shape }];
    }
    shape.untyped = kinds.is_none();
    let of_kind = |kind| {
        let choices = match kind {
            JsonType::Null => Some(vec![Value::Null]),
            JsonType::Boolean => Some(vec![false.into(), true.into()]),
            _ => None,
        };
        let height = if matches!(kind, JsonType::Array | JsonType::Object) { shape.height } else { 0 };
        Shape { kind, choices, height, ..shape.clone() }
    };
    kinds.unwrap_or_else(|| vec![implied_kind(&shape, &parts)]).into_iter().map(of_kind).collect()
}

/// An object that lists its properties and is silent on others allows them, but does not invite them.
fn invited_keys(schema: &Schema, shape: &Shape, parts: &[&Node], is_root: bool) -> Vec<Vec<NodeId>> {
    let patterns = parts.iter().flat_map(|node| &node.pattern_properties);
    let mut keys: Vec<_> = patterns
        .filter(|(_, value)| !schema.node(*value).admits_nothing())
        .map(|(key, _)| [&shape.any_key[..], &[*key]].concat())
        .collect();
    let rests: Vec<_> =
        parts.iter().filter_map(|n| n.other_properties.or(n.unevaluated_properties)).collect();
    // At the root, an empty `properties` is how a tool says that it takes nothing.
    let takes_nothing = is_root && parts.iter().any(|node| node.properties.is_some());
    let free_form = shape.properties.is_empty() && keys.is_empty() && !takes_nothing;
    let closed = rests.iter().any(|&rest| schema.node(rest).admits_nothing());
    if !closed && (free_form || !rests.is_empty()) {
        keys.push(shape.any_key.clone());
    }
    keys
}

fn implied_kind(shape: &Shape, parts: &[&Node]) -> JsonType {
    let describes_entries = |node: &&Node| {
        node.properties.is_some() || node.other_properties.is_some() || !node.pattern_properties.is_empty()
    };
    let limits = &shape.limits;
    if !shape.properties.is_empty() || parts.iter().any(describes_entries) {
        JsonType::Object
    } else if !shape.contains.is_empty() || parts.iter().any(|node| node.item(0).is_some()) {
        JsonType::Array
    } else if limits.minimum.or(limits.maximum).is_some() || !limits.multiple_of.is_empty() {
        JsonType::Number
    } else {
        JsonType::String
    }
}

/// Roughly what it costs to merge a node.
pub(super) fn weight(node: &Node) -> usize {
    1 + node.all.len()
        + node.examples.len()
        + node.limits.required.len()
        + node.properties.as_ref().map_or(0, Vec::len)
        + node.choices.as_ref().map_or(0, Vec::len)
}
