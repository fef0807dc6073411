//! Hands out jobs, and charges their tools for them.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::subject::Purpose;
use super::{Job, Search};
use crate::input::{Input, Procedure};
use crate::observation::Observation;

/// What a restart counts as when the scheduler counts calls.
pub(super) const CALLS_FOR_A_RESTART: f64 = 300.0;

impl Search<'_> {
    /// `None` when every tool waits for another worker's answer.
    pub(super) fn next_job(&mut self) -> Option<Job> {
        if self.calls_left() == 0 {
            return None;
        }
        if let Some(job) = self.job_for_whole() {
            return Some(job);
        }
        for subject in self.subjects.iter_mut().filter(|it| it.tally.succeeded > 0) {
            subject.plan.hasten_first_round();
        }
        let is_held = self.is_held_for_first_rounds();
        let ready = (0..self.subjects.len() - 1).filter(|index| {
            let subject = &self.subjects[*index];
            !(subject.is_waiting() || self.options.is_survey && subject.is_surveyed())
                && (!is_held || subject.has_early_work())
        });
        let claims: Vec<_> = ready.map(|index| (index, self.subjects[index].claim())).collect();
        let subject = self.shares.next(&claims)?;
        let mut job = self.job_for(subject);
        if let Some(Procedure::Repeat { most }) = job.input.procedure {
            // What it does not use comes back, but meanwhile the other workers must not run dry.
            let most = u64::from(most).min(self.calls_left() / 2) as u32;
            Arc::make_mut(&mut job.input).procedure = Some(Procedure::Repeat { most });
        }
        if job.input.cost() > self.calls_left() {
            // The last few calls of a budget are spent one at a time.
            let subject = &mut self.subjects[subject];
            match job.purpose {
                Purpose::Script => subject.send_again(&job.input, job.purpose),
                Purpose::Planned(step) if step.is_a_probe() => subject.unsend(step),
                _ => subject.stop_waiting(),
            }
            let call = subject.benign().unwrap_or(&job.input).call();
            (job.input, job.purpose) =
                (Arc::new(Input::single(&call.tool, call.arguments.clone())), Purpose::FollowUp);
        }
        self.calls += job.input.cost();
        Some(job)
    }

    /// Takes back a job that is not worth sending. Its calls stay spent, so that a budget of calls runs out.
    pub(super) fn withdraw(&mut self, job: &Job) {
        self.subjects[job.subject].stop_waiting();
        self.settle_step(job);
        self.shares.charge(job.subject, if self.options.calls.is_some() { 1.0 } else { 0.001 }, job.weight);
    }

    fn settle_step(&mut self, job: &Job) {
        if let Purpose::Planned(step) = job.purpose {
            self.subjects[job.subject].plan.settle(step);
        }
    }

    /// A job that was waiting when the budget ran out, and that a late effect asked for.
    pub(super) fn next_late_job(&mut self) -> Option<Job> {
        for subject in &mut self.subjects {
            subject.follow_ups.retain(|(input, _)| input.linger_ms > 0);
        }
        let subject = self.subjects.iter().position(|subject| !subject.follow_ups.is_empty())?;
        Some(self.job_for(subject))
    }

    pub(super) fn job_for(&mut self, subject: usize) -> Job {
        let (input, purpose, weight) =
            self.subjects[subject].next(&mut self.rng, &self.around, &self.pool.chains);
        let patience = self.subjects[subject].patience(self.options.call_timeout);
        Job { subject, input: Arc::new(input), purpose, weight, patience, sent: Instant::now() }
    }

    /// Counts a job's calls, and charges its tool for them and for the restart that they may force.
    pub(super) fn account(&mut self, job: &Job, observation: &Observation, restart: Option<Duration>) {
        self.settle_step(job);
        if job.input.is_odd_message() {
            self.whole.count(&observation.run);
        }
        for run in [&observation.run].into_iter().chain(&observation.contrasts) {
            let replies = run.replies.iter().map(Some).chain(run.fault.iter().map(|_| None));
            for (call, reply) in job.input.calls.iter().zip(replies) {
                let own = (self.subjects[job.subject].tool.name == call.tool).then_some(job.subject);
                if let Some(index) = own.or_else(|| self.subject_named(&call.tool)) {
                    self.subjects[index].tally.count(reply);
                }
            }
        }
        let (repeats, succeeded) = observation.run.repeats;
        self.subjects[job.subject].tally.calls += repeats;
        self.subjects[job.subject].tally.succeeded += succeeded;
        let made = if job.input.procedure.is_some() {
            job.input.calls.len() as u64 + repeats
        } else {
            job.input.cost()
        };
        self.calls = self.calls.saturating_sub(job.input.cost().saturating_sub(made));
        let cost = if self.options.calls.is_some() { made as f64 } else { job.sent.elapsed().as_secs_f64() };
        let cost = cost + restart.map_or(0.0, |time| self.cost_of_restart(time));
        self.shares.charge(job.subject, cost, job.weight);
    }

    pub(super) fn cost_of_restart(&self, time: Duration) -> f64 {
        if self.options.calls.is_some() { CALLS_FOR_A_RESTART } else { time.as_secs_f64() }
    }
}
