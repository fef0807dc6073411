//! The later turns of the loop. In each round a prober proposes sequences, and an auditor reads their results.

use serde_json::{Value, json};
use toolcanary_report::{AnswerSchema, Question, some_of};
use toolcanary_text::shorten;
use tracing::debug;

use super::consultation::Consultation;
use super::proposer::{Proposer, Request};
use super::{auditing, brief};
use crate::search::{Search, WorkerPool};

/// The names of stages that can each have a model of their own.
pub const SUPERVISOR: &str = "supervisor";
pub const PROBER: &str = "prober";

const TOOLS_A_ROUND: usize = 8;
const SEQUENCES_A_ROUND: usize = 8;
const ROUNDS_A_TOOL: usize = 3;
/// The prober and the supervisor are shown the results of the last two rounds.
const MAX_REMEMBERED: usize = 2 * SEQUENCES_A_ROUND;

const SUPERVISING: &str = "A fuzzer has searched the server for a while. Pick the tool where a few \
    thoughtful calls are likeliest to show a flaw that is not yet `found`: one that was never reached, or \
    one that handles files, programs, addresses or queries. `earlier` has what was tried, with the \
    verdicts on it. Stop when no tool is worth it.";
const PROBING: &str = "Propose sequences that end in one of `tools`. Begin with those that were not reached: \
    read their errors, and get past them. For the others, aim a probe at what they touch, in a form that \
    their own checks let through, or test their logic with an assertion. Learn from the `earlier` results, \
    and repeat none of them. Propose none if nothing is left that is worth trying.";

/// Runs rounds until no tool is left, or the budget has no room for a whole one.
pub(super) fn run(proposer: &mut Proposer, pool: &mut WorkerPool, has_supervisor: bool) {
    // The last question is kept for the assumptions that the rest of the search breaks.
    let cost = 2 + usize::from(has_supervisor) + usize::from(!proposer.sources.is_empty());
    let mut rounds = vec![0; pool.search().targets.tools.len()];
    let mut results: Vec<Value> = Vec::new();
    loop {
        let search = pool.search();
        let mut open: Vec<usize> = (0..rounds.len()).filter(|it| rounds[*it] < ROUNDS_A_TOOL).collect();
        open.sort_by_key(|it| (search.targets.tools[*it].is_reached(), rounds[*it]));
        if open.is_empty() {
            return;
        }
        if proposer.model.questions_left() < cost || search.calls_left() == 0 {
            let flag = if search.calls_left() == 0 { "--calls" } else { "--model-budget" };
            let unprobed =
                open.iter().filter(|it| rounds[**it] == 0).map(|it| search.targets.tools[*it].name());
            let names = some_of(&Vec::from_iter(unprobed));
            let rest = if names.is_empty() { names } else { format!(" These tools had none: {names}.") };
            return proposer
                .model
                .warn(format!("Probing ended, since {flag} has no room for a round.{rest}"));
        }
        let earlier = &results[results.len().saturating_sub(MAX_REMEMBERED)..];
        if has_supervisor {
            let Some(picked) = supervise(&proposer.model, &search, &open, &rounds, earlier) else { return };
            open = vec![picked];
        }
        open.truncate(TOOLS_A_ROUND);
        let briefs: Vec<Value> = open.iter().map(|it| brief::informed(&search, *it)).collect();
        drop(search);
        let request = Request {
            stage: PROBER,
            instructions: PROBING,
            briefs: &briefs,
            earlier,
            max_sequences: SEQUENCES_A_ROUND,
            is_audited: true,
        };
        let mut tried = proposer.take_turn(pool, &request).unwrap_or_default();
        for tool in open {
            rounds[tool] += if tried.is_empty() { ROUNDS_A_TOOL } else { 1 };
        }
        auditing::audit(&mut proposer.model, pool, &briefs, &mut tried);
        results.extend(tried.into_iter().map(|it| it.result));
    }
}

/// The index of the tool to probe next.
fn supervise(
    model: &Consultation,
    search: &Search,
    open: &[usize],
    rounds: &[usize],
    earlier: &[Value],
) -> Option<usize> {
    let tools = &search.targets.tools;
    let row = |index: &usize| {
        let tool = &tools[*index];
        json!({
            "name": tool.name(), "description": shorten(&tool.spec.tool.description, 100),
            "reached": tool.is_reached(), "found": search.candidates.alarms_of(*index), "rounds": rounds[*index],
        })
    };
    let verdict = |it: &Value| json!({"why": it["why"], "proved": it["proved"], "auditor": it["auditor"]});
    let material = json!({"tools": Vec::from_iter(open.iter().map(row)), "earlier": Vec::from_iter(earlier.iter().map(verdict))});
    let schema = AnswerSchema::record([
        ("reason", AnswerSchema::text(120)),
        ("action", AnswerSchema::one_of(["probe", "stop"])),
        ("tool", brief::name_among(open.iter().map(|index| &tools[*index]))),
    ]);
    let answer = &model.ask(Question::new(SUPERVISOR, "", SUPERVISING, material, schema))?.answer;
    debug!(%answer, "the supervisor has chosen");
    open.iter().copied().find(|index| answer["action"] == "probe" && answer["tool"] == tools[*index].name())
}
