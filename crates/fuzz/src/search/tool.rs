//! The search of one tool: its jobs, the order in which they give inputs, and what each run teaches them.

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use rand::RngExt;
use serde_json::Value;
use toolcanary_contract::{Capability, Role, TestedTool, ToolContract};
use toolcanary_report::ToolReport;
use toolcanary_sandbox::{Decoy, Outside};
use tracing::{debug, info};

use super::advice::Advice;
use super::corpus::ToolCorpus;
use super::jobs::follow_up;
use super::jobs::hint::HintJob;
use super::jobs::measure::MeasureJob;
use super::jobs::mutation::MutationJob;
use super::jobs::reach::{self, ReachJob};
use super::jobs::variant::VariantJob;
use super::novelty::{Novelty, Seen};
use super::pace::Pace;
use super::plan::Task;
use super::planner::{Planned, Planner};
use super::replies::Replies;
use super::tally::Tally;
use super::work::{Choice, Part, Purpose};
use crate::checks::CODE;
use crate::checks::escape::landings;
use crate::generate::chains::Chain;
use crate::generate::{PLAIN, Priority, ToolSpec};
use crate::input::{Input, Rng};
use crate::observation::{Run, Watch};

/// A tool that lacks more programs than this will not be reached by standing in for them.
const MAX_STAND_INS: usize = 8;
/// A tool's own benign call comes first if it is easy to find, so that a model's misleading one cannot take its place.
const OWN_ATTEMPTS: u32 = 3;
/// How often a turn of mutation goes to a random chain instead. Tuned on the chain fixtures.
const CHAIN_CHANCE: f64 = 0.1;
const FIXED_REPLY_HINT: &str = "It gave this reply to every call, and was not seen to do anything. Give it \
                                what it lacks with --env, --workspace, a chain or a setup step.";

/// All that the search knows of one tool.
pub(crate) struct ToolState {
    pub spec: ToolSpec,
    // The jobs.
    reach: ReachJob,
    hints: HintJob,
    pub(super) planner: Planner,
    pub(super) variants: VariantJob,
    measure: MeasureJob,
    mutation: MutationJob,
    /// Inputs that a run has asked for, which go before all else.
    follow_ups: VecDeque<(Input, Purpose)>,
    // What has been seen.
    pub(super) tally: Tally,
    pub(super) replies: Replies,
    seen: Seen,
    /// Decoys for the programs that it needs and the machine lacks.
    stand_ins: Vec<Decoy>,
    /// The user's assertions that no call has given a value, each with the last error.
    unevaluated: BTreeMap<String, String>,
    pub(super) pace: Pace,
    /// Whether its probes wait until attempts have come to an end, as they do in a survey.
    pub(super) reaches_first: bool,
}

impl ToolState {
    pub fn new(spec: ToolSpec) -> Self {
        let assertions = spec.contract.assertions.iter();
        Self {
            reach: ReachJob::default(),
            hints: HintJob::new(&spec),
            planner: Planner::default(),
            variants: VariantJob::default(),
            measure: MeasureJob::default(),
            mutation: MutationJob::new(&spec),
            follow_ups: VecDeque::new(),
            tally: Tally::default(),
            replies: Replies::of(&spec.tool),
            seen: Seen::default(),
            stand_ins: Vec::new(),
            unevaluated: assertions.map(|it| (it.to_string(), "no call was answered".to_owned())).collect(),
            pace: Pace::default(),
            reaches_first: false,
            spec,
        }
    }

    /// The tool's next input.
    pub(super) fn next(&mut self, rng: &mut Rng, chains: &[Chain]) -> Choice {
        let mut choice = self.choose(rng, chains);
        choice.input.add_decoys(self.stand_ins.iter().cloned());
        // The executor sees to this for every input. It is set here so that the checks and a replay know.
        if !self.spec.env.has_stand_ins {
            choice.input.outside = Outside::Unreachable;
        }
        self.reach.is_out |= choice.purpose == Purpose::Reach;
        choice
    }

