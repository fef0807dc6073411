//! Adaptive probing: a supervisor picks a tool, a prober proposes sequences for it, and an auditor reads the results.

use std::collections::BTreeMap;

use serde_json::{Value, json};
use toolcanary_report::{Question, Shape};
use toolcanary_sandbox::{EffectKind, MARKER_PREFIX};
use toolcanary_text::shorten;

use super::{Assistant, brief, items, proposal, text};
use crate::input::{Claim, Input};
use crate::observation::{Fault, Run};
use crate::search::WorkerPool;

/// The names of the stages that can each have a model of their own.
pub const SUPERVISOR: &str = "supervisor";
pub const PROBER: &str = "prober";
pub const AUDITOR: &str = "auditor";

const SEQUENCES_A_ROUND: usize = 3;
const ROUNDS_A_TOOL: usize = 3;
const MOST_REMEMBERED: usize = 6;

const SUPERVISING: &str = "A fuzzer has searched the server for a while. Pick the tool where a few thoughtful calls \
    are likeliest to show a flaw that is not yet `found`: one that was never reached, or one that handles files, \
    programs, addresses or queries. Stop when none is worth it.";
const PROBING: &str = "Propose sequences of calls that end in `tool`. If it was never reached, read its errors and \
    get past them. Otherwise aim a probe at what its effects show that it touches, in a form that its own checks let \
    through. Learn from the `earlier` results, and repeat none of them.";
const AUDITING: &str = "Judge each result. It is `evidence` if the reply shows that the tool did or told what its \
    definition rules out, a `false-alarm` if the tool refused or did what it says, and otherwise `unclear`. For \
    evidence, `quote` is the part of the last reply that shows it, exactly.";

