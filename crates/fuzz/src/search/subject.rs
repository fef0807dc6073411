//! The search of one tool: first reach it, then send the planned probes, then mutate.

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use rand::{RngExt, SeedableRng};
use toolcanary_contract::schema::Schema;
use toolcanary_contract::{Capability, Tested, ToolContract, pattern};
use toolcanary_protocol::Tool;
use toolcanary_report::ToolReport;
use toolcanary_sandbox::{Decoy, EffectKind, MARKER_PREFIX, Written};

use super::advice::Advice;
use super::follow_up;
use super::memory::Tried;
use super::novelty::{Novelty, Seen};
use super::plan::{self, Plan, Step, Urgency};
use super::sequence::Marks;
use super::siblings::Shapes;
use super::tally::Tally;
use super::trials::Trials;
use crate::bookkeeping::is_log_or_cache;
use crate::chains::Chain;
use crate::checks::marker_program_ran;
use crate::documents::Format;
use crate::input::{Family, Input, strings};
use crate::observation::{Fault, Run};
use crate::reach::{Reach, Surroundings};
use crate::values::Rng;

const MOST_CORPUS: usize = 128;
const MOST_WORDS: usize = 128;
const MOST_STAND_INS: usize = 8;
/// Tries at the tool's own arguments, after a chain has brought it a step further.
const ATTEMPTS_AFTER_A_LEAD: usize = 6;
/// A call that fails inside a program has passed the server's own checks, so probes need not wait for a success.
const ATTEMPTS_BEFORE_PROBING_A_PROGRAM: u32 = 3;
const ATTEMPTS_AMONG_PROBES: usize = 16;

/// Why an input is sent.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Purpose {
    Reach,
    Planned(Step),
    FollowUp,
    Mutation,
    /// The user wrote it.
    Script,
    /// A model wrote it.
    Proposed,
}