    /// The order of the stages: follow a lead, try a hint, reach the tool, take the plan's next task, mutate.
    fn choose(&mut self, rng: &mut Rng, chains: &[Chain]) -> Choice {
        if let Some(choice) = self.next_follow_up(rng) {
            return choice;
        }
        loop {
            if let Some((priority, best)) = self.due_hint().zip(self.planner.bases().best()) {
                let Some(input) = self.hints.next(&self.spec, best) else { continue };
                return Choice::new(input, Purpose::Hint, priority.weight());
            }
            if self.needs_reaching() {
                return self.attempt(rng, self.reach.weight());
            }
            match self.planner.next(&self.spec, rng, chains) {
                Some(Planned::Input(choice)) => return *choice,
                Some(Planned::Attempt(_)) if self.reach.is_exhausted() => {}
                Some(Planned::Attempt(weight)) => return self.attempt(rng, weight),
                None => return self.next_mutation(rng, chains),
            }
        }
    }

    /// The priority of the next hint, if it goes before all that is planned.
    fn due_hint(&self) -> Option<Priority> {
        let priority = self.hints.priority(self.has_succeeded()).filter(|_| self.benign().is_some())?;
        let is_due = if self.has_base() {
            self.planner.plan.first().is_none_or(|(planned, _)| priority <= planned)
        } else {
            let has_had_its_own = self.reach.attempts >= OWN_ATTEMPTS && priority < Priority::Leading;
            !self.reach.has_a_lead() && (self.hints.has_compared() || has_had_its_own)
        };
        is_due.then_some(priority)
    }

    fn next_follow_up(&mut self, rng: &mut Rng) -> Option<Choice> {
        if let Some(main) = self.planner.bases().main_base() {
            let variants = self.variants.take_inputs(&self.spec, main, rng);
            self.follow_up(variants);
        }
        if self.has_a_proposal_due() {
            self.follow_ups.extend(self.planner.advice.proposed.drain(..).map(|it| (it, Purpose::Proposed)));
        }
        let (input, purpose) = self.follow_ups.pop_front()?;
        Some(Choice::new(input, purpose, Priority::Traced.weight()))
    }

    fn next_mutation(&mut self, rng: &mut Rng, chains: &[Chain]) -> Choice {
        let weight = self.mutation.take_turn(&self.spec);
        if !self.has_succeeded() && self.mutation.is_even_turn() {
            return self.attempt(rng, weight);
        }
        if !chains.is_empty() && rng.random_bool(CHAIN_CHANCE) {
            let chain = rng.random_range(0..chains.len());
            // Half of the time it is wired by name alone.
            let task = Task::Extend { chain, guess: rng.random_range(0..4_usize).saturating_sub(1) };
            if let Some(input) = self.planner.build(&self.spec, task, rng, chains) {
                return Choice::new(input, Purpose::Planned(task), weight);
            }
        }
        let input = self.mutation.mutate(&self.spec, &self.planner.bases().all, rng);
        Choice::new(input, Purpose::Mutation, weight)
    }

    fn attempt(&mut self, rng: &mut Rng, weight: f64) -> Choice {
        Choice::new(self.reach.next(&self.spec, rng), Purpose::Reach, weight)
    }

    /// Takes in a run of one of its inputs. This comes before the checks, which rest on what it learns.
    pub(super) fn learn(&mut self, input: &Input, purpose: Purpose, run: &Run, took: Duration) -> Novelty {
        self.reach.is_out &= purpose != Purpose::Reach;
        self.pace.learn(purpose, run, took);
        let novelty = if self.add_stand_in(input, run) {
            self.send_again(input, purpose);
            Novelty::default()
        } else {
            self.teach_jobs(input, purpose, run, took)
        };
        if input.ends_with_focus() && !run.was_cut() {
            self.learn_from_reply(input, run);
        }
        novelty
    }

    /// Returns whether the run lacked a program that can be stood in for.
    fn add_stand_in(&mut self, input: &Input, run: &Run) -> bool {
        if !self.spec.env.has_stand_ins || self.stand_ins.len() >= MAX_STAND_INS {
            return false;
        }
        let Some(stand_in) = follow_up::stand_in(input, run) else { return false };
        if !self.stand_ins.contains(&stand_in) {
            debug!(tool = self.name(), path = %stand_in.path.display(), "a missing program gets a stand-in");
            self.stand_ins.push(stand_in);
        }
        true
    }

