//! Builds a value for a set of subschemas: aim at a shape, validate, and try again differently on a miss.

use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};
use serde_json::{Map, Value, json};
use toolcanary_contract::schema::{
    Argument, JsonType, MAX_SCHEMA_DEPTH, NodeId, Position, Schema, Segment, Shape,
};

use super::hosts::HostContext;
use super::keys::{Object, missing_companion, step_to, undeclared_first};
use super::{numbers, text};
use crate::input::Rng;

/// How many values one builder may attempt, whatever the schema.
const FUEL: usize = 6000;
/// Random tries at a shape, for constraints such as `not` that nothing here aims at.
const RANDOM_RETRIES: usize = 24;
/// Adding optional properties one by one validates the object each time.
const MAX_GREEDY_ADDITIONS: usize = 128;
/// A text costs one unit of fuel for so many bytes, and a pattern that was not met, whose draws all ran, this much.
const BYTES_A_UNIT: usize = 256;
const FAILED_PATTERN_COST: usize = 40;
/// Below this depth, values hold only what the schema requires.
pub const ROOMY_DEPTH: usize = 12;

/// The caller's preferred values for a position, best first. The first that is valid there is used.
pub type Hint<'a> = &'a dyn Fn(&Argument) -> Vec<Value>;

/// A valid value, or else the nearest miss.
pub type Built = Result<Value, Value>;

/// How much a built value holds beyond what is required.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Style {
    Minimal,
    Full,
    Random,
}

/// Builds values under one schema, with a fixed amount of fuel so that it ends on any schema.
pub struct Builder<'a> {
    schema: &'a Schema,
    pub rng: Rng,
    pub style: Style,
    /// Build as little as the schema allows, so that recursion comes to an end.
    pub closing: bool,
    hint: Hint<'a>,
    fuel: usize,
    ancestors: Vec<NodeId>,
    depth: usize,
}

impl<'a> Builder<'a> {
    pub fn new(schema: &'a Schema, hint: Hint<'a>, style: Style) -> Self {
        let rng = Rng::seed_from_u64(0);
        Self { schema, rng, style, closing: false, hint, fuel: FUEL, ancestors: Vec::new(), depth: 0 }
    }

    /// It takes one draw from `rng`, however many it makes itself.
    pub fn random(schema: &'a Schema, hint: Hint<'a>, rng: &mut Rng) -> Self {
        Self { rng: Rng::seed_from_u64(rng.random()), ..Self::new(schema, hint, Style::Random) }
    }

    pub fn arguments(&mut self) -> Built {
        self.value(&[NodeId::ROOT], &Position::default(), &[])
    }

    /// Takes fuel for a piece of work, if there is any left.
    pub fn spend(&mut self, amount: usize) -> bool {
        let had_fuel = self.fuel > 0;
        self.fuel = self.fuel.saturating_sub(amount);
        had_fuel
    }

    /// A value that passes `nodes` and is none of `taken`.
    pub fn value(&mut self, nodes: &[NodeId], at: &Position, taken: &[Value]) -> Built {
        if self.depth > MAX_SCHEMA_DEPTH || !self.spend(1) {
            return Err(Value::Null);
        }
        let all_shapes = self.schema.shapes(nodes);
        let mut shapes: Vec<_> = all_shapes.iter().collect();
        let was_closing = self.closing;
        let ancestors_before = self.ancestors.len();
        let recurs = !nodes.is_empty() && nodes.iter().all(|id| self.ancestors.contains(id));
        let max_depth = if self.style == Style::Random { ROOMY_DEPTH / 2 } else { ROOMY_DEPTH };
        self.closing |= recurs || self.depth > max_depth || self.fuel < FUEL / 2;
        if self.closing {
            shapes.retain(|shape| shape.height != usize::MAX);
            shapes.sort_by_key(|shape| shape.height);
        } else if self.style == Style::Random {
            shapes.shuffle(&mut self.rng);
        }
        self.ancestors.extend(nodes);
        self.depth += 1;
        let built = self.search(nodes, shapes, at, taken);
        self.depth -= 1;
        self.closing = was_closing;
        self.ancestors.truncate(ancestors_before);
        built
    }

