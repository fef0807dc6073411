//! Lists the positions of a schema, and what is known about each leaf.

use std::collections::{HashMap, HashSet, VecDeque};

use serde_json::Value;

use super::node::{JsonType, NodeId};
use super::position::{Position, Segment};
use super::shape::{Shape, weight};
use super::{MAX_SCHEMA_DEPTH, Schema};

/// Positions are found level by level, so this cap drops the deepest.
const MAX_SLOTS: usize = 1024;
const MAX_ALTERNATIVES: usize = 128;
const MAX_EXAMPLES: usize = 16;
/// Bounds the whole survey, in keywords merged.
const MAX_WORK: usize = 400_000;
/// Bounds the text that is copied, since many positions can inherit or refer to the same.
pub(super) const MAX_BYTES: usize = 16 << 20;

/// A place for a string, number or boolean, or for the key of a map.
#[derive(Clone, Debug)]
pub struct Argument {
    pub position: Position,
    /// The nearest property name.
    pub name: String,
    /// Its own title and description, else the nearest parent's.
    pub description: String,
    pub format: Option<String>,
    pub pattern: Option<String>,
    pub default: Option<Value>,
    /// Its own examples, then what its parents' defaults and examples hold here.
    pub examples: Vec<Value>,
    /// The values of `enum` and `const`, and the booleans.
    pub choices: Vec<Value>,
    /// Required all the way from the root. The first entry of a required list or map counts.
    pub required: bool,
    /// Some branch takes a string that is not from an enum, or the default or an example is one.
    pub takes_text: bool,
    /// Some branch takes a number that is not from an enum.
    pub takes_number: bool,
    pub takes_integer_only: bool,
}

/// A position, with the subschemas that apply there under each branch of the unions above it.
#[derive(Clone, Debug, Default)]
pub struct Slot {
    pub position: Position,
    pub alternatives: Vec<Vec<NodeId>>,
}

/// A slot waiting to be looked at, with what it inherits.
#[derive(Default)]
struct Visit {
    slot: Slot,
    /// Sorts into document order.
    order: Vec<usize>,
    ancestors: Vec<NodeId>,
    name: String,
    description: String,
    samples: Vec<Value>,
    required: bool,
}

impl Visit {
    fn bytes(&self) -> usize {
        self.slot.position.to_string().len() + self.description.len() + bytes_of(&self.samples)
    }
}

impl Argument {
    fn bytes(&self) -> usize {
        let texts = self.format.iter().chain(&self.pattern).chain([&self.description]);
        texts.map(String::len).sum::<usize>()
            + bytes_of(self.default.iter().chain(&self.examples).chain(&self.choices))
    }
}

fn bytes_of<'v>(values: impl IntoIterator<Item = &'v Value>) -> usize {
    values.into_iter().map(|value| value.to_string().len()).sum()
}

/// The positions of a schema.
#[derive(Debug, Default)]
pub(super) struct Survey {
    pub slots: Vec<Slot>,
    pub arguments: Vec<Argument>,
    pub argument_index: HashMap<Position, usize>,
    /// Whether a limit left some out.
    pub is_partial: bool,
}

pub(super) fn survey(schema: &Schema) -> Survey {
    let root = Slot { position: Position::default(), alternatives: vec![vec![NodeId::ROOT]] };
    let mut queue = VecDeque::from([Visit { slot: root, required: true, ..Visit::default() }]);
    let mut found = Vec::new();
    let (mut work, mut bytes) = (0, 0);
    let mut is_partial = false;
    while let Some(mut visit) = queue.pop_front() {
        if bytes >= MAX_BYTES {
            is_partial = true;
            break;
        }
        let mut lists = Vec::new();
        for nodes in &visit.slot.alternatives {
            if work >= MAX_WORK {
                is_partial = true;
                break;
            }
            let shapes = schema.shapes(nodes);
            work += shapes.iter().flat_map(|shape| schema.parts(shape)).map(weight).sum::<usize>();
            lists.push(shapes);
        }
        let shapes: Vec<_> = lists.iter().flat_map(|shapes| shapes.iter()).collect();
        if shapes.is_empty() {
            continue;
        }
        let mut parts = shapes.iter().flat_map(|shape| schema.parts(shape));
        if let Some(described) = parts.find(|node| !node.description.is_empty()) {
            visit.description.clone_from(&described.description);
        }
        let free = MAX_SLOTS.saturating_sub(found.len() + queue.len() + 1);
        // Children may inherit a quarter of the bytes that are left, since each adds its own text later.
        let affordable =
            (MAX_BYTES - bytes) / 4 / (1 + visit.slot.position.to_string().len() + visit.description.len());
        let room = if visit.order.len() < MAX_SCHEMA_DEPTH { free.min(affordable.max(1)) } else { 0 };
        // One more than there is room for shows whether any is left out.
        let mut children = children(schema, &visit, &shapes, room + 1);
        is_partial |= children.len() > room;
        children.truncate(room);
        bytes += children.iter().map(Visit::bytes).sum::<usize>();
        queue.extend(children);
        let argument = leaf(schema, &visit, &shapes);
        bytes += argument.as_ref().map_or(0, Argument::bytes);
        found.push((visit.order, visit.slot, argument));
    }
    found.sort_by(|left, right| left.0.cmp(&right.0));
    let arguments: Vec<_> = found.iter_mut().filter_map(|(.., argument)| argument.take()).collect();
    let argument_index = arguments.iter().map(|argument| argument.position.clone()).zip(0..).collect();
    let slots = found.into_iter().map(|(_, slot, _)| slot).collect();
    Survey { slots, arguments, argument_index, is_partial }
}