pub(crate) struct Subject {
    pub tool: Tool,
    pub schema: Schema,
    pub contract: ToolContract,
    pub advice: Advice,
    pub(super) shapes: Shapes,
    pub(super) reach: Reach,
    pub(super) plan: Plan,
    /// Benign inputs that probes are put into.
    pub(super) bases: Vec<Input>,
    /// Those that the user wrote, which every new plan takes in.
    pub(super) scripted: Vec<Input>,
    /// The first input that succeeded.
    pub success: Option<Input>,
    /// Inputs that did something new.
    pub(super) corpus: Vec<Input>,
    /// Words from its description and its replies, for mutation to try.
    pub(super) words: Vec<String>,
    pub(super) follow_ups: VecDeque<(Input, Purpose)>,
    pub(super) tally: Tally,
    pub(super) marks: Marks,
    pub(super) tried: Tried,
    pub(super) trials: Trials,
    /// For each argument, the kinds of file that it is said to take.
    pub(super) formats: Vec<Vec<Format>>,
    /// The assertions that no call has given a value, each with the last error.
    pub(super) unevaluated: BTreeMap<String, String>,
    /// Whether it has been seen to start programs, change files or make requests.
    pub(super) has_sink: bool,
    /// Whether a benign call has started a program or changed a file, which is where the grave flaws are.
    acts_locally: bool,
    pub(super) has_planned_answers: bool,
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
    pub fn new(tool: Tool, schema: Schema, contract: ToolContract, around: &Surroundings) -> Self {
        let unevaluated =
            contract.assertions.iter().map(|it| (it.to_string(), "no call was answered".to_owned()));
        Self {
            unevaluated: unevaluated.collect(),
            formats: schema.arguments().iter().map(|argument| Format::wanted_by(argument, &tool)).collect(),
            advice: Advice::default(),
            shapes: Shapes::default(),
            trials: Trials::default(),
            reach: Reach::new(&tool, &schema, &contract, around),
            words: words_in(&tool.description).take(MOST_WORDS / 2).collect(),
            tool,
            schema,
            contract,
            plan: Plan::default(),
            bases: Vec::new(),
            scripted: Vec::new(),
            success: None,
            corpus: Vec::new(),
            follow_ups: VecDeque::new(),
            tally: Tally::default(),
            marks: Marks::default(),
            tried: Tried::default(),
            has_sink: false,
            acts_locally: false,
            has_planned_answers: false,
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

    pub fn report(&self, around: &Surroundings) -> ToolReport {
        let mut rng = Rng::seed_from_u64(0);
        let left = self.plan.steps_left().filter(|step| self.plan.is_counted(*step));
        // Some do not apply, or break the schema. Of very many, it is not worth finding out which.
        let left = left
            .enumerate()
            .filter(|(index, step)| *index >= 32 || self.planned(*step, &mut rng, around, &[]).is_some());
        self.tally.report(&self.tool.name, left.count() as u64)
    }

    pub(super) fn tested<'t>(&self, transitions: impl IntoIterator<Item = &'t (String, String)>) -> Tested {
        let mut tested = Tested::default();
        (tested.name, tested.digest) =
            (self.tool.name.clone(), toolcanary_scan::definition_digest(&self.tool.raw));
        (tested.contract, tested.uses_files) = (
            self.contract.clone(),
            self.acts_locally || self.plan.spots.iter().any(|spot| spot.landing.is_some()),
        );
        tested.sample = self.benign().map(|input| input.call().arguments.clone()).unwrap_or_default();
        tested.after = transitions
            .into_iter()
            .filter(|(_, second)| *second == tested.name)
            .map(|(first, _)| first.clone())
            .collect();
        tested
    }

    pub(super) fn is_waiting(&self) -> bool {
        self.bases.is_empty() && self.awaits_attempt
    }

    /// Whether it has had the benign calls that its contract learns from.
    pub(super) fn is_surveyed(&self) -> bool {
        !self.bases.is_empty()
            && self.follow_ups.is_empty()
            && self.plan.first().is_none_or(|(urgency, _)| urgency != Urgency::Survey)
    }

    pub(super) fn has_only_mutation_left(&self) -> bool {
        !self.bases.is_empty() && self.plan.is_done() && self.follow_ups.is_empty()
    }

    /// The next input, why it is sent, and the weight of the tool's claim on time for it.
    pub(super) fn next(
        &mut self,
        rng: &mut Rng,
        around: &Surroundings,
        chains: &[Chain],
    ) -> (Input, Purpose, f64) {
        let (mut input, purpose, weight) = self.choose(rng, around, chains);
        input.add_decoys(self.stand_ins.iter().cloned());
        self.awaits_attempt |= purpose == Purpose::Reach;
        (input, purpose, weight)
    }

    fn choose(&mut self, rng: &mut Rng, around: &Surroundings, chains: &[Chain]) -> (Input, Purpose, f64) {
        if self.has_shapes_due() {
            self.follow_shapes(rng);
        }
        if self.has_a_proposal_due() {
            self.follow_ups.extend(self.advice.proposed.drain(..).map(|input| (input, Purpose::Proposed)));
        }
        if let Some((input, purpose)) = self.follow_ups.pop_front() {
            return (input, purpose, Urgency::Traced.weight());
        }
        if self.bases.is_empty() || (self.success.is_none() && self.reach.has_a_lead()) {
            // A tool that keeps failing must not hold up those that work.
            return self.attempt(rng, Urgency::Survey.weight() * 3.0 / f64::from(3 + self.reach.attempts()));
        }
        while let Some((urgency, step)) = self.plan.take() {
            if matches!(step, Step::Attempt { .. }) && self.success.is_none() {
                return self.attempt(rng, urgency.weight());
            }
            match self.planned(step, rng, around, chains) {
                Some(input) if step.is_a_probe() && self.tried.was_in_earlier_run(&input) => {
                    self.plan.postpone(step)
                }
                Some(input) => return self.sending(input, step, urgency),
                None => {}
            }
        }
        while let Some(step) = self.plan.take_postponed() {
            self.tried.start_new_round();
            if let Some(input) = self.planned(step, rng, around, chains) {
                return self.sending(input, step, Urgency::Thorough);
            }
        }
        // Time goes to the tools that still yield, and little to one that takes no arguments.
        let patience = if self.schema.arguments().is_empty() { 2.0 } else { 200.0 };
        let weight = (patience / (patience + f64::from(self.barren))).max(0.01);
        self.barren += 1;
        if self.success.is_none() && self.barren.is_multiple_of(2) {
            return self.attempt(rng, weight);
        }
        if !chains.is_empty() && rng.random_bool(0.1) {
            let step = Step::Extend {
                chain: rng.random_range(0..chains.len()),
                guess: rng.random_range(0..4_usize).saturating_sub(1),
            };
            if let Some(input) = self.planned(step, rng, around, chains) {
                return (input, Purpose::Planned(step), weight);
            }
        }
        (self.mutated(rng, around), Purpose::Mutation, weight)
    }

    fn attempt(&mut self, rng: &mut Rng, weight: f64) -> (Input, Purpose, f64) {
        (self.reach.next(&self.tool.name, &self.schema, rng), Purpose::Reach, weight)
    }

    fn sending(&mut self, input: Input, step: Step, urgency: Urgency) -> (Input, Purpose, f64) {
        if step.is_a_probe() {
            self.tally.probes_sent += u64::from(self.plan.is_counted(step));
            self.tried.add(&input);
        }
        (input, Purpose::Planned(step), self.weight_of(urgency, step))
    }

    fn weight_of(&self, urgency: Urgency, step: Step) -> f64 {
        if self.acts_locally && urgency == Urgency::Survey {
            return Urgency::Traced.weight();
        }
        // Probes into a call that fails anyway seldom get far, unless they have been seen to.
        let is_long_shot = self.success.is_none() && urgency != Urgency::Traced && step.is_a_probe();
        urgency.weight() / if is_long_shot { 4.0 } else { 1.0 }
    }

    /// The weight of its next input, if that is planned.
    pub(super) fn claim(&self) -> Option<f64> {
        let planned = || self.plan.first().map(|(urgency, step)| self.weight_of(urgency, step));
        let is_urgent = !self.follow_ups.is_empty() || self.has_shapes_due() || self.has_a_proposal_due();
        is_urgent.then(|| Urgency::Traced.weight()).or_else(planned)
    }

    pub(super) fn unsend(&mut self, step: Step) {
        self.tally.probes_sent = self.tally.probes_sent.saturating_sub(self.plan.is_counted(step).into());
        self.plan.add(Urgency::Thorough, 0, step);
    }

    pub(super) fn stop_waiting(&mut self) {
        self.awaits_attempt = false;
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
    ) -> Novelty {
        self.awaits_attempt &= purpose != Purpose::Reach;
        self.has_stalled |= matches!(run.fault, Some(Fault::Stalled(_)));
        if let Some(stand_in) = follow_up::stand_in(input, run)
            .filter(|_| around.has_stand_ins && self.stand_ins.len() < MOST_STAND_INS)
        {
            if !self.stand_ins.contains(&stand_in) {
                self.stand_ins.push(stand_in);
            }
            self.send_again(input, purpose);
            return Novelty::default();
        }
        let (novelty, is_last) = (self.seen.add(input, run), input.focus + 1 == input.calls.len());
        if novelty.any() && run.fault.is_none() {
            self.barren = 0;
            if input.probe.is_none() && self.corpus.len() < MOST_CORPUS && !is_bulky(input) {
                self.corpus.push(input.as_base());
                self.words
                    .extend(words_in(run.text()).take(8.min(MOST_WORDS.saturating_sub(self.words.len()))));
            }
        }
        self.has_sink |= run.kinds().any(is_a_sink);
        self.acts_locally |= input.probe.is_none() && input.calls.len() == 1 && acts_locally(run, around);
        self.learn_from_marker(input, run);
        if matches!(purpose, Purpose::Reach | Purpose::Planned(Step::Variant { .. })) && run.fault.is_none() {
            self.slowest_reply = self.slowest_reply.max(took);
        }
        if self.success.is_none()
            && input.probe.is_none()
            && is_last
            && run.succeeded()
            && input.procedure.is_none()
        {
            self.success = Some(input.as_base());
            self.add_main_base(input);
        } else {
            self.learn_by_purpose(input, purpose, run, novelty, around);
        }
        self.learn_for_trials(input, run, took, novelty, around);
        if run.reached_outside()
            && is_last
            && (input.probe.is_none() || input.family() == Some(Family::Plain))
        {
            self.plan_answers();
        }
        novelty
    }

    fn learn_by_purpose(
        &mut self,
        input: &Input,
        purpose: Purpose,
        run: &Run,
        novelty: Novelty,
        around: &Surroundings,
    ) {
        match (purpose, &input.probe) {
            (Purpose::Reach, _) if !run.succeeded() => {
                self.tally.note_failure(run);
                self.reach.learn(input, run, &self.schema, &self.contract, around);
                if let Some(best) =
                    self.reach.best().filter(|_| self.bases.is_empty() && self.reach.is_exhausted())
                {
                    self.add_main_base(&best.clone());
                } else if self.bases.is_empty()
                    && self.reach.attempts() >= ATTEMPTS_BEFORE_PROBING_A_PROGRAM
                    && feeds_a_program(run)
                {
                    self.add_main_base(input);
                    (0..ATTEMPTS_AMONG_PROBES)
                        .for_each(|index| self.plan.add(Urgency::Aimed, index / 4, Step::Attempt { index }));
                }
            }
            (Purpose::Planned(Step::Extend { .. }), _)
                if self.success.is_none() && self.reach.follow(input, run) =>
            {
                self.reach.learn(input, run, &self.schema, &self.contract, around);
                (0..ATTEMPTS_AFTER_A_LEAD)
                    .for_each(|index| self.plan.add(Urgency::Aimed, 0, Step::Attempt { index }));
            }
            (Purpose::Planned(Step::Probe { spot, .. }), Some(probe)) if probe.family == Family::Plain => {
                self.plan.aim(spot, run, &probe.marker);
                self.learn_from_survey(spot, input, run);
            }
            (Purpose::Planned(Step::Seed), _) => self.learn_from_seed(input, run),
            (Purpose::Planned(Step::Variant { .. } | Step::Behaviour { index: 0..=2 }), _)
                if run.fault.is_none() =>
            {
                self.add_base(input)
            }
            (Purpose::Mutation | Purpose::Planned(Step::Extend { .. }), None)
                if is_worth_probing(novelty, run) && !is_bulky(input) =>
            {
                self.add_base(input)
            }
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
        let Some(probe) = input.probe.as_ref().filter(|probe| probe.family == Family::Plain) else { return };
        for landing in plan::landings(run, &probe.marker) {
            self.contract.boundary.add_own_folder(&landing.folder);
        }
        if let Some(position) =
            input.position.as_ref().filter(|_| marker_program_ran(run, &probe.marker).is_some())
        {
            self.contract.saw_program_run(position);
        }
    }
}

fn is_a_sink(kind: &EffectKind) -> bool {
    match kind {
        EffectKind::File(access) => access.action.changes_something(),
        other => matches!(other, EffectKind::Program { .. } | EffectKind::Request(_)),
    }
}

fn acts_locally(run: &Run, around: &Surroundings) -> bool {
    let is_data = |file: &Written| !is_log_or_cache(&file.path, around.workspace.as_deref());
    run.programs().next().is_some() || run.written.iter().any(is_data)
}

fn feeds_a_program(run: &Run) -> bool {
    let mut sent = run.sent.iter().flat_map(|call| strings(&call.arguments)).filter(|text| text.len() > 2);
    sent.any(|text| run.programs().any(|(kind, _)| kind.mentions(text)))
}

/// All that is built on a huge input would be slow.
fn is_bulky(input: &Input) -> bool {
    input.call().arguments.to_string().len() > 8 << 10
}

fn is_worth_probing(novelty: Novelty, run: &Run) -> bool {
    run.succeeded() && (novelty.effect || novelty.code)
}

fn words_in(text: &str) -> impl Iterator<Item = String> {
    let words = pattern!(r"\b[A-Za-z][\w-]+\w").find_iter(text).map(|word| word.as_str());
    words.filter(|word| word.len() < 32 && !word.contains(MARKER_PREFIX)).map(str::to_owned)
}
