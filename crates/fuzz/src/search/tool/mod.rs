//! The search of one tool: its jobs, and all that is known of it.

mod choice;
mod learning;

use std::collections::{BTreeMap, VecDeque};

use serde_json::Value;
use toolcanary_contract::TestedTool;
use toolcanary_report::ToolReport;
use toolcanary_sandbox::Decoy;
use tracing::info;

pub(crate) use self::learning::learn_from_marker;
use super::advice::Advice;
use super::corpus::ToolCorpus;
use super::jobs::enrich::EnrichJob;
use super::jobs::hint::HintJob;
use super::jobs::measure::MeasureJob;
use super::jobs::mutation::MutationJob;
use super::jobs::reach::ReachJob;
use super::jobs::variant::VariantJob;
use super::novelty::Seen;
use super::pace::Pace;
use super::planner::Planner;
use super::replies::Replies;
use super::tally::Tally;
use super::work::Purpose;
use crate::generate::ToolSpec;
use crate::input::{Call, Input};
use crate::observation::Run;
use crate::profile::Profiler;

/// A sample shows the shape of a reply.
const MAX_SAMPLE_BYTES: usize = 1000;
const FIXED_REPLY_HINT: &str = "It gave this reply to every call, and was not seen to do anything. Give it \
                                what it lacks with --env, --workspace, a chain or a setup step.";

/// All that the search knows of one tool.
pub(crate) struct ToolState {
    pub spec: ToolSpec,
    // The jobs.
    reach: ReachJob,
    hints: HintJob,
    enrich: EnrichJob,
    /// Tests of the server's own rules. They take many calls, and so wait until it has had its first round.
    rule_tests: VecDeque<Input>,
    pub(super) planner: Planner,
    pub(super) variants: VariantJob,
    measure: MeasureJob,
    mutation: MutationJob,
    /// Inputs that a run has asked for, which go before all else.
    follow_ups: VecDeque<(Input, Purpose)>,
    // What has been seen.
    pub(super) tally: Tally,
    pub(super) replies: Replies,
    pub profiler: Profiler,
    /// The calls of the ordinary input that got the longest good reply, and that reply.
    pub sample: Option<(Vec<Call>, String)>,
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
            enrich: EnrichJob::default(),
            rule_tests: VecDeque::new(),
            planner: Planner::default(),
            variants: VariantJob::default(),
            measure: MeasureJob::default(),
            mutation: MutationJob::new(&spec),
            follow_ups: VecDeque::new(),
            tally: Tally::default(),
            replies: Replies::of(&spec.tool),
            profiler: Profiler::default(),
            sample: None,
            seen: Seen::default(),
            stand_ins: Vec::new(),
            unevaluated: assertions.map(|it| (it.to_string(), "no call was answered".to_owned())).collect(),
            pace: Pace::default(),
            reaches_first: false,
            spec,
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

    pub(super) fn keep_as_sample(&mut self, input: &Input, run: &Run) {
        let text = &run.text()[..run.text().floor_char_boundary(MAX_SAMPLE_BYTES)];
        let is_longer = self.sample.as_ref().is_none_or(|(_, known)| known.len() < text.len());
        if is_longer
            && input.probe.is_none()
            && input.procedure.is_none()
            && input.is_benign()
            && run.succeeded()
        {
            self.sample = Some((run.sent.clone(), text.to_owned()));
        }
    }

    /// What it answers, if it has not been reached.
    pub fn commonest_error(&self) -> Option<String> {
        self.replies.refusal().map(str::to_owned).or_else(|| self.tally.report(self.name()).error)
    }

    pub(super) fn follow_up(&mut self, inputs: impl IntoIterator<Item = Input>) {
        self.follow_ups.extend(inputs.into_iter().map(|input| (input, Purpose::FollowUp)));
    }

    pub(super) fn send_again(&mut self, input: &Input, purpose: Purpose) {
        self.reach.is_out &= purpose != Purpose::Reach;
        self.follow_ups.push_back((input.clone(), purpose));
    }

    pub(super) fn test_rule(&mut self, inputs: impl IntoIterator<Item = Input>) {
        self.rule_tests.extend(inputs);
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
