//! After AFuzz: from the root cause of a known bug to other places that may share it.

use serde_json::{Value, json};
use toolcanary_report::{AnswerSchema, Question};

use super::consultation::{items, text};
use super::proposer::Proposer;
use super::{brief, diversity, proposal};
use crate::search::{Search, WorkerPool};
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
    proposer: &mut Proposer,
    bugs: &[KnownBug],
    pool: &mut WorkerPool,
    max_questions: usize,
) {
    for proof in bugs.iter().flat_map(|bug| &bug.proof) {
        proposer.proposals.remember(&proof.input);
    }
    let order = diversity::order(&Vec::from_iter(bugs.iter().map(|bug| bug.account.as_str())), max_questions);
    let left = bugs.len() - order.len();
    if left > 0 {
        proposer
            .model
            .warn(format!("{left} known bugs did not fit the model's budget. Raise --model-budget."));
    }
    let instructions = proposal::instructions(INSTRUCTIONS);
    let mut tried: Vec<String> = Vec::new();
    for bug in order.into_iter().map(|index| &bugs[index]) {
        let search = pool.search();
        let tools = &search.targets.tools;
        let mut material = proposer.material(&search, &likeliest(&search, &bug.account));
        material["bug"] = json!(bug.account);
        material["tried"] = json!(tried);
        let scenarios = AnswerSchema::list(MAX_SCENARIOS, proposal::schema(tools));
        let schema =
            AnswerSchema::record([("root_cause", AnswerSchema::text(300)), ("scenarios", scenarios)]);
        drop(search);
        let question = Question::new(STAGE, &bug.name, &instructions, material, schema);
        if let Some(exchange) = proposer.model.ask(question) {
            let scenarios = items(&exchange.answer["scenarios"]);
            tried.extend(scenarios.iter().map(|it| text(&it["why"]).to_owned()));
            proposer.try_all(pool, scenarios, &exchange, false);
        }
    }
}

/// The briefs of the tools that are most like the account of a bug.
fn likeliest(search: &Search, account: &str) -> Vec<Value> {
    let bug = diversity::Words::of(account);
    let briefs = (0..search.targets.tools.len()).map(|index| brief::informed(search, index));
    let scored = briefs.map(|it| (diversity::Words::of(&it.to_string()).likeness(&bug), it));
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
