//! After AFuzz: from the root cause of a known bug to other places that may share it.

use serde_json::{Value, json};
use toolcanary_report::{AnswerSchema, Question};

use super::consultation::{Consultation, items, text};
use super::proposal::{self, Proposals};
use super::{brief, diversity};
use crate::search::ToolState;
use crate::triage::KnownBug;

const STAGE: &str = "variants";
/// A bound on the length, and so the cost, of one answer.
const MAX_SCENARIOS: usize = 6;
/// Tools are shown in full up to this size, those most like the bug first.
const MAX_BRIEF_BYTES: usize = 12 << 10;
const INSTRUCTIONS: &str = "`bug` is a known flaw, in this server or in one like it. State its root cause. \
    Then propose scenarios: other tools and arguments of this server that may share that cause, each as a \
    sequence with a probe. Leave out the bug itself and the scenarios in `tried`.";

pub(super) fn propose(
    model: &mut Consultation,
    proposals: &mut Proposals,
    bugs: &[KnownBug],
    tools: &mut [ToolState],
    max_questions: usize,
) {
    for proof in bugs.iter().flat_map(|bug| &bug.proof) {
        proposals.remember(&proof.input);
    }
    let order = diversity::order(&Vec::from_iter(bugs.iter().map(|bug| bug.account.as_str())), max_questions);
    let left = bugs.len() - order.len();
    if left > 0 {
        model.warn(format!("{left} known bugs did not fit the model's budget. Raise --model-budget."));
    }
    let instructions = proposal::instructions(INSTRUCTIONS);
    let mut tried: Vec<String> = Vec::new();
    for bug in order.into_iter().map(|index| &bugs[index]) {
        let material = json!({
            "bug": bug.account, "tried": tried, "tools": likeliest(tools, &bug.account),
            "all_tools": brief::outline(tools), "workspace": proposals.workspace(),
        });
        let scenarios = AnswerSchema::list(MAX_SCENARIOS, proposal::schema(tools));
        let schema =
            AnswerSchema::record([("root_cause", AnswerSchema::text(300)), ("scenarios", scenarios)]);
        if let Some(exchange) = model.ask(Question::new(STAGE, &bug.name, &instructions, material, schema)) {
            let scenarios = items(&exchange.answer["scenarios"]);
            tried.extend(scenarios.iter().map(|it| text(&it["why"]).to_owned()));
            proposals.queue(model, scenarios, &exchange, tools);
        }
    }
}

/// The briefs of the tools that are most like the account of a bug.
fn likeliest(tools: &[ToolState], account: &str) -> Vec<Value> {
    let bug = diversity::Words::of(account);
    let scored =
        tools.iter().map(brief::of).map(|it| (diversity::Words::of(&it.to_string()).likeness(&bug), it));
    let mut scored: Vec<(f64, Value)> = scored.collect();
    scored.sort_by(|a, b| b.0.total_cmp(&a.0));
    let mut used = 0;
    let fits = |brief: &Value| {
        let has_room = used < MAX_BRIEF_BYTES;
        used += brief.to_string().len();
        has_room
    };
    scored.into_iter().map(|(_, brief)| brief).take_while(fits).collect()
}