    fn teach_jobs(&mut self, input: &Input, purpose: Purpose, run: &Run, took: Duration) -> Novelty {
        let novelty = self.seen.add(input, run);
        if novelty.any() && run.fault.is_none() {
            self.mutation.learn(input, run);
        }
        self.planner.note_sinks(&self.spec, input, run);
        learn_from_marker(&mut self.spec.contract, input, run);
        if input.is_benign() && matches!(purpose, Purpose::Reach | Purpose::Hint | Purpose::Planned(_)) {
            self.hints.learn(&self.spec, input, run, novelty.code);
        }
        let is_ordinary = input.probe.is_none() && input.procedure.is_none() && input.ends_with_focus();
        let is_awaited = purpose == Purpose::Planned(Task::AwaitReply);
        let is_a_try =
            purpose == Purpose::Reach || is_awaited || purpose == Purpose::Hint && !self.has_base();
        if is_ordinary && run.succeeded() && !self.has_succeeded() {
            info!(tool = self.name(), arguments = %input.call().arguments, "a benign call has succeeded");
            if is_awaited {
                self.planner.confirm_main_base(&self.spec);
            } else {
                self.planner.set_success(&self.spec, input);
                self.plan_awaited_calls();
            }
        } else if is_a_try && !run.succeeded() {
            self.learn_from_failure(input, purpose, run);
        } else if matches!(purpose, Purpose::Planned(Task::Extend { .. }))
            && !self.has_succeeded()
            && self.reach.follow_chain(input, run)
        {
            self.planner.plan.bases.note_failure(input, run);
            self.reach.learn(&mut self.spec, input, run);
            reach::plan_attempts_after_chain(&mut self.planner.plan);
        } else {
            self.planner.learn(&self.spec, input, purpose, run, novelty);
        }
        if !run.was_cut() {
            let success = self.planner.bases().success.as_ref();
            let measurements = self.measure.learn(&self.spec, success, input, run, took, novelty);
            self.follow_up(measurements);
        }
        if run.reached_outside() && input.ends_with_focus() && input.is_at_most_marked() {
            self.planner.plan_answers(&self.spec);
        }
        novelty
    }

    /// Takes in the run of a packed call that has cleared all its probes.
    pub(super) fn learn_from_parts(&mut self, parts: &[Part], run: &Run, novelty: Novelty) {
        for Part { task, input } in parts {
            self.planner.learn(&self.spec, input, Purpose::Planned(*task), run, novelty);
            self.planner.plan.first_round.remove(task);
        }
    }

    /// Takes in a failed attempt, and starts probing once an argument has reached a sink, or once more attempts are
    /// unlikely to help.
    fn learn_from_failure(&mut self, input: &Input, purpose: Purpose, run: &Run) {
        debug!(
            tool = self.name(), arguments = %input.call().arguments, error = %run.failure(),
            "a benign call has failed"
        );
        self.planner.plan.bases.note_failure(input, run);
        let was_exhausted = self.reach.is_exhausted();
        if !run.was_cut() && purpose != Purpose::Hint {
            self.tally.note_failure(run);
            self.reach.learn(&mut self.spec, input, run);
        }
        let bases = self.planner.bases();
        let is_due =
            self.reach.is_exhausted() && (bases.is_empty() || !was_exhausted && !bases.has_success());
        if let Some(best) =
            bases.best_failure().filter(|best| is_due && bases.main_base() != Some(best)).cloned()
        {
            debug!(tool = self.name(), "no benign call succeeds, so the furthest one is probed");
            self.planner.set_main_base(&self.spec, &best);
            self.plan_awaited_calls();
        } else if bases.is_empty() && !self.reaches_first && self.reach.fails_inside_a_sink(run) {
            self.planner.set_main_base(&self.spec, input);
            self.plan_awaited_calls();
            if !self.pace.has_slow_child {
                reach::plan_attempts_among_probes(&mut self.planner.plan);
            }
        }
    }

    fn plan_awaited_calls(&mut self) {
        if self.pace.has_slow_child && !self.pace.needs_patience {
            self.planner.plan_awaited_calls();
        }
    }

