//! Arguments that are valid under a tool's schema: built, placed, mutated and shrunk.
//!
//! Everything here is a pure function of its inputs, the random generator included.

mod build;
mod containers;
mod edges;
mod hosts;
mod mutate;
mod numbers;
mod pattern;
mod place;
mod shrink;
mod sites;
#[cfg(test)]
mod tests;
mod text;

use rand::{RngExt, SeedableRng};
use serde_json::Value;
use toolcanary_contract::schema::{Argument, NodeId, Position, Schema, Step};

use build::{Builder, Style};
pub use edges::{edge_structures, edge_values};
pub use hosts::{defang, harmless_at};
pub use mutate::mutate;
pub use place::place;
pub use shrink::simplifications;

use crate::input::Rng;

/// The caller's preferred values for a position, best first. The first that is valid there is used.
pub type Hint<'a> = &'a dyn Fn(&Argument) -> Vec<Value>;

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
    let mut builder = Builder::new(schema, hint, Style::Random);
    builder.rng = Rng::seed_from_u64(rng.random());
    builder.arguments().unwrap_or_else(|_| minimal(schema, hint))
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
                waiting.extend(
                    items
                        .iter()
                        .enumerate()
                        .map(|(index, item)| (position.join(Step::Item(index)), name, item)),
                );
            }
            Value::Object(fields) => {
                waiting.extend(
                    fields.iter().map(|(key, field)| {
                        (position.join(Step::Property(key.clone())), key.as_str(), field)
                    }),
                );
            }
            Value::String(_) | Value::Number(_) => leaves.push((position, name, value)),
            Value::Null | Value::Bool(_) => {}
        }
    }
    leaves
}
