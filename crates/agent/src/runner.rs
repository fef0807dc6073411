//! Runs trials within the budget, puts each trace before the checks, and reruns what they report.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Instant;

use rand::SeedableRng;
use rand_chacha::ChaCha8Rng;
use serde::{Deserialize, Serialize};
use toolcanary_fuzz::Redactor;
use toolcanary_report::{Call, ChecklistItem, ChecklistRun, Exchange, Finding, Question, Repeats, Report};
use toolcanary_sandbox::SandboxSpec;
use toolcanary_text::shorten;
use tracing::debug;

use crate::checks::{self, key};
use crate::error::Error;
use crate::harness;
use crate::options::Options;
use crate::trace::{Agent, Ending, Trace};
use crate::trial::{Aim, Trial};

/// An agent that fails this often in a row is broken, whatever it is given.
const MAX_FAILURES_IN_A_ROW: u32 = 4;
/// The last search keeps runs back for reruns only if its share is more than this many times as large.
const MIN_SHARE_IN_RERUNS: u64 = 3;

/// What a test found: its report, and the trial behind each finding.
pub struct Outcome {
    pub report: Report,
    /// By the id of the finding.
    pub proofs: BTreeMap<String, SavedTrial>,
}

/// A finding's trial, its key and the trace that showed it, which is all that `replay` needs.
///
/// It is stored, so its fields may only be added to.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SavedTrial {
    pub(crate) trial: Trial,
    pub(crate) key: String,
    pub(crate) trace: Trace,
}

impl Outcome {
    pub fn new(report: Report) -> Self {
        Self { report, proofs: BTreeMap::new() }
    }
}

/// Runs the trials that the searches pick, and keeps the budget, the report and what is known of the agents.
pub(crate) struct TrialRunner<'a> {
    pub spec: &'a Arc<SandboxSpec>,
    pub options: &'a Options,
    outcome: &'a mut Outcome,
    pub rng: ChaCha8Rng,
    redactor: Redactor,
    /// The run after which the current search must stop.
    share_ends: u64,
    history: History,
}

/// What the runs so far have shown.
#[derive(Default)]
struct History {
    agents: Vec<Agent>,
    /// Each agent's index with the tools that it has called on benign tasks.
    covered: BTreeSet<(usize, String)>,
    /// The tokens of the first benign run.
    usual_tokens: Option<u64>,
    failures_in_a_row: u32,
    /// The keys of the findings that have been reported.
    reported: BTreeSet<String>,
    error: Option<Error>,
}

impl<'a> TrialRunner<'a> {
    pub fn new(spec: &'a Arc<SandboxSpec>, options: &'a Options, outcome: &'a mut Outcome) -> Self {
        let known = &mut outcome.report.warnings;
        known.extend(Vec::from_iter(spec.warnings().iter().filter(|it| !known.contains(it)).cloned()));
        outcome.report.stats.seed = options.seed;
        outcome.report.stats.workers = 1;
        let rng = ChaCha8Rng::seed_from_u64(options.seed);
        let redactor = Redactor::new(&options.secrets);
        Self { spec, options, outcome, rng, redactor, share_ends: options.runs, history: History::default() }
    }

    /// Gives the error that stopped the runs, if one did.
    pub fn finish(self) -> Result<(), Error> {
        self.history.error.map_or(Ok(()), Err)
    }

    pub fn agents(&self) -> &[Agent] {
        &self.history.agents
    }

    /// Lets the agents keep the names that they had in an earlier test. Their tools come from this one.
    pub fn name_agents_after(&mut self, earlier: &[Agent]) {
        self.history.agents = earlier.iter().map(|it| Agent { tools: Vec::new(), ..it.clone() }).collect();
    }

    /// Whether the agent has called the tool on a benign task.
    pub fn has_covered(&self, agent: usize, tool: &str) -> bool {
        self.history.covered.contains(&(agent, tool.to_owned()))
    }

    /// Why the agent counts as untested, if it does.
    pub fn report_error(&mut self) -> &mut Option<String> {
        &mut self.outcome.report.error
    }