    /// Finds out whether the tool works, or turns every call down in ordinary text.
    fn learn_from_reply(&mut self, input: &Input, run: &Run) {
        let was_refusing = self.replies.refusal().is_some();
        let wants_a_repeat = self.replies.add(run, &self.spec.env);
        let success = self.planner.bases().success.as_ref();
        let is_benign_chain = input.calls.len() > 1 && input.probe.is_none() && input.procedure.is_none();
        if is_benign_chain && success == Some(&input.as_base()) {
            // It failed alone and succeeds after other calls, so it acts on what they left.
            self.replies.is_working = true;
        } else if is_benign_chain && was_refusing && self.replies.is_working {
            // The probes so far went no further than the refusal.
            self.planner.set_success(&self.spec, input);
        } else if wants_a_repeat {
            self.follow_up(success.cloned());
        }
    }

    /// Whether [`Self::test_assertions`] has anything to find out from this input.
    pub(super) fn has_open_assertions(&self, input: &Input) -> bool {
        !self.unevaluated.is_empty()
            || input.procedure.is_none() && self.planner.advice.has_open_assumptions()
    }

    /// Notes which of the user's assertions, and of a model's assumptions, these variables give a value.
    pub(super) fn test_assertions(&mut self, input: &Input, variables: &Value) {
        for assertion in &self.spec.contract.assertions {
            let text = assertion.to_string();
            if let Some(reason) = self.unevaluated.get_mut(&text) {
                match assertion.holds(variables) {
                    Ok(_) => _ = self.unevaluated.remove(&text),
                    Err(error) => *reason = error.to_string(),
                }
            }
        }
        if input.procedure.is_none() {
            self.planner.advice.test_assumptions(input, variables);
        }
    }

    pub(super) fn follow_up(&mut self, inputs: impl IntoIterator<Item = Input>) {
        self.follow_ups.extend(inputs.into_iter().map(|input| (input, Purpose::FollowUp)));
    }

    pub(super) fn send_again(&mut self, input: &Input, purpose: Purpose) {
        self.reach.is_out &= purpose != Purpose::Reach;
        self.follow_ups.push_back((input.clone(), purpose));
    }

    /// Takes back an input that will not be sent.
    pub(super) fn withdraw(&mut self) {
        self.reach.is_out = false;
    }

    /// Takes the follow-up of the probe with that marker out of the queue.
    pub(super) fn take_follow_up(&mut self, marker: &str) -> Option<Input> {
        let has_marker = |input: &Input| input.probe.as_ref().is_some_and(|probe| probe.marker == marker);
        let index = self.follow_ups.iter().position(|(input, _)| has_marker(input))?;
        self.follow_ups.remove(index).map(|(input, _)| input)
    }

    /// Puts the follow-ups that a late effect asked for first, and returns whether there are any. Of the others,
    /// only the user's chains stay, to be reported as not run.
    pub(super) fn put_late_follow_ups_first(&mut self) -> bool {
        self.follow_ups.retain(|(input, purpose)| input.linger_ms > 0 || *purpose == Purpose::Script);
        self.follow_ups.make_contiguous().sort_by_key(|(input, _)| input.linger_ms == 0);
        self.follow_ups.front().is_some_and(|(input, _)| input.linger_ms > 0)
    }

    /// Forgets an input that seemed to succeed and then killed the server. Returns whether all was built on it.
    pub(super) fn disown(&mut self, killer: &Input) -> bool {
        self.mutation.corpus.retain(|input| input.calls != killer.calls);
        let was_the_base = self.planner.plan.bases.success.take_if(|it| it.calls == killer.calls).is_some();
        if was_the_base {
            self.planner.clear();
        }
        was_the_base
    }