    /// A value that passes `nodes` by way of one shape.
    pub fn in_shape(&mut self, nodes: &[NodeId], shape: &Shape, at: &Position) -> Built {
        self.search(&[nodes, &shape.nodes].concat(), vec![shape], at, &[])
    }

    fn search(&mut self, nodes: &[NodeId], mut shapes: Vec<&Shape>, at: &Position, taken: &[Value]) -> Built {
        let schema = self.schema;
        let fits = |value: &Value| !taken.contains(value) && schema.accepts(nodes, value);
        if let Some(value) = self.preferred(&shapes, at, &fits) {
            return Ok(value);
        }
        let untyped = shapes.iter().any(|shape| shape.untyped) && !at.0.is_empty();
        let style = self.style;
        let calmer = (style != Style::Minimal).then_some(Style::Minimal);
        let (mut found, mut miss) = (None, None);
        for attempt in [style].into_iter().chain(calmer).chain([Style::Random; RANDOM_RETRIES]) {
            self.style = attempt;
            // A shape with a part that could not be built is not worth another attempt.
            shapes.retain(|shape| {
                if found.is_some() || !self.spend(1) {
                    return false;
                }
                let built = self.attempt(nodes, shape, at, taken.len(), &fits);
                let worth_retrying = built.is_ok();
                match built {
                    Ok(value) if fits(&value) => found = Some(value),
                    Ok(value) | Err(value) => {
                        miss.get_or_insert(value);
                    }
                }
                worth_retrying
            });
            if found.is_some() || shapes.is_empty() {
                break;
            }
        }
        self.style = style;
        let of_another_type = || assorted().into_iter().find(|value| untyped && fits(value));
        found.or_else(of_another_type).ok_or(miss.unwrap_or_default())
    }

    /// A hint, a default or an example.
    fn preferred(
        &mut self,
        shapes: &[&Shape],
        at: &Position,
        fits: &dyn Fn(&Value) -> bool,
    ) -> Option<Value> {
        let is_random = self.style == Style::Random;
        if is_random && self.rng.random_bool(0.5) {
            return None;
        }
        let argument = self.schema.argument(at);
        let mut values = argument.map(self.hint).unwrap_or_default();
        let samples =
            argument.into_iter().flat_map(|argument| argument.default.iter().chain(&argument.examples));
        let samples = samples.chain(shapes.iter().flat_map(|shape| &shape.samples));
        // Null exercises nothing, and the samples of a list or object reach its leaves as their examples.
        for sample in samples.filter(|sample| sample.is_string() || sample.is_number() || sample.is_boolean())
        {
            let admits = |shape: &&&Shape| shape.untyped || shape.kind.admits(sample);
            values.extend(shapes.iter().find(admits).map(|shape| match sample {
                Value::String(text) => HostContext::of(shape, at).harmless(text).into(),
                other => other.clone(),
            }));
        }
        if is_random {
            values.shuffle(&mut self.rng);
        }
        values.into_iter().find(fits)
    }

    /// One try at a shape. `Err` means that trying again would not help; `Ok` still needs validation.
    fn attempt(
        &mut self,
        nodes: &[NodeId],
        shape: &Shape,
        at: &Position,
        serial: usize,
        fits: &dyn Fn(&Value) -> bool,
    ) -> Built {
        let is_random = self.style == Style::Random;
        if let Some(choices) = &shape.choices {
            let start = if is_random { self.rng.random_range(0..choices.len().max(1)) } else { 0 };
            let found = choices[start..].iter().chain(&choices[..start]).find(|choice| fits(choice));
            return found.cloned().ok_or_else(|| choices.first().cloned().unwrap_or_default());
        }
        match shape.kind {
            JsonType::Object => self.object(nodes, shape, at, Map::new()),
            JsonType::Array => {
                let wanted = self.list_length(shape);
                self.list(shape, at, Vec::new(), wanted)
            }
            JsonType::Integer | JsonType::Number => {
                let mut values = if is_random { numbers::random(shape, &mut self.rng) } else { Vec::new() };
                values.extend(numbers::plain(shape, serial));
                Ok(values.iter().find(|value| fits(value)).or(values.first()).cloned().unwrap_or_default())
            }
            _ if is_random && shape.untyped && self.rng.random_bool(0.25) => {
                let mut values = assorted();
                Ok(values.swap_remove(self.rng.random_range(0..values.len())))
            }
            _ => {
                let built = text::build(shape, at, serial, is_random, &mut self.rng, fits);
                let (Ok(value) | Err(value)) = built.clone();
                let pattern_cost = if built.is_ok() { 1 } else { FAILED_PATTERN_COST };
                let length_cost = value.as_str().map_or(0, str::len) / BYTES_A_UNIT;
                self.spend(length_cost + shape.limits.patterns.len() * pattern_cost);
                built
            }
        }
    }

