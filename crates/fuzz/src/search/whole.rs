//! The inputs that test the server as a whole, and no one tool.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Instant;

use serde_json::json;
use toolcanary_contract::schema::Schema;
use toolcanary_protocol::{Revision, Tool};

use super::subject::Purpose;
use super::{CALLS_FOR_A_RESTART, Job, Search, Subject};
use crate::input::Input;
use crate::observation::Run;
use crate::reach::Surroundings;
use crate::server::odd_inputs;

/// Each costs a restart, and a few make the point.
const MOST_FAULTS: u32 = 3;
/// The share of the budget after which they go ahead of the tools' probes.
const LATEST_START: f64 = 0.85;

#[derive(Default)]
pub(super) struct Whole {
    /// Each with whether it takes a launch of its own.
    waiting: VecDeque<(Input, bool)>,
    pub sent: u64,
    faults: u32,
}

impl Whole {
    pub fn new(revision: Revision) -> Self {
        Self { waiting: odd_inputs(revision).into(), ..Self::default() }
    }

    /// Stands where a tool would, for the checks and for confirmation.
    pub fn subject(around: &Surroundings) -> Option<Subject> {
        let tool = Tool::parse(json!({"name": "the server"})).ok()?;
        let schema = Schema::compile(&tool.input_schema).ok()?;
        Some(Subject::new(tool, schema, around))
    }

    pub fn learn(&mut self, run: &Run) {
        self.sent += 1;
        self.faults += u32::from(run.fault.is_some());
        if self.faults >= MOST_FAULTS {
            self.waiting.clear();
        }
    }
}

impl Search<'_> {
    /// These are no calls, and so are outside a budget of calls.
    pub(super) fn job_for_whole(&mut self) -> Option<Job> {
        let (_, takes_a_launch) = self.whole.waiting.front()?;
        let is_due =
            self.progress().share >= LATEST_START || self.tools().all(Subject::has_only_mutation_left);
        if !is_due || (*takes_a_launch && (self.calls_left() as f64) < CALLS_FOR_A_RESTART) {
            return None;
        }
        let (input, _) = self.whole.waiting.pop_front()?;
        let (subject, patience) = (self.subjects.len() - 1, self.options.call_timeout);
        Some(Job {
            subject,
            input: Arc::new(input),
            purpose: Purpose::FollowUp,
            weight: 1.0,
            patience,
            sent: Instant::now(),
        })
    }
}
