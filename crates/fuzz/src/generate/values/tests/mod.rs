mod awkward;
mod behaviour;
mod generated;

use rand::SeedableRng;
use serde_json::{Value, json};
use toolcanary_contract::schema::{Argument, Position, Schema, Segment};

use super::*;

fn no_hint(_: &Argument) -> Vec<Value> {
    Vec::new()
}

fn compile(document: &Value) -> Schema {
    Schema::compile(document).unwrap()
}

fn position(names: &[&str]) -> Position {
    Position(names.iter().map(|name| Segment::Property((*name).to_owned())).collect())
}

/// A tool with one required argument, `v`.
fn taking(property: Value) -> Value {
    json!({"type": "object", "properties": {"v": property}, "required": ["v"]})
}

/// What every function of the module makes of a schema, each with the function's name.
fn everything(schema: &Schema, seed: u64) -> Vec<(&'static str, Value)> {
    let mut rng = Rng::seed_from_u64(seed);
    let (least, most) = (minimal(schema, &no_hint), full(schema, &no_hint));
    let mut made = vec![("minimal", least.clone()), ("full", most.clone())];
    made.extend(branches(schema, &no_hint).into_iter().map(|value| ("branches", value)));
    made.extend(simplifications(schema, &most).into_iter().map(|value| ("simplifications", value)));
    made.extend(edge_structures(schema, &least).into_iter().map(|(_, value)| ("edge_structures", value)));
    for _ in 0..4 {
        let value = random(schema, &mut rng, &no_hint);
        made.extend(
            mutate(schema, &value, &mut rng, &["word".into()], &no_hint).map(|value| ("mutate", value)),
        );
        made.push(("random", value));
    }
    for argument in schema.arguments().iter().take(12) {
        for value in edge_values(argument, schema).into_iter().take(2).chain([json!("probe")]) {
            if let Some(placed) = place(schema, &least, &argument.position, value.clone(), &no_hint) {
                assert_eq!(
                    argument.position.read(&placed),
                    Some(value),
                    "{:?} in {placed}",
                    argument.position
                );
                made.push(("place", placed));
            }
        }
    }
    made
}

/// Judges by the jsonschema crate alone, given the whole document.
fn assert_all_valid(document: &Value, seed: u64) {
    let judge = jsonschema::options().should_validate_formats(false).build(document).unwrap();
    for (source, value) in everything(&compile(document), seed) {
        assert!(judge.is_valid(&value), "{source} made {value} for {document}");
    }
}