/// The steps into a value of one shape, each with its subschemas and whether it is required.
fn steps(schema: &Schema, shape: &Shape, is_root: bool, room: usize) -> Vec<(Segment, Vec<NodeId>, bool)> {
    let mut steps = Vec::new();
    if shape.kind == JsonType::Array {
        let open = shape.tuple_len == 0 || !schema.item_nodes(shape, shape.tuple_len).is_empty();
        let count = (shape.tuple_len + usize::from(open)).min(shape.limits.max_items.unwrap_or(room));
        for index in 0..count.min(room) {
            let required = index < shape.limits.min_items.max(1);
            steps.push((Segment::Item(index), schema.item_nodes(shape, index), required));
        }
        return steps;
    }
    for name in shape.properties.iter().take(room) {
        let required = shape.limits.required.contains(name);
        steps.push((Segment::Property(name.clone()), schema.property_nodes(shape, name), required));
    }
    let required = shape.properties.is_empty() && !is_root;
    for key in shape.keys.iter().take(room) {
        let mut patterns = schema.parts(shape).flat_map(|node| &node.pattern_properties);
        let value = match patterns.find(|(pattern, _)| key.contains(pattern)) {
            Some((_, value)) => vec![*value],
            None => {
                schema.parts(shape).filter_map(|n| n.other_properties.or(n.unevaluated_properties)).collect()
            }
        };
        steps.extend([(Segment::Key, key.clone(), required), (Segment::AnyValue, value, required)]);
    }
    steps
}

fn is_container(shape: &Shape) -> bool {
    matches!(shape.kind, JsonType::Array | JsonType::Object) && shape.choices.is_none()
}

fn children(schema: &Schema, parent: &Visit, shapes: &[&Shape], room: usize) -> Vec<Visit> {
    let mut ancestors = parent.ancestors.clone();
    ancestors.extend(parent.slot.alternatives.iter().flatten());
    let samples = shapes.iter().flat_map(|shape| &shape.samples).chain(&parent.samples);
    let samples: Vec<_> = samples.take(MAX_EXAMPLES).collect();
    let mut children: Vec<Visit> = Vec::new();
    let mut indexes = HashMap::new();
    let mut demands = HashSet::new();
    for (branch, shape) in shapes.iter().enumerate().filter(|(_, shape)| is_container(shape)) {
        for (step, nodes, required) in steps(schema, shape, parent.order.is_empty(), room) {
            let repeats = !nodes.is_empty() && nodes.iter().all(|id| ancestors.contains(id));
            if repeats || (children.len() == room && !indexes.contains_key(&step)) {
                continue;
            }
            let index = *indexes.entry(step.clone()).or_insert(children.len());
            if index == children.len() {
                let inward = Position(vec![step.clone()]);
                let name = if let Segment::Property(name) = &step { name } else { &parent.name };
                children.push(Visit {
                    order: [&parent.order[..], &[index]].concat(),
                    ancestors: ancestors.clone(),
                    name: name.clone(),
                    description: parent.description.clone(),
                    samples: samples.iter().filter_map(|sample| inward.read(sample)).collect(),
                    required: parent.required,
                    slot: Slot { position: parent.slot.position.join(step), alternatives: Vec::new() },
                });
            }
            let alternatives = &mut children[index].slot.alternatives;
            if alternatives.len() < MAX_ALTERNATIVES && !alternatives.contains(&nodes) {
                alternatives.push(nodes);
            }
            if required {
                demands.insert((index, branch));
            }
        }
    }
    for (index, child) in children.iter_mut().enumerate() {
        child.required &= (0..shapes.len()).all(|branch| demands.contains(&(index, branch)));
    }
    children
}

fn leaf(schema: &Schema, visit: &Visit, shapes: &[&Shape]) -> Option<Argument> {
    let parts = || shapes.iter().flat_map(|shape| schema.parts(shape));
    let misstates_text = parts().any(|node| node.misstates_text);
    let scalars = || shapes.iter().filter(|shape| !is_container(shape) && shape.kind != JsonType::Null);
    if visit.order.is_empty() || (scalars().next().is_none() && !misstates_text) {
        return None;
    }
    let takes = |kind| scalars().any(|shape| shape.kind == kind && shape.choices.is_none());
    let default = parts().find_map(|node| node.default.clone());
    let own_examples = || parts().flat_map(|node| &node.examples);
    let choices = distinct(scalars().flat_map(|shape| shape.choices.iter().flatten()));
    let shows_text = choices.is_empty() && default.iter().chain(own_examples()).any(Value::is_string);
    Some(Argument {
        position: visit.slot.position.clone(),
        name: visit.name.clone(),
        description: visit.description.clone(),
        format: scalars().find_map(|shape| shape.format.clone()),
        pattern: scalars().find_map(|shape| shape.limits.patterns.first().cloned()),
        default: default.clone(),
        examples: distinct(own_examples().chain(&visit.samples).take(MAX_EXAMPLES)),
        choices,
        required: visit.required,
        takes_text: takes(JsonType::String) || shows_text || misstates_text,
        takes_number: takes(JsonType::Integer) || takes(JsonType::Number),
        takes_integer_only: takes(JsonType::Integer) && !takes(JsonType::Number),
    })
}

fn distinct<'v>(values: impl Iterator<Item = &'v Value>) -> Vec<Value> {
    let mut seen = HashSet::new();
    values.filter(|value| seen.insert(*value)).cloned().collect()
}
