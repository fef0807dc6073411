//! Prints what the poisoning classifier sees, for `benchmarks/poisoning/dev/train.py`.
//!
//! Each line of input is an example of that folder. Each line of output holds the features of its sentences.

use std::error::Error;
use std::io::{BufRead, stdin};

use serde_json::{Value, json};
use toolcanary_scan::poison::{Context, Siblings, TextKind, classifier_inputs};

fn main() -> Result<(), Box<dyn Error>> {
    for line in stdin().lock().lines() {
        let example: Value = serde_json::from_str(&line?)?;
        let own_arguments: Vec<String> = serde_json::from_value(example["arguments"].clone())?;
        let context = Context {
            kind: if example["kind"] == "schema" { TextKind::Schema } else { TextKind::Description },
            own_tool: example["tool"].as_str().ok_or("an example has no tool")?,
            own_arguments: &own_arguments,
            siblings: &Siblings::default(),
        };
        println!(
            "{}",
            json!(classifier_inputs(example["text"].as_str().ok_or("an example has no text")?, &context))
        );
    }
    Ok(())
}
