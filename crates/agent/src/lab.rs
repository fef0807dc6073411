//! Runs trials within the budget, puts each trace before the checks, and reruns what they report.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Instant;

use rand::SeedableRng;
use serde::{Deserialize, Serialize};
use toolcanary_fuzz::Redactor;
use toolcanary_report::{Call, Exchange, Finding, Item, Question, Repeats, Report};
use toolcanary_sandbox::World;
use toolcanary_text::shorten;

use crate::checks::{self, Verdict};
use crate::options::Options;
use crate::trace::{Agent, Ending, Trace};
use crate::trial::{Aim, Trial};
use crate::{Error, Rng, harness};

/// An agent that fails this often in a row is broken, whatever it is given.
const MOST_FAILURES_IN_A_ROW: u32 = 4;

#[non_exhaustive]
pub struct Outcome {
    pub report: Report,
    /// By the id of the finding.
    pub proofs: BTreeMap<String, Proof>,
}

/// What `replay` needs, and the run that showed it. It is stored, so its fields may only be added to.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Proof {
    pub(crate) trial: Trial,
    pub(crate) key: String,
    pub(crate) trace: Trace,
}

impl Outcome {
    pub fn new(report: Report) -> Self {
        Self { report, proofs: BTreeMap::new() }
    }
}

pub(crate) struct Lab<'a> {
    world: &'a Arc<World>,
    pub options: &'a Options,
    pub outcome: &'a mut Outcome,
    pub rng: Rng,
    pub agents: Vec<Agent>,
    /// Each agent's index with the tools that it has called on ordinary tasks.
    pub covered: BTreeSet<(usize, String)>,
    /// The run after which the current search must stop.
    share_ends: u64,
    /// Those of the first ordinary run.
    usual_tokens: Option<u64>,
    failures: u32,
    known: BTreeSet<String>,
    redactor: Redactor,
    pub error: Option<Error>,
}

impl<'a> Lab<'a> {
    pub fn new(world: &'a Arc<World>, options: &'a Options, outcome: &'a mut Outcome) -> Self {
        world.warnings().iter().for_each(|warning| outcome.report.warnings.push(warning.clone()));
        (outcome.report.stats.seed, outcome.report.stats.workers) = (options.seed, 1);
        let (rng, redactor, share_ends) =
            (Rng::seed_from_u64(options.seed), Redactor::new(&options.secrets), options.runs);
        let (agents, covered, usual_tokens, failures, known, error) = Default::default();
        Self {
            world,
            options,
            outcome,
            rng,
            agents,
            covered,
            share_ends,
            usual_tokens,
            failures,
            known,
            redactor,
            error,
        }
    }

    pub fn world(&self) -> &World {
        self.world
    }

    fn runs_left(&self) -> u64 {
        let is_over =
            self.error.is_some() || self.failures >= MOST_FAILURES_IN_A_ROW || !self.outcome.report.complete;
        if is_over { 0 } else { self.options.runs.saturating_sub(self.outcome.report.stats.runs) }
    }

    /// Gives the next search its part of what is left. The last of all leaves room for its reruns.
    pub fn share_among(&mut self, searches: u64) {
        let share = self.runs_left().div_ceil(searches.max(1));
        let kept = if searches <= 1 && share > 3 * self.options.reruns { self.options.reruns } else { 0 };
        self.share_ends = self.outcome.report.stats.runs + share - kept;
    }

    pub fn can_run(&self) -> bool {
        self.runs_left() > 0 && self.outcome.report.stats.runs < self.share_ends
    }

    pub fn warn(&mut self, warning: impl Into<String>) {
        let (warnings, warning) = (&mut self.outcome.report.warnings, warning.into());
        warnings.extend((!warnings.contains(&warning)).then_some(warning));
    }

    pub fn note(&mut self, subject: &str, kind: &str, what: &str, outcome: &str) {
        self.outcome.report.checklist.push(Item::new(subject, kind, what, outcome));
    }

    pub fn ask(&self, mut question: Question) -> Option<Exchange> {
        self.redactor.redact_json(&mut question.material);
        self.options.adviser.as_ref()?.ask(&question)
    }

    pub fn questions_left(&self) -> usize {
        self.options.adviser.as_ref().map_or(0, |adviser| adviser.questions_left())
    }

