//! The search of one tool: first reach it, then send the planned probes, then mutate.

use std::collections::VecDeque;
use std::time::Duration;

use toolcanary_contract::schema::{Argument, Schema};
use toolcanary_contract::{Capability, ToolContract, pattern};
use toolcanary_protocol::Tool;
use toolcanary_report::ToolReport;
use toolcanary_sandbox::{Decoy, MARKER_PREFIX};

use super::follow_up;
use super::novelty::{Novelty, Seen};
use super::plan::{self, Plan, Step, Urgency};
use super::tally::Tally;
use crate::checks::marker_program_ran;
use crate::input::{Family, Input};
use crate::observation::{Fault, Run};
use crate::reach::{Reach, Surroundings};
use crate::values::{self, Rng};

const MOST_BASES: usize = 16;
const MOST_VARIANTS: usize = 32;
const MOST_CORPUS: usize = 128;
const MOST_WORDS: usize = 128;
const MOST_STAND_INS: usize = 8;
/// Edge values that are tried as early as the leading probes.
const LEADING_EDGES: usize = 3;

/// Why an input is sent.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Purpose {
    Reach,
    Planned(Step),
    FollowUp,
    Mutation,
}

pub(crate) struct Subject {
    pub tool: Tool,
    pub schema: Schema,
    pub contract: ToolContract,
    pub(super) reach: Reach,
    pub(super) plan: Plan,
    /// Benign inputs that probes are put into.
    pub(super) bases: Vec<Input>,
    /// The first input that succeeded.
    pub success: Option<Input>,
    /// Inputs that did something new.
    pub(super) corpus: Vec<Input>,
    /// Words from its description and its replies, for mutation to try.
    pub(super) words: Vec<String>,
    pub(super) follow_ups: VecDeque<(Input, Purpose)>,
    pub(super) tally: Tally,
    stand_ins: Vec<Decoy>,
    seen: Seen,
    /// Mutations since one did something new.
    barren: u32,
    slowest_reply: Duration,
    has_stalled: bool,
    /// Each attempt to reach it builds on the last, so only one is out at a time.
    awaits_attempt: bool,
}

impl Subject {
    pub fn new(tool: Tool, schema: Schema, around: &Surroundings) -> Self {
        let contract = ToolContract::infer(&tool, &schema, around.workspace.as_deref());
        Self {
            reach: Reach::new(&tool, &schema, &contract, around),
            words: words_in(&tool.description).take(MOST_WORDS / 2).collect(),
            tool,
            schema,
            contract,
            plan: Plan::default(),
            bases: Vec::new(),
            success: None,
            corpus: Vec::new(),
            follow_ups: VecDeque::new(),
            tally: Tally::default(),
            stand_ins: Vec::new(),
            seen: Seen::default(),
            barren: 0,
            slowest_reply: Duration::ZERO,
            has_stalled: false,
            awaits_attempt: false,
        }
    }

    /// The benign input that got furthest.
    pub fn benign(&self) -> Option<&Input> {
        self.success.as_ref().or(self.reach.best())
    }

    pub fn report(&self) -> ToolReport {
        self.tally.report(&self.tool.name, self.plan.probes_left())
    }

    pub(super) fn is_waiting(&self) -> bool {
        self.bases.is_empty() && self.awaits_attempt
    }

    /// The next input, why it is sent, and the weight of the tool's claim on time for it.
    pub(super) fn next(&mut self, rng: &mut Rng, around: &Surroundings) -> (Input, Purpose, f64) {
        let (mut input, purpose, weight) = self.choose(rng, around);
        input.add_decoys(self.stand_ins.iter().cloned());
        self.awaits_attempt |= purpose == Purpose::Reach;
        (input, purpose, weight)
    }

