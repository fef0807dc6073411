//! Arguments that are valid under a tool's schema: built, placed, mutated and shrunk.
//!
//! Everything here is a pure function of its inputs, the random generator included.

mod build;
mod edges;
mod hosts;
mod keys;
mod mutate;
mod numbers;
mod parts;
mod pattern;
mod place;
mod shrink;
#[cfg(test)]
mod tests;
mod text;

use serde_json::Value;
use toolcanary_contract::schema::{NodeId, Position, Schema, Segment};

use build::{Builder, Hint, Style};
pub use edges::{edge_structures, edge_values};
pub use hosts::{defang, harmless_at};
pub use keys::property_name;
pub use mutate::mutate;
pub use pattern::example_of;
pub use place::place;
pub use shrink::simplifications;

use crate::input::Rng;

/// Each branch costs a call. Four times as many are tried, since many come out invalid or alike.
const MAX_BRANCHES: usize = 64;

/// Only the required properties, with one entry in each list and map. A best effort if nothing is valid.
pub fn minimal(schema: &Schema, hint: Hint) -> Value {
    let built = Builder::new(schema, hint, Style::Minimal).arguments();
    let (Ok(value) | Err(value)) = built;
    if value.is_object() { value } else { Value::Object(Default::default()) }
}

/// The optional properties too, as many as stay valid.
pub fn full(schema: &Schema, hint: Hint) -> Value {
    Builder::new(schema, hint, Style::Full).arguments().unwrap_or_else(|_| minimal(schema, hint))
}

/// Random arguments, which take the hints about half of the time.
pub fn random(schema: &Schema, rng: &mut Rng, hint: Hint) -> Value {
    Builder::random(schema, hint, rng).arguments().unwrap_or_else(|_| minimal(schema, hint))
}

/// Minimal arguments for each branch of each union, a list of types included. The null branches come last.
pub fn branches(schema: &Schema, hint: Hint) -> Vec<Value> {
    let base = minimal(schema, hint);
    let mut forks = Vec::new();
    for slot in schema.slots() {
        for nodes in &slot.alternatives {
            let shapes = schema.shapes(nodes);
            if shapes.len() > 1 && forks.len() < 4 * MAX_BRANCHES {
                forks.extend((0..shapes.len()).map(|index| (&slot.position, nodes, shapes.clone(), index)));
            }
        }
    }
    forks.sort_by_key(|(_, _, shapes, index)| shapes[*index].kind.admits(&Value::Null));
    let in_branch = |position: &Position, nodes: &[NodeId], shape| {
        let value = Builder::new(schema, hint, Style::Minimal).in_shape(nodes, shape, position).ok()?;
        place(schema, &base, position, value, hint).filter(|whole| schema.is_valid(whole))
    };
    let candidates =
        forks.iter().filter_map(|(at, nodes, shapes, index)| in_branch(at, nodes, &shapes[*index]));
    distinct(candidates).take(MAX_BRANCHES).collect()
}

fn distinct(values: impl IntoIterator<Item = Value>) -> impl Iterator<Item = Value> {
    let mut seen = std::collections::HashSet::new();
    values.into_iter().filter(move |value| seen.insert(value.clone()))
}

/// Each string and number in `arguments`, with its position and the name of the nearest property.
pub fn leaves(arguments: &Value) -> Vec<(Position, &str, &Value)> {
    let mut leaves = Vec::new();
    let mut waiting = vec![(Position::default(), "", arguments)];
    while let Some((position, name, value)) = waiting.pop() {
        match value {
            Value::Array(items) => {
                for (index, item) in items.iter().enumerate() {
                    waiting.push((position.join(Segment::Item(index)), name, item));
                }
            }
            Value::Object(fields) => {
                for (key, field) in fields {
                    waiting.push((position.join(Segment::Property(key.clone())), key, field));
                }
            }
            Value::String(_) | Value::Number(_) => leaves.push((position, name, value)),
            Value::Null | Value::Bool(_) => {}
        }
    }
    leaves
}
