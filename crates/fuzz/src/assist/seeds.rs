//! The second stage, after ToFu: calls that get past each tool's own checks, for the search to start from.

use serde_json::{Value, json};
use toolcanary_report::{Question, Shape};

use super::{Assistant, brief, items, proposal};
use crate::search::ToolState;

const STAGE: &str = "seeds";
const INSTRUCTIONS: &str = "A fuzzer will put its own probes into each argument of the calls that you write. For \
    each of `tools`, write one or two short sequences that end in a benign call of it which succeeds. Follow every \
    format that its definition states, and make the calls that must come first. Let a second sequence take another \
    path through the tool, toward the checks in its `look_for`.";

impl Assistant<'_> {
    pub(super) fn write_seeds(&mut self, subjects: &mut [ToolState], most_questions: usize) {
        let brief = |subject: &ToolState| {
            let mut brief = brief::of(subject);
            brief["look_for"] = json!(subject.spec.contract.look_for);
            brief
        };
        for batch in self.batches(STAGE, &subjects.iter().map(brief).collect::<Vec<Value>>(), most_questions)
        {
            let shape =
                Shape::record([("sequences", Shape::list(2 * batch.tools.len(), proposal::shape(subjects)))]);
            let mut material = json!({"tools": batch.tools, "workspace": self.workspace()});
            if batch.range.len() < subjects.len() {
                material["all_tools"] = brief::outline(subjects);
            }
            let instructions = format!("{INSTRUCTIONS}\n\n{}", proposal::instructions());
            if let Some(exchange) =
                self.ask(Question::new(STAGE, &batch.topic, &instructions, material, shape))
            {
                self.queue(items(&exchange.answer["sequences"]), &exchange, subjects);
            }
        }
    }
}
