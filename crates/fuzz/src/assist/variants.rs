//! After AFuzz: from the root cause of a known bug to other places that may share it.

use serde_json::{Value, json};
use toolcanary_report::{Question, Shape};

use super::{Assistant, brief, diversity, items, proposal, text};
use crate::input::marker::fingerprint;
use crate::search::ToolState;

const STAGE: &str = "variants";
const MOST_SCENARIOS: usize = 6;
/// Tools are shown in full up to this size, those most like the bug first.
const ROOM_FOR_TOOLS: usize = 12 << 10;
const INSTRUCTIONS: &str = "`bug` is a known flaw, in this server or in one like it. State its root cause. Then propose \
    scenarios: other tools and arguments of this server that may share that cause, each as a sequence with a probe. \
    Leave out the bug itself and the scenarios in `tried`.";

impl Assistant<'_> {
    pub(super) fn propose_variants(&mut self, subjects: &mut [ToolState], most_questions: usize) {
        let bugs = self.known_bugs;
        let known = bugs
            .iter()
            .flat_map(|bug| &bug.proof)
            .map(|it| fingerprint(&(&it.input.calls, &it.input.bindings)));
        self.scenarios.extend(known);
        let order =
            diversity::order(&Vec::from_iter(bugs.iter().map(|bug| bug.account.as_str())), most_questions);
        if order.len() < bugs.len() {
            let left = bugs.len() - order.len();
            self.warnings
                .push(format!("{left} known bugs did not fit the model's budget. Raise --model-budget."));
        }
        let mut tried: Vec<String> = Vec::new();
        for bug in order.into_iter().map(|index| &bugs[index]) {
            let material = json!({
                "bug": bug.account, "tried": tried, "tools": likeliest(subjects, &bug.account),
                "all_tools": brief::outline(subjects), "workspace": self.workspace(),
            });
            let scenarios = Shape::list(MOST_SCENARIOS, proposal::shape(subjects));
            let shape = Shape::record([("root_cause", Shape::text(300)), ("scenarios", scenarios)]);
            let instructions = format!("{INSTRUCTIONS}\n\n{}", proposal::instructions());
            if let Some(exchange) = self.ask(Question::new(STAGE, &bug.name, &instructions, material, shape))
            {
                let scenarios = items(&exchange.answer["scenarios"]);
                tried.extend(scenarios.iter().map(|it| text(&it["why"]).to_owned()));
                self.queue(scenarios, &exchange, subjects);
            }
        }
    }
}

fn likeliest(subjects: &[ToolState], account: &str) -> Vec<Value> {
    let bug = diversity::Words::of(account);
    let scored =
        subjects.iter().map(brief::of).map(|it| (diversity::Words::of(&it.to_string()).likeness(&bug), it));
    let mut scored: Vec<(f64, Value)> = scored.collect();
    scored.sort_by(|a, b| b.0.total_cmp(&a.0));
    let mut used = 0;
    let fits = |brief: &Value| {
        let has_room = used < ROOM_FOR_TOOLS;
        used += brief.to_string().len();
        has_room
    };
    scored.into_iter().map(|(_, brief)| brief).take_while(fits).collect()
}