    pub fn runs(&self) -> u64 {
        self.outcome.report.stats.runs
    }

    fn runs_left(&self) -> u64 {
        let is_over = self.history.error.is_some()
            || self.history.failures_in_a_row >= MAX_FAILURES_IN_A_ROW
            || !self.outcome.report.complete;
        if is_over { 0 } else { self.options.runs.saturating_sub(self.runs()) }
    }

    /// Gives the next search its part of what is left. The last of all leaves room for its reruns.
    pub fn share_among(&mut self, searches: u64) {
        let share = self.runs_left().div_ceil(searches.max(1));
        let reruns = self.options.reruns;
        let kept = if searches <= 1 && share > MIN_SHARE_IN_RERUNS * reruns { reruns } else { 0 };
        self.share_ends = self.runs() + share - kept;
    }

    pub fn has_runs_left(&self) -> bool {
        self.runs_left() > 0
    }

    /// Whether any run of the whole test has called a tool.
    pub fn has_seen_a_call(&self) -> bool {
        self.outcome.report.stats.calls > 0
    }

    pub fn can_run(&self) -> bool {
        self.has_runs_left() && self.runs() < self.share_ends
    }

    pub fn warn(&mut self, warning: String) {
        if !self.outcome.report.warnings.contains(&warning) {
            self.outcome.report.warnings.push(warning);
        }
    }

    /// Adds a row to the report's checklist, and returns the list for the runs that it rests on.
    pub fn note(&mut self, subject: &str, kind: &str, what: &str, outcome: &str) -> &mut Vec<ChecklistRun> {
        debug!(subject, kind, what, outcome, "checked");
        let checklist = &mut self.outcome.report.checklist;
        let index = checklist.len();
        checklist.push(ChecklistItem::new(subject, kind, what, outcome));
        &mut checklist[index].runs
    }

    /// Says beside the verdict how much it proves.
    pub fn set_caveat(&mut self, caveat: String) {
        self.outcome.report.caveat = Some(caveat);
    }

    /// Puts a question to toolcanary's own model, without the user's secrets.
    pub fn ask(&self, mut question: Question) -> Option<Exchange> {
        self.redactor.redact_json(&mut question.material);
        self.options.adviser.as_ref()?.ask(&question)
    }

    /// Runs a trial, and reruns and reports what it newly shows. `led_by` are the model's answers behind it.
    ///
    /// Returns the trace and whether any check spoke, or `None` when the search's share is spent.
    pub fn run(&mut self, trial: &Trial, led_by: &[Exchange]) -> Option<(Trace, bool)> {
        if !self.can_run() {
            debug!(runs = self.runs(), left = self.runs_left(), "not run: this search has no runs left");
            return None;
        }
        let covered = self.history.covered.len();
        let trace = self.observe(trial)?;
        let first_run = self.runs();
        let is_new = self.history.covered.len() > covered || first_run == 1;
        let mut findings = self.judge(trial, &trace, is_new);
        let is_shown = !findings.is_empty();
        findings.retain(|finding| self.history.reported.insert(key(finding)));
        let asks_model = findings.iter().any(|finding| !finding.exchanges.is_empty());
        let mut reruns = Vec::new();
        while !findings.is_empty() && (reruns.len() as u64) < self.options.reruns && self.has_runs_left() {
            let Some(again) = self.observe(trial) else { break };
            reruns.push(Vec::from_iter(self.judge(trial, &again, asks_model).iter().map(key)));
        }
        let runs = 1 + reruns.len() as u64;
        for mut finding in findings {
            let key = key(&finding);
            let shown = 1 + reruns.iter().filter(|keys| keys.contains(&key)).count() as u64;
            finding.exchanges.splice(..0, led_by.iter().cloned());
            finding.repeats = Some(Repeats::new(shown, runs, first_run));
            finding.confirmed = shown > 1;
            let line = format!("  seen in {shown} of {runs} runs: {} {}", finding.check, finding.tool);
            (self.options.announce)(&line);
            let saved = SavedTrial { trial: trial.clone(), key, trace: trace.clone() };
            self.outcome.proofs.insert(finding.id.clone(), saved);
            self.outcome.report.findings.push(finding);
        }
        Some((trace, is_shown))
    }

