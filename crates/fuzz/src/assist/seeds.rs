//! The second stage, after ToFu: calls that get past each tool's own checks, for the search to start from.

use serde_json::json;
use toolcanary_report::{AnswerSchema, Question};

use super::brief;
use super::consultation::{Consultation, items};
use super::proposal::{self, Proposals};
use crate::search::ToolState;

const STAGE: &str = "seeds";
const INSTRUCTIONS: &str = "A fuzzer will put its own probes into each argument of the calls that you \
    write. For each of `tools`, write one or two short sequences that end in a benign call of it which \
    succeeds. Follow every format that its definition states, and make the calls that must come first. Let \
    a second sequence take another path through the tool, toward the checks in its `look_for`.";

pub(super) fn write(
    model: &mut Consultation,
    proposals: &mut Proposals,
    tools: &mut [ToolState],
    max_questions: usize,
) {
    let brief = |tool: &ToolState| {
        let mut brief = brief::of(tool);
        brief["look_for"] = json!(tool.spec.contract.look_for);
        brief
    };
    let instructions = proposal::instructions(INSTRUCTIONS);
    for batch in model.batches(STAGE, &Vec::from_iter(tools.iter().map(brief)), max_questions) {
        let sequences = AnswerSchema::list(2 * batch.range.len(), proposal::schema(tools));
        let schema = AnswerSchema::record([("sequences", sequences)]);
        let mut material = json!({"tools": batch.briefs, "workspace": proposals.workspace()});
        if batch.range.len() < tools.len() {
            material["all_tools"] = brief::outline(tools);
        }
        if let Some(exchange) = model.ask(Question::new(STAGE, &batch.topic, &instructions, material, schema))
        {
            proposals.queue(model, items(&exchange.answer["sequences"]), &exchange, tools);
        }
    }
}