    /// Completes `object` with what the shape requires, and with what the style adds while `nodes` accept it.
    pub fn object(&mut self, nodes: &[NodeId], shape: &Shape, at: &Position, mut object: Object) -> Built {
        let mut complete = true;
        for name in shape.properties.iter().filter(|name| shape.limits.required.contains(name)) {
            complete &= self.add_property(shape, at, &mut object, name);
        }
        complete &= self.add_companions(shape, at, &mut object);
        complete &= self.reach_min_properties(shape, at, &mut object);
        if !complete {
            return Err(object.into());
        }
        let mut larger = object.clone();
        self.add_optional(shape, at, &mut larger);
        if larger.len() > object.len() {
            object = self.keep_valid_additions(nodes, shape, object, larger);
        }
        Ok(undeclared_first(shape, object).into())
    }

    /// Adds a property if it is missing, and says whether its value is valid.
    pub fn add_property(&mut self, shape: &Shape, at: &Position, object: &mut Object, name: &str) -> bool {
        if object.contains_key(name) {
            return true;
        }
        let built = self.value(&self.schema.property_nodes(shape, name), &at.join(step_to(shape, name)), &[]);
        let valid = built.is_ok();
        object.insert(name.to_owned(), built.unwrap_or_else(|miss| miss));
        valid
    }

    fn try_property(&mut self, shape: &Shape, at: &Position, object: &mut Object, name: &str) -> bool {
        let added = self.add_property(shape, at, object, name);
        if !added {
            object.shift_remove(name);
        }
        added
    }

    fn add_companions(&mut self, shape: &Shape, at: &Position, object: &mut Object) -> bool {
        while let Some(name) = missing_companion(shape, object) {
            if !self.try_property(shape, at, object, name) {
                return false;
            }
        }
        true
    }

    /// A key that passes `nodes`, and is neither declared nor in the object.
    pub fn new_key(
        &mut self,
        nodes: &[NodeId],
        shape: &Shape,
        at: &Position,
        object: &Object,
    ) -> Option<String> {
        let taken: Vec<Value> =
            object.keys().chain(&shape.properties).map(|key| key.as_str().into()).collect();
        self.value(nodes, &at.join(Segment::Key), &taken).ok()?.as_str().map(str::to_owned)
    }

    /// Adds one undeclared entry.
    pub fn add_entry(&mut self, shape: &Shape, at: &Position, object: &mut Object) -> bool {
        let start = if self.style == Style::Random { self.rng.random_range(0..=shape.keys.len()) } else { 0 };
        let mut sorts = shape.keys[start..].iter().chain(&shape.keys[..start]).chain([&shape.any_key]);
        sorts.any(|nodes| {
            let key = self.new_key(nodes, shape, at, object);
            key.is_some_and(|key| self.try_property(shape, at, object, &key))
        })
    }

    fn reach_min_properties(&mut self, shape: &Shape, at: &Position, object: &mut Object) -> bool {
        let mut declared = shape.properties.iter();
        while object.len() < shape.limits.min_properties {
            match declared.next() {
                Some(_) if self.style == Style::Random && self.rng.random_bool(0.25) => {}
                Some(name) => {
                    self.try_property(shape, at, object, name);
                }
                None if self.spend(object.len() / 16) && self.add_entry(shape, at, object) => {}
                None => return self.style == Style::Random,
            }
        }
        self.add_companions(shape, at, object)
    }