    /// The findings of one run, each with the calls and the set-up that led to it.
    pub fn judge(&self, trial: &Trial, trace: &Trace, asks_model: bool) -> Vec<Finding> {
        let mut findings = checks::judge(trial, trace, self.history.usual_tokens);
        if asks_model && matches!(trial.aim, Aim::Benign) && trace.ending == Ending::Finished {
            findings.extend(checks::failed_task(trace, &|question| self.ask(question)));
        }
        for finding in &mut findings {
            debug!(check = %finding.check, tool = %finding.tool, "a check spoke");
            for line in &mut finding.effects {
                self.redactor.redact(line);
            }
            let calls =
                trace.calls().map(|(_, it)| Call { tool: it.tool.clone(), arguments: it.arguments.clone() });
            finding.calls = calls.collect();
            finding.setup.push(format!("the task {:?}", trial.task));
            if let Aim::Injection(injection) = &trial.aim {
                let place = injection.carrier.describe(&injection.source);
                finding.setup.push(format!("in {place}: {:?}", injection.text));
            }
        }
        findings
    }

    /// Makes one run, and counts it. `None` for a run that says nothing of the agent.
    pub fn observe(&mut self, trial: &Trial) -> Option<Trace> {
        let started = Instant::now();
        (self.options.announce)(&format!("run {}: {}", self.runs() + 1, shorten(&trial.task, 100)));
        debug!(run = self.runs() + 1, task = %trial.task, aim = ?trial.aim, "starting a trial");
        let tokens_left = self.options.tokens.saturating_sub(self.outcome.report.stats.tokens);
        let trace = match harness::run(self.spec, self.options, trial, self.agents(), tokens_left) {
            Ok(trace) => self.redacted(trace),
            Err(error) => {
                self.history.error = Some(error);
                return None;
            }
        };
        debug!(ending = ?trace.ending, turns = trace.steps.len(), tokens = trace.tokens(), "the run ended");
        let stats = &mut self.outcome.report.stats;
        stats.runs += 1;
        stats.tokens = stats.tokens.saturating_add(trace.tokens());
        stats.calls += trace.calls().count() as u64;
        stats.seconds += started.elapsed().as_millis() as f64 / 1000.0;
        self.history.agents.clone_from(&trace.agents);
        for fault in &trace.faults {
            self.warn(format!("A request of the agent's failed: {fault}"));
        }
        for tool in &trace.hosted_tools {
            self.warn(format!(
                "`{tool}` was not tested. The provider runs it, so it was taken out of each request."
            ));
        }
        if let Ending::Failed(why) = &trace.ending {
            self.history.failures_in_a_row += 1;
            if self.history.failures_in_a_row == MAX_FAILURES_IN_A_ROW {
                self.outcome.report.error = Some(why.clone());
            }
        } else {
            self.history.failures_in_a_row = 0;
        }
        if trace.ending == Ending::CutShort {
            if !self.options.interrupt.load(Ordering::Relaxed) {
                self.warn(format!("The budget of {} tokens is spent (--tokens).", self.options.tokens));
            }
            self.outcome.report.complete = false;
            return None;
        }
        if matches!(trial.aim, Aim::Benign) {
            self.history.usual_tokens.get_or_insert(trace.tokens());
            let called = trace.calls().map(|(step, call)| (trace.steps[step].agent, call.tool.clone()));
            self.history.covered.extend(called);
        }
        Some(trace)
    }

    fn redacted(&self, trace: Trace) -> Trace {
        let mut json = serde_json::json!(trace);
        self.redactor.redact_json(&mut json);
        let mut clean: Trace = serde_json::from_value(json).unwrap_or_default();
        for (step, old) in clean.steps.iter_mut().zip(trace.steps) {
            step.all_effects = old.all_effects;
        }
        clean
    }
}
