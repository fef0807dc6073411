//! The inputs that test the server as a whole, and no one tool.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};

use serde_json::json;
use toolcanary_contract::schema::Schema;
use toolcanary_contract::{Capability, ToolContract};
use toolcanary_protocol::{Revision, Tool};

use super::jobs::CALLS_FOR_A_RESTART;
use super::subject::Purpose;
use super::{Job, Search, Subject};
use crate::catalog::{FOREIGN_ORIGIN, START_UP, TOOL_LIST};
use crate::input::{Input, Procedure};
use crate::observation::Run;
use crate::reach::Surroundings;
use crate::server::odd_inputs;

/// Each costs a restart, and a few make the point.
const MOST_FAULTS: u32 = 3;
/// The share of the budget after which they go ahead of the tools' probes.
const LATEST_START: f64 = 0.85;

#[derive(Default)]
pub(super) struct Whole {
    /// The looks that go before all else.
    first: Vec<&'static str>,
    /// Each with whether it takes a launch of its own.
    waiting: VecDeque<(Input, bool)>,
    pub sent: u64,
    /// Those that are out. Each may be a fault, and which faults are found must not depend on the workers' pace.
    unanswered: u32,
    faults: u32,
}

impl Whole {
    pub fn new(revision: Revision, is_over_http: bool) -> Self {
        let first = is_over_http.then_some(FOREIGN_ORIGIN).into_iter().chain([START_UP]).collect();
        Self { first, waiting: odd_inputs(revision).into(), ..Self::default() }
    }

    /// Stands where a tool would, for the checks and for confirmation.
    pub fn subject(around: &Surroundings) -> Option<Subject> {
        let tool = Tool::parse(json!({"name": "the server"})).ok()?;
        let schema = Schema::compile(&tool.input_schema).ok()?;
        let mut contract = ToolContract::infer(&tool, &schema, around.workspace.as_deref());
        // Any server may set up its files and greet its backend while it starts.
        contract
            .capabilities
            .extend([Capability::Changes, Capability::UsesNetwork].map(|it| (it, Default::default())));
        Some(Subject::new(tool, schema, contract, around))
    }

    /// A fault counts whichever input is to blame for it.
    pub fn count(&mut self, run: &Run) {
        self.sent += 1;
        self.unanswered = self.unanswered.saturating_sub(1);
        self.faults += u32::from(run.fault.is_some());
        if self.faults >= MOST_FAULTS {
            self.waiting.clear();
        }
    }
}

impl Search<'_> {
    /// These are no calls, and so are outside a budget of calls.
    pub(super) fn job_for_whole(&mut self) -> Option<Job> {
        if let Some(look) = self.whole.first.pop() {
            return Some(self.whole_job(Input::single(look, json!({}))));
        }
        let (_, takes_a_launch) = self.whole.waiting.front()?;
        // They cost no calls, but they do cost time that a first round may need.
        let is_late = self.share_spent() >= LATEST_START
            && (self.options.calls.is_some() || !self.has_first_rounds_left());
        let is_due = is_late || self.tools().all(Subject::has_only_mutation_left);
        let may_be_one_too_many = self.whole.faults + self.whole.unanswered >= MOST_FAULTS;
        if !is_due
            || may_be_one_too_many
            || (*takes_a_launch && (self.calls_left() as f64) < CALLS_FOR_A_RESTART)
        {
            return None;
        }
        self.whole.unanswered += 1;
        self.whole.waiting.pop_front().map(|(input, _)| self.whole_job(input))
    }

    /// A look at the tools of a server of that age.
    pub(super) fn job_to_list_again(&self, age: Duration) -> Job {
        let procedure = Some(Procedure::Age { ms: age.as_millis() as u64 });
        self.whole_job(Input { procedure, ..Input::single(TOOL_LIST, json!({})) })
    }

    fn whole_job(&self, input: Input) -> Job {
        let (subject, patience) = (self.subjects.len() - 1, self.options.call_timeout);
        Job {
            subject,
            input: Arc::new(input),
            purpose: Purpose::FollowUp,
            weight: 1.0,
            patience,
            sent: Instant::now(),
        }
    }
}
