//! Prints what the poisoning networks see, for `benchmarks/poisoning/dev/train.py`.
//!
//! Each line of input is an example of that folder. Each line of output holds, for each of its sentences,
//! where it starts and its inputs in hex.

use std::error::Error;
use std::io::{BufRead, stdin};

use data_encoding::HEXLOWER;
use serde_json::Value;
use toolcanary_scan::poison::{Context, Siblings, TextKind, network_inputs};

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
        for (start, inputs) in network_inputs(
            example["text"].as_str().ok_or("an example has no text")?,
            &context,
            example["as_glossed"] == true,
        ) {
            print!("{start}:{} ", HEXLOWER.encode(&inputs));
        }
        println!();
    }
    Ok(())
}
