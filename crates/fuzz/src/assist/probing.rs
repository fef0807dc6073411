//! Adaptive probing: a supervisor picks a tool, a prober proposes sequences for it, and an auditor reads the results.

use std::collections::BTreeMap;

use serde_json::{Value, json};
use toolcanary_report::{AnswerSchema, Question};
use toolcanary_sandbox::{EffectKind, MARKER_PREFIX};
use toolcanary_text::shorten;
use tracing::debug;

use super::brief;
use super::consultation::{Consultation, MIN_QUOTE, items, text};
use super::proposal::{self, Proposals};
use crate::input::{Claim, Input};
use crate::observation::{Fault, Run};
use crate::search::WorkerPool;

/// The names of the stages that can each have a model of their own.
pub const SUPERVISOR: &str = "supervisor";
pub const PROBER: &str = "prober";
pub const AUDITOR: &str = "auditor";

// A round costs three questions, so these spread a small budget over several tools.
const SEQUENCES_A_ROUND: usize = 3;
const ROUNDS_A_TOOL: usize = 3;
/// The prober is shown the results of the last two rounds.
const MAX_REMEMBERED: usize = 2 * SEQUENCES_A_ROUND;

const SUPERVISING: &str = "A fuzzer has searched the server for a while. Pick the tool where a few \
    thoughtful calls are likeliest to show a flaw that is not yet `found`: one that was never reached, or \
    one that handles files, programs, addresses or queries. Stop when none is worth it.";
const PROBING: &str = "Propose sequences of calls that end in `tool`. If it was never reached, read its \
    errors and get past them. Otherwise aim a probe at what its effects show that it touches, in a form \
    that its own checks let through. Learn from the `earlier` results, and repeat none of them.";
const AUDITING: &str = "Judge each result. It is `evidence` if the reply shows that the tool did or told \
    what its definition rules out, a `false-alarm` if the tool refused or did what it says, and otherwise \
    `unclear`. For evidence, `quote` is the part of the last reply that shows it, exactly.";

/// For each tool, the results of each of its rounds.
type Rounds = BTreeMap<usize, Vec<Vec<Value>>>;

/// Runs rounds until the supervisor stops, or only the `kept` questions are left.
pub(super) fn run(model: &mut Consultation, proposals: &mut Proposals, pool: &mut WorkerPool, kept: usize) {
    let mut rounds = Rounds::new();
    while pool.search().calls_left() > 0 {
        // A pick would leave nothing for the prober.
        if (1..2 + kept).contains(&model.questions_left()) {
            model.warn("Probing ended because the model's budget is spent.".to_owned());
            return;
        }
        let Some(tool) = supervise(model, pool, &rounds) else { return };
        let earlier = rounds.entry(tool).or_default();
        let inputs = propose(model, proposals, pool, tool, &earlier.concat());
        let mut tried = try_all(pool, tool, inputs);
        audit(model, pool, tool, &mut tried);
        earlier.push(tried.into_iter().map(|(_, result)| result).collect());
    }
}

/// The index of the tool to probe next.
fn supervise(model: &Consultation, pool: &WorkerPool, rounds: &Rounds) -> Option<usize> {
    let search = pool.search();
    let tools = &search.targets.tools;
    let rounds_of = |index: &usize| rounds.get(index).map_or(0, Vec::len);
    let open: Vec<usize> = (0..tools.len()).filter(|it| rounds_of(it) < ROUNDS_A_TOOL).collect();
    if open.is_empty() {
        return None;
    }
    let row = |index: &usize| {
        let tool = &tools[*index];
        json!({
            "name": tool.name(), "description": shorten(&tool.spec.tool.description, 100),
            "reached": tool.has_succeeded(), "found": search.candidates.alarms_of(*index),
            "rounds": rounds_of(index),
        })
    };
    let material = json!({"tools": Vec::from_iter(open.iter().map(row))});
    let schema = AnswerSchema::record([
        ("reason", AnswerSchema::text(120)),
        ("action", AnswerSchema::one_of(["probe", "stop"])),
        ("tool", brief::name_among(open.iter().map(|index| &tools[*index]))),
    ]);
    let answer = &model.ask(Question::new(SUPERVISOR, "", SUPERVISING, material, schema))?.answer;
    debug!(%answer, "the supervisor has chosen");
    open.into_iter().find(|index| answer["action"] == "probe" && answer["tool"] == tools[*index].name())
}