    fn choose(&mut self, rng: &mut Rng, around: &Surroundings) -> (Input, Purpose, f64) {
        if let Some((input, purpose)) = self.follow_ups.pop_front() {
            return (input, purpose, Urgency::Aimed.weight());
        }
        if self.bases.is_empty() {
            return (
                self.reach.next(&self.tool.name, &self.schema, rng),
                Purpose::Reach,
                Urgency::Survey.weight(),
            );
        }
        while let Some((urgency, step)) = self.plan.take() {
            if let Some(input) = self.planned(step, rng, around) {
                self.tally.probes_sent += u64::from(!matches!(step, Step::Variant { .. }));
                return (input, Purpose::Planned(step), urgency.weight());
            }
        }
        // Time goes to the tools that still yield, and little to one that takes no arguments.
        let patience = if self.schema.arguments().is_empty() { 2.0 } else { 200.0 };
        let weight = (patience / (patience + f64::from(self.barren))).max(0.01);
        self.barren += 1;
        if self.success.is_none() && self.barren.is_multiple_of(2) {
            return (self.reach.next(&self.tool.name, &self.schema, rng), Purpose::Reach, weight);
        }
        (self.mutated(rng, around), Purpose::Mutation, weight)
    }

    /// After one wait in full, a tool that stalls again is given up on sooner.
    pub(super) fn patience(&self, call_timeout: Duration) -> Duration {
        if self.has_stalled || (self.contract.may(Capability::Waits) && self.success.is_some()) {
            call_timeout.min(Duration::from_millis(600) + self.slowest_reply * 2)
        } else {
            call_timeout
        }
    }

    /// Takes in a run of one of its inputs. Comes before the checks, which rest on what it learns.
    pub(super) fn learn(
        &mut self,
        input: &Input,
        purpose: Purpose,
        run: &Run,
        took: Duration,
        around: &Surroundings,
    ) {
        self.awaits_attempt &= purpose != Purpose::Reach;
        self.has_stalled |= matches!(run.fault, Some(Fault::Stalled(_)));
        if let Some(stand_in) =
            follow_up::stand_in(input, run).filter(|_| self.stand_ins.len() < MOST_STAND_INS)
        {
            if !self.stand_ins.contains(&stand_in) {
                self.stand_ins.push(stand_in);
            }
            self.send_again(input, purpose);
            return;
        }
        let novelty = self.seen.add(input, run);
        if novelty.any() && run.fault.is_none() {
            self.barren = 0;
            if input.probe.is_none() && self.corpus.len() < MOST_CORPUS {
                self.corpus.push(input.clone());
                self.words
                    .extend(words_in(run.text()).take(8.min(MOST_WORDS.saturating_sub(self.words.len()))));
            }
        }
        self.learn_from_marker(input, run);
        let is_benign = matches!(purpose, Purpose::Reach | Purpose::Planned(Step::Variant { .. }));
        if is_benign && run.fault.is_none() {
            self.slowest_reply = self.slowest_reply.max(took);
        }
        if self.success.is_none() && input.probe.is_none() && run.succeeded() {
            self.success = Some(Input { position: None, ..input.clone() });
            return self.add_main_base(input);
        }
        match (purpose, &input.probe) {
            (Purpose::Reach, _) if !run.succeeded() => {
                self.tally.note_failure(run);
                self.reach.learn(input, run, &self.schema, &self.contract, around);
                if let Some(best) =
                    self.reach.best().filter(|_| self.bases.is_empty() && self.reach.is_exhausted())
                {
                    self.add_main_base(&best.clone());
                }
            }
            (Purpose::Planned(Step::Probe { spot, .. }), Some(probe)) if probe.family == Family::Plain => {
                self.plan.aim(spot, run, &probe.marker);
            }
            (Purpose::Planned(Step::Variant { .. }), _) if run.fault.is_none() => self.add_base(input, false),
            (Purpose::Mutation, None) if is_worth_probing(novelty, run) => self.add_base(input, false),
            _ => {}
        }
    }