impl Assistant<'_> {
    pub(super) fn probe(&mut self, pool: &mut WorkerPool) {
        // What each tool's rounds have shown.
        let mut rounds: BTreeMap<usize, Vec<Vec<Value>>> = BTreeMap::new();
        let kept_for_triage = usize::from(!self.assistance.sources.is_empty());
        while pool.search().calls_left() > 0 {
            // A pick would leave nothing for the prober.
            if (1..2 + kept_for_triage).contains(&self.assistance.adviser.questions_left()) {
                return self.warnings.push("Probing ended because the model's budget is spent.".to_owned());
            }
            let Some(subject) = self.supervise(pool, &rounds) else { return };
            let earlier = rounds.entry(subject).or_default();
            let results = self.round(pool, subject, earlier.concat());
            earlier.push(results);
        }
    }

    fn supervise(&self, pool: &WorkerPool, rounds: &BTreeMap<usize, Vec<Vec<Value>>>) -> Option<usize> {
        let search = pool.search();
        let rounds_of = |index: &usize| rounds.get(index).map_or(0, Vec::len);
        let open: Vec<usize> =
            (0..search.targets.tools.len()).filter(|it| rounds_of(it) < ROUNDS_A_TOOL).collect();
        let row = |index: &usize| {
            let (found, subject) = (search.alarms_of(*index), &search.targets.tools[*index]);
            json!({
                "name": subject.spec.tool.name, "description": shorten(&subject.spec.tool.description, 100),
                "reached": subject.has_succeeded(), "found": found, "rounds": rounds_of(index),
            })
        };
        let rows: Vec<Value> = open.iter().map(row).collect();
        let tools = &search.targets.tools;
        let shape = Shape::record([
            ("reason", Shape::text(120)),
            ("action", Shape::one_of(["probe", "stop"])),
            ("tool", brief::name_among(open.iter().map(|index| &tools[*index]))),
        ]);
        let question = Question::new(SUPERVISOR, "", SUPERVISING, json!({"tools": rows}), shape);
        let answer = &(!open.is_empty()).then(|| self.ask(question))??.answer;
        open.into_iter()
            .find(|index| answer["action"] == "probe" && answer["tool"] == tools[*index].spec.tool.name)
    }

    /// Returns the results, with the auditor's word on each.
    fn round(&mut self, pool: &mut WorkerPool, subject: usize, mut earlier: Vec<Value>) -> Vec<Value> {
        let benign = pool.search().targets.tools[subject].benign().cloned();
        let sample =
            benign.and_then(|input| pool.try_now(Input { origin: None, ..input })).map(|it| result(&it.run));
        earlier.drain(..earlier.len().saturating_sub(MOST_REMEMBERED));
        let search = pool.search();
        let (found, subjects) = (search.alarms_of(subject), &search.targets.tools);
        let (name, tool) = (subjects[subject].spec.tool.name.clone(), brief::of(&subjects[subject]));
        let material = json!({
            "tool": tool, "reached": subjects[subject].has_succeeded(), "found": found, "plain_call": sample,
            "earlier": earlier, "all_tools": brief::outline(subjects), "workspace": self.workspace(),
        });
        let shape = Shape::record([("sequences", Shape::list(SEQUENCES_A_ROUND, proposal::shape(subjects)))]);
        let instructions = format!("{PROBING}\n\n{}", proposal::instructions());
        let Some(exchange) = self.ask(Question::new(PROBER, &name, &instructions, material, shape)) else {
            return Vec::new();
        };
        let sequences = items(&exchange.answer["sequences"]).iter();
        let inputs: Vec<Input> = sequences.filter_map(|it| self.accept(it, &exchange, subjects)).collect();
        drop(search);

        let mut tried = Vec::new();
        for input in inputs {
            let before = pool.search().alarms_of(subject);
            if let Some(observation) = pool.try_now(input.clone()) {
                let mut result = result(&observation.run);
                result["proved"] =
                    pool.search().alarms_of(subject).into_iter().filter(|it| !before.contains(it)).collect();
                tried.push((input, result));
            }
        }
        self.audit(pool, &name, tool, &mut tried);
        tried.into_iter().map(|(_, result)| result).collect()
    }

    fn audit(&mut self, pool: &mut WorkerPool, name: &str, tool: Value, tried: &mut [(Input, Value)]) {
        let judgement = Shape::record([
            ("result", Shape::one_of((0..tried.len()).map(|index| index.to_string()))),
            ("reason", Shape::text(200)),
            ("verdict", Shape::one_of(["false-alarm", "unclear", "evidence"])),
            ("quote", Shape::text(160)),
        ]);
        let results: Value =
            tried.iter().enumerate().map(|(index, (_, it))| (index.to_string(), it.clone())).collect();
        let shape = Shape::record([("judgements", Shape::list(tried.len(), judgement))]);
        let question =
            Question::new(AUDITOR, name, AUDITING, json!({"tool": tool, "results": results}), shape);
        let Some(exchange) = (!tried.is_empty()).then(|| self.ask(question)).flatten() else { return };
        for judgement in items(&exchange.answer["judgements"]) {
            let Some((input, result)) =
                text(&judgement["result"]).parse().ok().and_then(|it: usize| tried.get_mut(it))
            else {
                continue;
            };
            result["auditor"] = json!([judgement["verdict"], judgement["reason"]]);
            let (quote, reason) =
                (text(&judgement["quote"]).trim().to_owned(), text(&judgement["reason"]).to_owned());
            // The check holds the quote against the reply. An opinion adds nothing to a proof.
            if judgement["verdict"] == "evidence" && quote.len() >= 4 && items(&result["proved"]).is_empty() {
                let origin = Some(self.origin(input.origin, &exchange));
                pool.try_now(Input {
                    claim: Some(Claim::Telling { quote, reason }),
                    origin,
                    ..input.clone()
                });
            }
        }
    }
}

fn result(run: &Run) -> Value {
    let is_telling = |kind: &&EffectKind| match kind {
        EffectKind::File(access) => access.action.changes_something() || kind.mentions(MARKER_PREFIX),
        other => matches!(
            other,
            EffectKind::Program { error: None, .. } | EffectKind::Request(_) | EffectKind::DecoyRead { .. }
        ),
    };
    let effects: Vec<String> =
        run.kinds().filter(is_telling).take(8).map(|it| shorten(&it.to_string(), 200)).collect();
    let replies: Vec<String> = run.replies.iter().map(|reply| shorten(&reply.text, 600)).collect();
    json!({"calls": run.sent, "replies": replies, "fault": run.fault.as_ref().map(Fault::to_string), "effects": effects})
}
