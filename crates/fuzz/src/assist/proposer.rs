//! One turn of the loop: the model is shown what is known, and the sequences that it proposes are run.

use std::sync::Arc;

use serde_json::{Value, json};
use toolcanary_report::{AnswerSchema, Exchange, Question, some_of};
use toolcanary_sandbox::{EffectKind, MARKER_PREFIX};
use toolcanary_text::shorten;

use super::assumptions::{self, AssumptionId};
use super::consultation::{Consultation, items, text};
use super::proposal::{self, Proposals};
use super::{brief, source};
use crate::input::{Input, Source};
use crate::observation::{Fault, Run};
use crate::search::{Search, Standing, WorkerPool};

const KNOWLEDGE: &str = "A fuzzer has searched the server for a while. For each of `tools`, `reached` says \
    whether any call has succeeded, `sample` is one that did and `error` what it said otherwise, `behaviour` \
    is what it was seen to touch, and `found` the flaws that are known, which need no more calls.";

/// A model, with what it has proposed and the source that it may see.
pub(super) struct Proposer<'a> {
    pub model: Consultation<'a>,
    pub proposals: Proposals<'a>,
    pub sources: &'a [(String, String)],
}

/// What one stage asks for.
pub(super) struct Request<'r> {
    pub stage: &'static str,
    pub instructions: &'r str,
    pub briefs: &'r [Value],
    /// The results of earlier turns.
    pub earlier: &'r [Value],
    pub max_sequences: usize,
    /// Whether the results are to be judged, and so must not depend on the calls before them.
    pub is_audited: bool,
}

/// A sequence that has been run.
pub(super) struct Tried {
    pub input: Input,
    pub replies: Vec<String>,
    pub variables: Option<Value>,
    /// Its own assertion, if that gave false.
    pub broken: Option<AssumptionId>,
    /// As the model is shown it.
    pub result: Value,
}

impl Proposer<'_> {
    /// `None` if the model gave no answer.
    pub fn take_turn(&mut self, pool: &mut WorkerPool, request: &Request) -> Option<Vec<Tried>> {
        let search = pool.search();
        let tools = &search.targets.tools;
        let mut material = self.material(&search, request.briefs);
        if !request.earlier.is_empty() {
            material["earlier"] = request.earlier.into();
        }
        let mut own = format!("{KNOWLEDGE}\n{}", request.instructions);
        let sequences = ("sequences", AnswerSchema::list(request.max_sequences, proposal::schema(tools)));
        let schema = if self.sources.is_empty() {
            AnswerSchema::record([sequences])
        } else {
            own += &format!("\n{}", assumptions::STATING);
            AnswerSchema::record([
                sequences,
                ("assumptions", assumptions::schema(tools, request.briefs.len())),
            ])
        };
        drop(search);
        let (topic, instructions) = (text(&request.briefs.first()?["name"]), proposal::instructions(&own));
        let exchange =
            self.model.ask(Question::new(request.stage, topic, &instructions, material, schema))?;
        assumptions::take(&mut self.model, &exchange, &mut pool.search().targets.tools);
        Some(self.try_all(pool, items(&exchange.answer["sequences"]), &exchange, request.is_audited))
    }

    /// What the model needs in order to write sequences for the tools of these briefs.
    pub fn material(&mut self, search: &Search, briefs: &[Value]) -> Value {
        let mut material = json!({"tools": briefs, "workspace": self.proposals.workspace()});
        if briefs.len() < search.targets.tools.len() {
            material["all_tools"] = brief::outline(&search.targets.tools);
        }
        self.add_source(&mut material, &Vec::from_iter(briefs.iter().map(|brief| text(&brief["name"]))));
        material
    }

    pub fn add_source(&mut self, material: &mut Value, tools: &[&str]) {
        if self.sources.is_empty() {
            return;
        }
        let (shown, left_out) = source::select(self.sources, tools);
        material["source"] = shown.into();
        if !left_out.is_empty() {
            let names = some_of(&left_out);
            self.model.warn(format!(
                "The source is too large for one request. The model did not see all of {names}."
            ));
        }
    }

    pub fn try_all(
        &mut self,
        pool: &mut WorkerPool,
        sequences: &[Value],
        exchange: &Arc<Exchange>,
        is_audited: bool,
    ) -> Vec<Tried> {
        sequences.iter().filter_map(|sequence| self.try_one(pool, sequence, exchange, is_audited)).collect()
    }

    fn try_one(
        &mut self,
        pool: &mut WorkerPool,
        sequence: &Value,
        exchange: &Arc<Exchange>,
        is_audited: bool,
    ) -> Option<Tried> {
        let Self { model, proposals, .. } = self;
        let input = proposals.accept(model, sequence, exchange, &pool.search().targets.tools, is_audited)?;
        let what = format!("the sequence {:?}", text(&sequence["why"]));
        let tool = pool.search().targets.index_of(input.call())?;
        let before = pool.search().candidates.alarms_of(tool);
        let is_fresh = is_audited || !text(&sequence["assertion"]).trim().is_empty();
        let observation = if is_fresh { pool.try_afresh(input.clone()) } else { pool.try_now(input.clone()) };
        let Some(observation) = observation else {
            model.note_dropped(&what, "it could not be run within --calls, or the server did not start");
            return None;
        };
        let (run, search) = (&observation.run, &mut pool.search());
        let mut result = result(run);
        result["why"] = sequence["why"].clone();
        result["proved"] =
            search.candidates.alarms_of(tool).into_iter().filter(|it| !before.contains(it)).collect();
        let mut variables = search.targets.variables(&input, &observation);
        let mut broken = None;
        if let Some(miss) = missed_reference(&input, run) {
            model.note_dropped(&what, &miss);
            result["mistake"] = miss.into();
            variables = None;
            search.targets.tools[tool].advice_mut().fruitful.retain(|it| Some(*it) != input.origin);
        } else if let Some(id) = assumptions::of_sequence(model, search, sequence, &input, variables.as_ref())
        {
            broken = matches!(id.get(search).standing, Standing::Broken(..)).then_some(id);
            result["assertion"] = json!({"text": sequence["assertion"], "holds": broken.is_none()});
        }
        let replies = run.replies.iter().map(|reply| reply.text.clone()).collect();
        Some(Tried { input, replies, variables, broken, result })
    }
}

/// Says which reference to an earlier reply found nothing there, if one did.
fn missed_reference(input: &Input, run: &Run) -> Option<String> {
    input.bindings.iter().find_map(|binding| {
        let Source::Reply { call, pick } = &binding.source else { return None };
        run.sent.get(binding.call)?.arguments.pointer(&binding.position.to_string())?.as_null()?;
        let reply = shorten(&run.replies.get(*call)?.text, 120);
        Some(format!("{pick} is not in the reply to call {}, which is {reply:?}", call + 1))
    })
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