    pub(super) fn send_again(&mut self, input: &Input, purpose: Purpose) {
        self.awaits_attempt &= purpose != Purpose::Reach;
        self.follow_ups.push_back((input.clone(), purpose));
    }

    /// Forgets an input that seemed to succeed and then killed the server. Returns whether all was built on it.
    pub(super) fn disown(&mut self, killer: &Input) -> bool {
        self.corpus.retain(|input| input.calls != killer.calls);
        let was_the_base = self.success.take_if(|input| input.calls == killer.calls).is_some();
        if was_the_base {
            self.bases.clear();
            self.plan = Plan::default();
        }
        was_the_base
    }

    /// What a plain marker teaches of the tool's own folders and powers.
    pub(super) fn learn_from_marker(&mut self, input: &Input, run: &Run) {
        let Some((probe, position)) = input.probe.as_ref().zip(input.position.as_ref()) else { return };
        if probe.family == Family::Plain {
            for landing in plan::landings(run, &probe.marker) {
                self.contract.boundary.add_own_folder(&landing.folder);
            }
            if marker_program_ran(run, &probe.marker).is_some() {
                self.contract.saw_program_run(position);
            }
        }
    }

    fn add_main_base(&mut self, input: &Input) {
        // What was planned around a call that fails is of less use than the same around this one.
        self.plan.clear_steps();
        self.add_base(input, true);
        self.plan.main_base = self.bases.len() - 1;
        let hint = |argument: &Argument| self.reach.hint(argument);
        let (schema, arguments) = (&self.schema, &input.call().arguments);
        let mut variants = vec![values::full(schema, &hint)];
        for (at, argument) in schema.arguments().iter().enumerate() {
            let choices =
                argument.choices.iter().take(12).filter(|choice| argument.default.as_ref() != Some(choice));
            variants
                .extend(choices.filter_map(|it| {
                    values::place(schema, arguments, &argument.position, it.clone(), &hint)
                }));
            for index in 0..values::edge_values(argument, schema).len() {
                let urgency = if index < LEADING_EDGES { Urgency::Leading } else { Urgency::Thorough };
                self.plan.add(urgency, index, Step::Edge { argument: at, index });
            }
        }
        variants.extend(values::branches(schema, &hint));
        for variant in variants {
            let index = self.plan.variants.len();
            if variant != *arguments && !self.plan.variants.contains(&variant) && index < MOST_VARIANTS {
                self.plan.variants.push(variant);
                self.plan.add(Urgency::Leading, 0, Step::Variant { index });
            }
        }
        for index in 0..values::edge_structures(schema, arguments).len() {
            self.plan.add(Urgency::Thorough, index, Step::Structure { index });
        }
    }

    fn add_base(&mut self, input: &Input, is_main: bool) {
        if !is_main && !(1..MOST_BASES).contains(&self.bases.len()) {
            return;
        }
        let (base, arguments) = (self.bases.len(), &input.call().arguments);
        self.bases.push(Input { position: None, ..input.clone() });
        self.plan.add(if is_main { Urgency::Aimed } else { Urgency::Thorough }, 0, Step::Walk { base });
        for (index, argument) in self.schema.arguments().iter().enumerate().filter(|(_, it)| it.takes_text) {
            let present = argument.position.read(arguments);
            if is_main || present.is_some() {
                let mut values = present.into_iter().chain(self.reach.hint(argument));
                let benign = values.find_map(|value| value.as_str().map(str::to_owned)).unwrap_or_default();
                self.plan.add_spot(base, index, benign, self.contract.role(&argument.position), is_main);
            }
        }
    }
}

fn is_worth_probing(novelty: Novelty, run: &Run) -> bool {
    run.succeeded() && (novelty.effect || novelty.code)
}

fn words_in(text: &str) -> impl Iterator<Item = String> {
    let words = pattern!(r"\b[A-Za-z][\w-]{2,30}\b").find_iter(text).map(|word| word.as_str().to_owned());
    words.filter(|word| !word.contains(MARKER_PREFIX))
}