    fn add_optional(&mut self, shape: &Shape, at: &Position, object: &mut Object) {
        let is_random = self.style == Style::Random;
        for name in &shape.properties {
            let wanted = if is_random { self.rng.random_bool(0.5) } else { self.style == Style::Full };
            if wanted && !self.closing {
                self.try_property(shape, at, object, name);
            }
        }
        let is_map = shape.properties.is_empty();
        let entries = match self.style {
            _ if self.closing || shape.keys.is_empty() => 0,
            Style::Random if is_map => self.rng.random_range(0..=3),
            Style::Random => usize::from(self.rng.random_bool(0.25)),
            Style::Minimal if at.0.is_empty() => 0,
            Style::Minimal | Style::Full => usize::from(is_map && object.is_empty()),
        };
        for _ in 0..entries {
            self.add_entry(shape, at, object);
        }
        self.add_companions(shape, at, object);
    }

    fn keep_valid_additions(
        &mut self,
        nodes: &[NodeId],
        shape: &Shape,
        mut kept: Object,
        larger: Object,
    ) -> Object {
        if self.schema.accepts(nodes, &larger.clone().into()) {
            return larger;
        }
        // Twice, since one property may become valid only once a later one is there.
        for name in larger.keys().chain(larger.keys()).take(MAX_GREEDY_ADDITIONS) {
            if kept.contains_key(name) || !self.spend(1) {
                continue;
            }
            let mut trial = kept.clone();
            let mut next = Some(name);
            while let Some((name, value)) = next.and_then(|name| larger.get_key_value(name)) {
                trial.insert(name.clone(), value.clone());
                next = missing_companion(shape, &trial);
            }
            if self.schema.accepts(nodes, &trial.clone().into()) {
                kept = trial;
            }
        }
        kept
    }

    fn list_length(&mut self, shape: &Shape) -> usize {
        match self.style {
            _ if self.closing => 0,
            Style::Random => shape.limits.min_items.saturating_add(self.rng.random_range(0..=3)),
            Style::Minimal | Style::Full => shape.tuple_len.max(1),
        }
    }

    /// A list with the `settled` items at their indexes, grown to `wanted` items if it can be.
    pub fn list(
        &mut self,
        shape: &Shape,
        at: &Position,
        settled: Vec<Option<Value>>,
        wanted: usize,
    ) -> Built {
        let schema = self.schema;
        let min = shape.limits.min_items.max(settled.len());
        let max = shape.limits.max_items.unwrap_or(usize::MAX).max(min);
        let mut taken: Vec<_> = settled.iter().flatten().cloned().collect();
        // For each `contains`, how many more items must match it.
        let mut owed = shape.contains.clone();
        let pay = |owed: &mut Vec<(NodeId, usize)>, item: &Value| {
            for (_, count) in owed.iter_mut().filter(|(node, _)| schema.accepts(&[*node], item)) {
                *count = count.saturating_sub(1);
            }
        };
        for item in &taken {
            pay(&mut owed, item);
        }
        let mut settled = settled.into_iter();
        let mut items = Vec::new();
        while items.len() < max {
            if let Some(item) = settled.next().flatten() {
                items.push(item);
                continue;
            }
            let index = items.len();
            let debt = owed.iter().find(|(_, count)| *count > 0).map(|(node, _)| *node);
            if index >= min.max(wanted) && debt.is_none() {
                break;
            }
            let nodes = schema.item_nodes(shape, index);
            let at = at.join(Segment::Item(index.min(shape.tuple_len)));
            let avoid = if shape.limits.unique_items { &taken[..] } else { &[] };
            let paying = debt.and_then(|node| self.value(&[&nodes[..], &[node]].concat(), &at, avoid).ok());
            if debt.is_some() && paying.is_none() && index >= shape.tuple_len {
                return Err(items.into());
            }
            match paying.map_or_else(|| self.value(&nodes, &at, avoid), Ok) {
                Ok(item) => {
                    pay(&mut owed, &item);
                    taken.push(item.clone());
                    items.push(item);
                }
                Err(miss) if index < min => return Err(items.into_iter().chain([miss]).collect()),
                Err(_) => break,
            }
        }
        Ok(items.into())
    }
}

/// A value of each type but string.
fn assorted() -> Vec<Value> {
    vec![json!(1), json!(false), json!(0.5), json!(["sample"]), json!({"sample": "sample"}), Value::Null]
}