fn propose(
    model: &mut Consultation,
    proposals: &mut Proposals,
    pool: &mut WorkerPool,
    index: usize,
    earlier: &[Value],
) -> Vec<Input> {
    let benign = pool.search().targets.tools[index].benign().cloned();
    let sample =
        benign.and_then(|input| pool.try_now(Input { origin: None, ..input })).map(|it| result(&it.run));
    let earlier = &earlier[earlier.len().saturating_sub(MAX_REMEMBERED)..];
    let search = pool.search();
    let tools = &search.targets.tools;
    let tool = &tools[index];
    let material = json!({
        "tool": brief::of(tool), "reached": tool.has_succeeded(), "found": search.candidates.alarms_of(index),
        "plain_call": sample, "earlier": earlier, "all_tools": brief::outline(tools),
        "workspace": proposals.workspace(),
    });
    let schema =
        AnswerSchema::record([("sequences", AnswerSchema::list(SEQUENCES_A_ROUND, proposal::schema(tools)))]);
    let question = Question::new(PROBER, tool.name(), &proposal::instructions(PROBING), material, schema);
    let Some(exchange) = model.ask(question) else { return Vec::new() };
    let sequences = items(&exchange.answer["sequences"]).iter();
    sequences.filter_map(|sequence| proposals.accept(model, sequence, &exchange, tools)).collect()
}

/// Returns each input that could be run, with its result.
fn try_all(pool: &mut WorkerPool, tool: usize, inputs: Vec<Input>) -> Vec<(Input, Value)> {
    let mut tried = Vec::new();
    for input in inputs {
        let before = pool.search().candidates.alarms_of(tool);
        let Some(observation) = pool.try_now(input.clone()) else { continue };
        let mut result = result(&observation.run);
        let alarms = pool.search().candidates.alarms_of(tool);
        result["proved"] = alarms.into_iter().filter(|it| !before.contains(it)).collect();
        tried.push((input, result));
    }
    tried
}

/// Adds the auditor's word to each result, and has a check judge what it takes for evidence.
fn audit(model: &mut Consultation, pool: &mut WorkerPool, tool: usize, tried: &mut [(Input, Value)]) {
    if tried.is_empty() {
        return;
    }
    let judgement = AnswerSchema::record([
        ("result", AnswerSchema::one_of((0..tried.len()).map(|index| index.to_string()))),
        ("reason", AnswerSchema::text(200)),
        ("verdict", AnswerSchema::one_of(["false-alarm", "unclear", "evidence"])),
        ("quote", AnswerSchema::text(160)),
    ]);
    let schema = AnswerSchema::record([("judgements", AnswerSchema::list(tried.len(), judgement))]);
    let results: Value =
        tried.iter().enumerate().map(|(index, (_, it))| (index.to_string(), it.clone())).collect();
    let brief = brief::of(&pool.search().targets.tools[tool]);
    let material = json!({"tool": brief, "results": results});
    let question = Question::new(AUDITOR, text(&brief["name"]), AUDITING, material, schema);
    let Some(exchange) = model.ask(question) else { return };
    for judgement in items(&exchange.answer["judgements"]) {
        let index: Option<usize> = text(&judgement["result"]).parse().ok();
        let Some((input, result)) = index.and_then(|index| tried.get_mut(index)) else { continue };
        result["auditor"] = json!([judgement["verdict"], judgement["reason"]]);
        let quote = text(&judgement["quote"]).trim().to_owned();
        // The check holds the quote against the reply. An opinion adds nothing to a proof.
        let is_proved = !items(&result["proved"]).is_empty();
        if judgement["verdict"] == "evidence" && quote.len() >= MIN_QUOTE && !is_proved {
            let claim = Some(Claim::Telling { quote, reason: text(&judgement["reason"]).to_owned() });
            let origin = Some(model.add_origin(input.origin, &exchange));
            pool.try_now(Input { claim, origin, ..input.clone() });
        }
    }
}

/// A run as the model is shown it.
fn result(run: &Run) -> Value {
    let is_telling = |kind: &&EffectKind| match kind {
        EffectKind::File(access) => access.action.changes_something() || kind.mentions(MARKER_PREFIX),
        EffectKind::Program { error, .. } => error.is_none(),
        other => matches!(other, EffectKind::Request(_) | EffectKind::DecoyRead { .. }),
    };
    let effects: Vec<String> =
        run.kinds().filter(is_telling).take(8).map(|it| shorten(&it.to_string(), 200)).collect();
    let replies: Vec<String> = run.replies.iter().map(|reply| shorten(&reply.text, 600)).collect();
    let fault = run.fault.as_ref().map(Fault::to_string);
    json!({"calls": run.sent, "replies": replies, "fault": fault, "effects": effects})
}
