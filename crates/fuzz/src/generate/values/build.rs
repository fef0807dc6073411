//! Builds a value for a set of subschemas: aim at a shape, validate, and try again differently on a miss.

use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};
use serde_json::{Map, Value, json};
use toolcanary_contract::schema::{Kind, MAX_SCHEMA_DEPTH, NodeId, Position, Schema, Shape};

use super::hosts::Setting;
use super::{Hint, Rng, numbers, text};

/// How many values one builder may attempt, whatever the schema.
const FUEL: usize = 6000;
const RANDOM_RETRIES: usize = 24;
/// Below this depth, values hold only what the schema requires.
pub const ROOMY_DEPTH: usize = 12;

/// A valid value, or else the nearest miss.
pub type Built = Result<Value, Value>;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Style {
    Minimal,
    Full,
    Random,
}

pub struct Builder<'a> {
    pub schema: &'a Schema,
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
        let outer = (self.closing, self.ancestors.len());
        let recurs = !nodes.is_empty() && nodes.iter().all(|id| self.ancestors.contains(id));
        let deepest = if self.style == Style::Random { ROOMY_DEPTH / 2 } else { ROOMY_DEPTH };
        self.closing |= recurs || self.depth > deepest || self.fuel < FUEL / 2;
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
        self.closing = outer.0;
        self.ancestors.truncate(outer.1);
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
                    Ok(value) | Err(value) => drop(miss.get_or_insert(value)),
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
                Value::String(text) => Setting::of(shape, at).harmless(text).into(),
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
            Kind::Object => self.object(nodes, shape, at, Map::new()),
            Kind::Array => {
                let wanted = self.list_length(shape);
                self.list(shape, at, Vec::new(), wanted)
            }
            Kind::Integer | Kind::Number => {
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
                let pattern_cost = if built.is_ok() { 1 } else { 40 };
                self.spend(
                    value.as_str().map_or(0, str::len) / 256 + shape.limits.patterns.len() * pattern_cost,
                );
                built
            }
        }
    }
}

/// A value of each type but string.
fn assorted() -> Vec<Value> {
    vec![json!(1), json!(false), json!(0.5), json!(["sample"]), json!({"sample": "sample"}), Value::Null]
}