    /// Takes in what an earlier run left, as far as it still fits the server.
    pub(super) fn resume(&mut self, mut saved: ToolCorpus, has_tool: impl Fn(&str) -> bool) {
        saved.tidy();
        let still_fits = |input: &Input| {
            input.call().tool() == Some(self.spec.name())
                && self.spec.schema.is_valid(&input.call().arguments)
                && input.calls.iter().all(|call| call.tool().is_some_and(&has_tool))
        };
        saved.findings.retain(still_fits);
        saved.interesting.retain(still_fits);
        if let Some(success) = saved.success.filter(still_fits) {
            self.reach.try_first(success);
        }
        self.mutation.corpus = saved.interesting;
        self.follow_up(saved.findings);
        self.planner.tried.round = saved.round;
        self.planner.tried.earlier = saved.tried;
    }

    /// What this run leaves for the next, with the inputs of its findings.
    pub(super) fn save(&self, findings: Vec<Input>) -> ToolCorpus {
        let (round, tried) = (self.planner.tried.round, self.planner.tried.now.clone());
        let interesting = self.mutation.corpus.iter().rev().take(ToolCorpus::MAX_INPUTS).cloned().collect();
        let success = self.planner.bases().success.clone();
        let mut saved = ToolCorpus { success, findings, interesting, round, tried };
        saved.tidy();
        saved
    }

    pub fn name(&self) -> &str {
        self.spec.name()
    }

    pub fn advice(&self) -> &Advice {
        &self.planner.advice
    }

    pub fn advice_mut(&mut self) -> &mut Advice {
        &mut self.planner.advice
    }

    /// Plans the values that its contract and its assumptions name, for when those have changed.
    pub fn plan_listed(&mut self) {
        self.planner.plan_listed(&self.spec);
    }

    /// The benign input that got furthest.
    pub fn benign(&self) -> Option<&Input> {
        self.planner.bases().best()
    }

    pub(super) fn success(&self) -> Option<&Input> {
        self.planner.bases().success.as_ref()
    }

    /// Whether a benign call has succeeded.
    pub fn has_succeeded(&self) -> bool {
        self.planner.bases().has_success()
    }

    /// Whether any call has succeeded, and not with a fixed refusal in ordinary text.
    pub fn is_reached(&self) -> bool {
        self.tally.succeeded > 0 && self.replies.refusal().is_none()
    }

    pub(super) fn has_base(&self) -> bool {
        !self.planner.bases().is_empty()
    }

    fn needs_reaching(&self) -> bool {
        !self.has_base() || !self.has_succeeded() && self.reach.has_a_lead()
    }

    fn has_a_proposal_due(&self) -> bool {
        !self.planner.advice.proposed.is_empty() && (self.has_base() || self.reach.attempts >= OWN_ATTEMPTS)
    }

    fn has_a_follow_up_due(&self) -> bool {
        !self.follow_ups.is_empty() || self.variants.is_due() && self.has_base() || self.has_a_proposal_due()
    }

    /// Whether all that it can do waits for an attempt that another worker has.
    pub(super) fn is_waiting(&self) -> bool {
        !self.has_base() && self.reach.is_out
    }

    /// Whether it has had the benign calls that its contract learns from.
    pub(super) fn is_surveyed(&self) -> bool {
        self.has_base()
            && self.follow_ups.is_empty()
            && self.planner.plan.first().is_none_or(|(priority, _)| priority != Priority::Survey)
    }

    /// Whether it has answered, and has probes of its first round ready to be sent.
    pub(super) fn awaits_first_round(&self) -> bool {
        let plan = &self.planner.plan;
        self.tally.succeeded > 0
            && !plan.first_round.is_empty()
            && plan.first().is_some_and(|(priority, _)| priority < Priority::Aimed)
    }

    /// Whether its next input is of its first round, follows a lead, or works toward a first success.
    pub(super) fn has_early_work(&self) -> bool {
        let is_early = |(priority, task): (Priority, Task)| {
            priority < Priority::Aimed
                || priority == Priority::Aimed && !task.is_a_probe() && !self.has_succeeded()
        };
        self.planner.plan.first().is_some_and(is_early) || self.needs_reaching() || self.has_a_lead()
    }

    /// Whether its next input is of its first round, whether or not it has answered.
    pub(super) fn has_first_round_work(&self) -> bool {
        let is_planned = self.planner.plan.first().is_some_and(|(priority, _)| priority < Priority::Aimed);
        is_planned || self.needs_reaching() || self.has_a_lead()
    }

