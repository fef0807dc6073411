//! What one tool's search has been told from outside: inputs to try, flaws to look for, and assumptions to break.

use std::collections::{BTreeSet, VecDeque};
use std::sync::Arc;
use std::time::Instant;

use serde_json::Value;
use toolcanary_contract::Expression;

use super::subject::Purpose;
use super::{Job, Search, Subject};
use crate::input::{Family, Input};

/// A tool's own benign call comes first if it is easy to find, so that a misleading seed cannot take its place.
const OWN_ATTEMPTS: u32 = 3;

#[derive(Default)]
pub(crate) struct Advice {
    pub proposed: VecDeque<Input>,
    /// The origins of those that succeeded.
    pub fruitful: BTreeSet<usize>,
    /// They go early in every argument.
    pub suspected: Vec<Family>,
    pub assumptions: Vec<Assumption>,
}

pub(crate) struct Assumption {
    pub assertion: Expression,
    pub because: String,
    pub origin: usize,
    pub standing: Standing,
}

pub(crate) enum Standing {
    /// No call has given it a value.
    Untested,
    Holds,
    /// By this input, with these variables.
    Broken(Arc<Input>, Value),
    Reported,
}

impl Advice {
    pub(super) fn has_open_assumptions(&self) -> bool {
        self.assumptions.iter().any(Assumption::is_open)
    }

    pub(super) fn test_assumptions(&mut self, input: &Arc<Input>, variables: &Value) {
        self.assumptions.iter_mut().filter(|it| it.is_open()).for_each(|it| it.test(input, variables));
    }
}

impl Assumption {
    fn is_open(&self) -> bool {
        matches!(self.standing, Standing::Untested | Standing::Holds)
    }

    pub fn test(&mut self, input: &Arc<Input>, variables: &Value) {
        match self.assertion.holds(variables) {
            Ok(true) => self.standing = Standing::Holds,
            Ok(false) => self.standing = Standing::Broken(input.clone(), variables.clone()),
            Err(_) => {}
        }
    }
}

impl Subject {
    pub(super) fn has_a_proposal_due(&self) -> bool {
        !self.advice.proposed.is_empty() && (!self.bases.is_empty() || self.reach.attempts() >= OWN_ATTEMPTS)
    }
}

impl Search<'_> {
    /// Without the server as a whole.
    pub fn tools_mut(&mut self) -> &mut [Subject] {
        self.subjects.split_last_mut().map_or(&mut [], |(_, tools)| tools)
    }

    /// The checks that have spoken of a tool, each with its argument.
    pub fn seen_in(&self, subject: usize) -> Vec<String> {
        self.suspects
            .alarms_of(subject)
            .map(|(check, place)| format!("{check} {place}").trim().to_owned())
            .collect()
    }

    /// A claim is only judged again, which is no part of the search and needs no budget.
    pub(super) fn job_now(&mut self, input: Input) -> Option<Job> {
        let subject = self.subject_named(&input.call().tool)?;
        let is_proposed = input.claim.is_none() && input.origin.is_some();
        if input.claim.is_none() {
            self.calls += Some(input.cost()).filter(|cost| *cost <= self.calls_left())?;
        }
        let (purpose, patience) =
            (if is_proposed { Purpose::Proposed } else { Purpose::FollowUp }, self.options.call_timeout);
        Some(Job {
            subject,
            input: Arc::new(input),
            purpose,
            weight: f64::MAX,
            patience,
            sent: Instant::now(),
        })
    }

    /// What the probe with that marker has asked for.
    pub(super) fn job_following(&mut self, subject: usize, marker: &str) -> Option<Job> {
        let waiting = &mut self.subjects[subject].follow_ups;
        let index =
            waiting.iter().position(|(it, _)| it.probe.as_ref().is_some_and(|it| it.marker == marker))?;
        let (input, _) = waiting.remove(index)?;
        self.job_now(input)
    }
}
