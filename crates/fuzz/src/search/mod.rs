//! The search: which input is sent next, and what is made of its observation.

mod compose;
mod deaths;
mod follow_up;
mod late;
mod novelty;
mod plan;
mod subject;
mod suspects;
mod tally;
mod worker;

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use rand::SeedableRng;
use toolcanary_report::Severity;
use toolcanary_sandbox::Effect;

use self::late::{LateRun, RecentProbes};
use self::subject::Purpose;
pub(crate) use self::subject::Subject;
use self::suspects::Suspects;
pub(crate) use self::suspects::{Suspect, Witness};
pub(crate) use self::worker::work;
use crate::checks::Case;
use crate::input::{Family, Input};
use crate::observation::{Fault, Observation};
use crate::options::{Event, Listener, Options, Progress};
use crate::reach::Surroundings;
use crate::values::Rng;

/// What a restart counts as when the scheduler counts calls.
const CALLS_FOR_A_RESTART: f64 = 300.0;
/// Waiting for late effects is slow, so each family gets few such reruns at one argument.
const MOST_LATE_RERUNS: u32 = 2;

pub(crate) struct Search<'a> {
    options: &'a Options,
    listener: Listener<'a>,
    around: Surroundings,
    subjects: Vec<Subject>,
    /// Each tool's cost so far over its weight. The one with the least goes next.
    spent: Vec<f64>,
    rng: Rng,
    started: Instant,
    calls: u64,
    coverage: HashSet<u16>,
    suspects: Suspects,
    recent: RecentProbes,
    late_reruns: HashMap<(usize, String, Option<Family>), u32>,
    unexplained_deaths: HashSet<String>,
    warnings: BTreeSet<String>,
}

struct Job {
    subject: usize,
    input: Arc<Input>,
    purpose: Purpose,
    weight: f64,
    patience: Duration,
    sent: Instant,
}

pub(crate) struct Searched {
    pub subjects: Vec<Subject>,
    pub suspects: Vec<Suspect>,
    pub calls: u64,
    pub coverage: usize,
    pub warnings: Vec<String>,
}

impl<'a> Search<'a> {
    pub fn new(
        subjects: Vec<Subject>,
        around: Surroundings,
        options: &'a Options,
        listener: Listener<'a>,
    ) -> Self {
        Self {
            options,
            listener,
            around,
            spent: vec![0.0; subjects.len()],
            subjects,
            rng: Rng::seed_from_u64(options.seed),
            started: Instant::now(),
            calls: 0,
            coverage: HashSet::new(),
            suspects: Suspects::default(),
            recent: RecentProbes::default(),
            late_reruns: HashMap::new(),
            unexplained_deaths: HashSet::new(),
            warnings: BTreeSet::new(),
        }
    }

    pub fn progress(&self) -> Progress {
        let of_time = self.options.time.map_or(0.0, |time| self.started.elapsed().div_duration_f64(time));
        let of_calls = self.options.calls.map_or(0.0, |calls| self.calls as f64 / calls as f64);
        let tools_reached = self.subjects.iter().filter(|subject| subject.tally.succeeded > 0).count();
        Progress {
            share: of_time.max(of_calls).min(1.0),
            calls: self.calls,
            tools_reached,
            findings: self.suspects.len(),
        }
    }

    pub fn finish(self) -> Searched {
        Searched {
            calls: self.subjects.iter().map(|subject| subject.tally.calls).sum(),
            subjects: self.subjects,
            suspects: self.suspects.into_list(),
            coverage: self.coverage.len(),
            warnings: self.warnings.into_iter().collect(),
        }
    }

    fn calls_left(&self) -> u64 {
        self.options.calls.map_or(u64::MAX, |calls| calls.saturating_sub(self.calls))
    }

    /// `None` when every tool waits for another worker's answer, or the input is more than the budget has left.
    fn next_job(&mut self) -> Option<Job> {
        let ready = (0..self.subjects.len()).filter(|index| !self.subjects[*index].is_waiting());
        let subject = ready.min_by(|a, b| self.spent[*a].total_cmp(&self.spent[*b]))?;
        let job = self.job_for(subject);
        (job.input.cost() <= self.calls_left()).then(|| {
            self.calls += job.input.cost();
            job
        })
    }

    /// A job that was waiting when the budget ran out, and that a late effect asked for.
    fn next_late_job(&mut self) -> Option<Job> {
        for subject in &mut self.subjects {
            subject.follow_ups.retain(|(input, _)| input.linger_ms > 0);
        }
        let subject = self.subjects.iter().position(|subject| !subject.follow_ups.is_empty())?;
        Some(self.job_for(subject))
    }

    fn job_for(&mut self, subject: usize) -> Job {
        let (input, purpose, weight) = self.subjects[subject].next(&mut self.rng, &self.around);
        let patience = self.subjects[subject].patience(self.options.call_timeout);
        Job { subject, input: Arc::new(input), purpose, weight, patience, sent: Instant::now() }
    }