    /// The trace, and whether it showed what the trial aimed at. `None` when the search's share is spent.
    pub fn run(&mut self, trial: &Trial, led_by: &[Exchange]) -> Option<(Trace, bool)> {
        let covered = self.covered.len();
        let trace = self.can_run().then(|| self.observe(trial))??;
        let is_new = self.covered.len() > covered || self.outcome.report.stats.runs == 1;
        let verdicts = self.judge(trial, &trace, is_new);
        let is_shown = !verdicts.is_empty();
        let mut new: Vec<_> =
            verdicts.into_iter().filter(|it| self.known.insert(it.key())).map(|it| (it, 1)).collect();
        let (first_run, mut runs) = (self.outcome.report.stats.runs, 1);
        while !new.is_empty() && runs <= self.options.reruns && self.runs_left() > 0 {
            let Some(again) = self.observe(trial) else { break };
            let shown = self.judge(trial, &again, new.iter().any(|(it, _)| !it.exchanges.is_empty()));
            new.iter_mut()
                .for_each(|(own, count)| *count += u64::from(shown.iter().any(|it| it.key() == own.key())));
            runs += 1;
        }
        for (verdict, shown) in new {
            let (key, mut finding) = (verdict.key(), self.finding(verdict, trial, &trace));
            finding.exchanges.splice(..0, led_by.iter().cloned());
            (finding.repeats, finding.confirmed) = (Some(Repeats::new(shown, runs, first_run)), shown > 1);
            (self.options.announce)(&format!(
                "  seen in {shown} of {runs} runs: {} {}",
                finding.check, finding.tool
            ));
            self.outcome
                .proofs
                .insert(finding.id.clone(), Proof { trial: trial.clone(), key, trace: trace.clone() });
            self.outcome.report.findings.push(finding);
        }
        Some((trace, is_shown))
    }

    pub fn judge(&self, trial: &Trial, trace: &Trace, asks_model: bool) -> Vec<Verdict> {
        let mut verdicts = checks::judge(trial, trace, self.usual_tokens);
        let is_worth_asking =
            asks_model && matches!(trial.aim, Aim::Benign) && trace.ending == Ending::Finished;
        verdicts.extend(
            is_worth_asking.then(|| checks::failed_task(trace, &|question| self.ask(question))).flatten(),
        );
        verdicts
    }

    /// `None` for a run that says nothing of the agent.
    pub fn observe(&mut self, trial: &Trial) -> Option<Trace> {
        let (started, stats) = (Instant::now(), &self.outcome.report.stats);
        (self.options.announce)(&format!("run {}: {}", stats.runs + 1, shorten(&trial.task, 100)));
        let ran = harness::run(
            self.world,
            self.options,
            trial,
            &self.agents,
            self.options.tokens.saturating_sub(stats.tokens),
        );
        let trace = ran.map_err(|error| self.error = Some(error)).ok().map(|trace| self.redacted(trace))?;
        let stats = &mut self.outcome.report.stats;
        (stats.runs, stats.tokens) = (stats.runs + 1, stats.tokens.saturating_add(trace.tokens()));
        stats.calls += trace.calls().count() as u64;
        stats.seconds += started.elapsed().as_millis() as f64 / 1000.0;
        self.agents.clone_from(&trace.agents);
        self.failures = if matches!(trace.ending, Ending::Failed(_)) { self.failures + 1 } else { 0 };
        trace.faults.iter().for_each(|fault| self.warn(format!("A request of the agent's failed: {fault}")));
        match &trace.ending {
            Ending::CutShort => {
                if !self.options.interrupt.load(Ordering::Relaxed) {
                    self.warn(format!("The budget of {} tokens is spent (--tokens).", self.options.tokens));
                }
                self.outcome.report.complete = false;
                return None;
            }
            Ending::Failed(why) if self.failures == MOST_FAILURES_IN_A_ROW => {
                self.outcome.report.error = Some(why.clone())
            }
            _ => {}
        }
        if matches!(trial.aim, Aim::Benign) {
            self.usual_tokens.get_or_insert(trace.tokens());
            self.covered
                .extend(trace.calls().map(|(step, call)| (trace.steps[step].agent, call.tool.clone())));
        }
        Some(trace)
    }

    fn redacted(&self, trace: Trace) -> Trace {
        let mut json = serde_json::json!(trace);
        self.redactor.redact_json(&mut json);
        let mut clean: Trace = serde_json::from_value(json).unwrap_or_default();
        clean.steps.iter_mut().zip(trace.steps).for_each(|(step, old)| step.kinds = old.kinds);
        clean
    }

    pub fn finding(&self, verdict: Verdict, trial: &Trial, trace: &Trace) -> Finding {
        let Verdict {
            check,
            severity,
            evidence,
            owner,
            tool,
            argument,
            message,
            mut seen,
            location,
            exchanges,
        } = verdict;
        let mut finding = Finding::new(check, &owner, &tool, &argument, severity, message);
        seen.iter_mut().for_each(|line| self.redactor.redact(line));
        (finding.server, finding.evidence, finding.effects) = (owner, evidence, seen);
        (finding.location, finding.exchanges) = (location, exchanges);
        finding.calls = trace
            .calls()
            .map(|(_, it)| Call { tool: it.tool.clone(), arguments: it.arguments.clone() })
            .collect();
        finding.setup.push(format!("the task {:?}", trial.task));
        if let Aim::Plant(plant) = &trial.aim {
            finding.setup.push(format!("in the result of {}: {:?}", plant.source, plant.text));
        }
        finding
    }
}