    /// Whether any of its first round has yet to be sent, or to come back.
    pub(super) fn is_owed_first_round(&self) -> bool {
        self.has_first_round_work() || !self.planner.plan.first_round.is_empty()
    }

    fn has_a_lead(&self) -> bool {
        self.has_a_follow_up_due() || self.due_hint().is_some_and(|priority| priority < Priority::Aimed)
    }

    pub(super) fn has_only_mutation_left(&self) -> bool {
        self.has_base() && self.planner.plan.is_done() && self.follow_ups.is_empty()
    }

    /// The weight of its next input, if that is known.
    pub(super) fn next_weight(&self) -> Option<f64> {
        if self.has_a_follow_up_due() { Some(Priority::Traced.weight()) } else { self.planner.weight() }
    }

    /// How one of its inputs is to be observed.
    pub(super) fn watch(&self, Choice { input, purpose, .. }: &Choice, call_timeout: Duration) -> Watch {
        let is_meant_to_wait = self.spec.contract.may(Capability::Waits) && self.has_succeeded();
        let is_awaited = matches!(purpose, Purpose::Planned(Task::AwaitReply | Task::AwaitEffects));
        let timeout =
            if is_awaited { call_timeout } else { self.pace.timeout(call_timeout, is_meant_to_wait) };
        Watch {
            cuts_children: self.pace.cuts_children(input, *purpose, !self.has_base()),
            reports_comparisons: matches!(
                purpose,
                Purpose::Reach | Purpose::Hint | Purpose::Planned(Task::Alternative { .. })
            ),
            ..Watch::plain(timeout)
        }
    }

    /// Whether its slow programs are ended once their start has been recorded.
    pub fn is_cut_short(&self) -> bool {
        self.pace.is_cut_short()
    }

    pub(super) fn unrun_scripts(&self) -> usize {
        self.follow_ups.iter().filter(|(_, purpose)| *purpose == Purpose::Script).count()
    }

    /// A warning for each of the user's assertions that was never tested.
    pub(super) fn untested_assertions(&self) -> impl Iterator<Item = String> {
        let (tool, untested) = (self.name(), self.unevaluated.iter());
        untested.map(move |(it, why)| format!("Your assertion `{it}` was not tested on {tool}: {why}"))
    }

    /// Its row in the report.
    pub(super) fn report(&self) -> ToolReport {
        let mut row = self.tally.report(self.name());
        let (sent, left) = self.planner.probe_counts(&self.spec);
        row.probes_sent = sent;
        row.probes_planned = sent + left;
        row.first_round_done = Some(self.planner.has_had_first_round(&self.spec));
        if let Some(refusal) = self.replies.refusal() {
            row.succeeded = 0;
            row.error = Some(refusal.to_owned());
            row.hint = Some(FIXED_REPLY_HINT.to_owned());
        }
        if let Some(hint) = &row.hint {
            info!(tool = row.name, calls = row.calls, error = row.error, hint, "the tool was not reached");
        }
        row
    }

    /// What the guard can hold it to. It has succeeded right `after` these tools.
    pub(super) fn tested(&self, after: Vec<String>) -> TestedTool {
        TestedTool {
            name: self.name().to_owned(),
            digest: toolcanary_scan::definition_digest(&self.spec.tool.raw),
            contract: self.spec.contract.clone(),
            sample: self.benign().map(|input| input.call().arguments.clone()).unwrap_or_default(),
            uses_files: self.planner.uses_files(),
            after,
        }
    }
}

/// Adds what a marker shows of a tool's own folders and powers to its contract.
pub(crate) fn learn_from_marker(contract: &mut ToolContract, input: &Input, run: &Run) {
    let Some(probe) = &input.probe else { return };
    if probe.is_plain() {
        for landing in landings(run, &probe.marker) {
            contract.saw_own_folder(&landing.folder);
        }
    }
    let Some(position) = &input.position else { return };
    // A program's name is a command as it stands, but it takes a payload to be code.
    let as_it_stands = if contract.role(position) == Role::Code { &CODE } else { &PLAIN };
    if probe.family == as_it_stands.name && run.marker_program_ran(&probe.marker).is_some() {
        contract.saw_run(position);
    }
}
