//! The parsers of this crate, for the target in `fuzz/`.

use std::path::Path;

use serde_json::{Value, json};
use toolcanary_protocol::{Reply, Tool};

use crate::schema::Schema;
use crate::{Expression, ToolContract, is_refusal};

/// `None` if the input was refused.
pub fn read(parser: &str, input: &[u8], _scratch: &Path) -> Option<()> {
    match parser {
        "tool" => tool(serde_json::from_slice(input).ok()?),
        "expression" => expression(str::from_utf8(input).ok()?),
        _ => None,
    }
}

fn tool(definition: Value) -> Option<()> {
    let tool = Tool::parse(definition).ok()?;
    let schema = Schema::compile(&tool.input_schema).ok()?;
    schema.is_valid(&tool.raw["example"]);
    is_refusal(&Reply::from_outcome(Ok(tool.raw["reply"].clone())));
    let contract = ToolContract::infer(&tool, &schema, None);
    assert!(contract.roles.iter().map(|(at, _)| at).eq(schema.arguments().iter().map(|it| &it.position)));
    Some(())
}

fn expression(text: &str) -> Option<()> {
    let expression = Expression::try_from(text.to_owned()).ok()?;
    expression.boundary_values();
    let arguments = json!({"count": 3, "share": 0.5, "name": "é a", "tags": ["a", "b"], "none": null});
    expression.holds(&json!({"args": arguments})).ok().map(|_| ())
}

#[cfg(test)]
#[path = "../../../fuzz/src/seeds.rs"]
mod seeds;