    /// Counts a job's calls, and charges its tool for them and for the restart that they may force.
    fn account(&mut self, job: &Job, observation: &Observation, restart: Option<Duration>) {
        for run in [&observation.run].into_iter().chain(&observation.contrasts) {
            let replies = run.replies.iter().map(Some).chain(run.fault.iter().map(|_| None));
            for (call, reply) in job.input.calls.iter().zip(replies) {
                let own = (self.subjects[job.subject].tool.name == call.tool).then_some(job.subject);
                if let Some(index) = own.or_else(|| self.subject_named(&call.tool)) {
                    self.subjects[index].tally.count(reply);
                }
            }
        }
        let cost = if self.options.calls.is_some() {
            job.input.cost() as f64
        } else {
            job.sent.elapsed().as_secs_f64()
        };
        self.spent[job.subject] +=
            (cost + restart.map_or(0.0, |time| self.cost_of_restart(time))) / job.weight;
    }

    fn cost_of_restart(&self, time: Duration) -> f64 {
        if self.options.calls.is_some() { CALLS_FOR_A_RESTART } else { time.as_secs_f64() }
    }

    fn subject_named(&self, tool: &str) -> Option<usize> {
        self.subjects.iter().position(|subject| subject.tool.name == tool)
    }

    /// `history` ends with the job's own input.
    fn absorb(&mut self, job: &Job, observation: &Observation, history: &[Arc<Input>]) {
        let (input, run) = (&job.input, &observation.run);
        self.coverage.extend(&run.coverage);
        self.absorb_late(&run.effects, input.probe.as_ref().map(|probe| probe.marker.as_str()));
        self.recent.remember(job.subject, input, job.sent);
        let subject = &mut self.subjects[job.subject];
        subject.learn(input, job.purpose, run, job.sent.elapsed(), &self.around);
        if let Some(Fault::Lost(reason)) = &run.fault {
            self.warnings
                .insert(format!("During a call of {}, {reason}. It was started again.", subject.tool.name));
        }

        let verdicts: Vec<_> = Case { contract: &subject.contract, input, observation }.verdicts().collect();
        if verdicts.iter().all(|(_, verdict)| verdict.severity == Severity::Low) {
            let retries = follow_up::with_decoy_where_missed(input, run, &subject.contract);
            subject.follow_ups.extend(retries.into_iter().map(|retry| (retry, Purpose::FollowUp)));
        }
        let argument =
            subject.schema.arguments().iter().position(|it| Some(&it.position) == input.position.as_ref());
        for (check, verdict) in verdicts {
            let severity = verdict.severity;
            if !self.suspects.wants(check, job.subject, input, severity) {
                continue;
            }
            let stands_alone = match &run.fault {
                Some(Fault::Stalled(stall)) => stall.waited_in_full,
                _ => true,
            };
            let history = history[..history.len().saturating_sub(1)].to_vec();
            let witnesses = self.suspects.add(
                check,
                job.subject,
                Witness { input: input.clone(), verdict, history, stands_alone },
            );
            if witnesses == 1 {
                let (tool, argument) = (&subject.tool.name, &input.argument());
                (self.listener)(Event::Witnessed { check: check.info.id, severity, tool, argument });
            }
            // Losing the server, or waiting for it, is too dear to do for a spare witness.
            let has_enough = witnesses > 1 || run.fault.is_some() || input.linger_ms > 0;
            if let Some(argument) =
                argument.filter(|_| has_enough && (severity != Severity::Low || run.fault.is_some()))
            {
                subject.plan.drop_probes(argument, input.family());
            }
        }
    }

    /// Has a probe whose late effect looks like a flaw sent again, and watched for as long as that took.
    fn absorb_late(&mut self, effects: &[Effect], own_marker: Option<&str>) {
        for LateRun { subject: index, input, delay, run } in self.recent.attribute(effects, own_marker) {
            let subject = &mut self.subjects[index];
            subject.learn_from_marker(&input, &run);
            let observation = Observation { run, contrasts: Vec::new() };
            let marker = input.probe.as_ref().map_or("", |probe| &probe.marker);
            // Its decoys were gone by then, so a miss is as telling as a hit.
            let is_promising = Case { contract: &subject.contract, input: &input, observation: &observation }
                .verdicts()
                .next()
                .is_some()
                || follow_up::missed_a_decoy(&observation.run, marker, &subject.contract);
            let reruns = self.late_reruns.entry((index, input.argument(), input.family())).or_default();
            if is_promising && *reruns < MOST_LATE_RERUNS {
                *reruns += 1;
                let linger_ms = (delay.as_millis() as u64 * 3 / 2 + 250).next_multiple_of(250);
                subject
                    .follow_ups
                    .push_back((Input { linger_ms, ..Input::clone(&input) }, Purpose::FollowUp));
            }
        }
    }
}
