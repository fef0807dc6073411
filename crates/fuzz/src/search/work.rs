//! An input on its way to a worker, and why it is sent.

use std::sync::Arc;
use std::time::Instant;

use toolcanary_sandbox::Outside;

use super::plan::Task;
use crate::checks::watch_for;
use crate::input::Input;
use crate::observation::Watch;

/// What an input tests, which is what its findings and its cost are put down to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Target {
    /// The tool with this index.
    Tool(usize),
    /// The server as a whole.
    Server,
}

/// Why an input is sent.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Purpose {
    Reach,
    Planned(Task),
    FollowUp,
    /// It has a value that the server gave away.
    Hint,
    Mutation,
    /// The user wrote it.
    Script,
    /// A model wrote it.
    Proposed,
}

/// A tool's next input.
pub(super) struct Choice {
    pub input: Input,
    pub purpose: Purpose,
    /// The tool's claim on time for it, for the scheduler.
    pub weight: f64,
    /// If the input carries several probes at once, those.
    pub parts: Vec<Part>,
}

/// One probe of a packed input, as it would be sent alone.
#[derive(Clone)]
pub(super) struct Part {
    pub task: Task,
    pub input: Arc<Input>,
}

/// One input that a worker is to run.
pub(super) struct WorkItem {
    pub target: Target,
    pub input: Arc<Input>,
    pub purpose: Purpose,
    pub weight: f64,
    pub parts: Vec<Part>,
    /// How its tool's inputs are observed.
    pub watch: Watch,
    pub sent: Instant,
}

impl Choice {
    pub fn new(input: Input, purpose: Purpose, weight: f64) -> Self {
        Self { input, purpose, weight, parts: Vec::new() }
    }
}

impl WorkItem {
    pub fn new(target: Target, Choice { input, purpose, weight, parts }: Choice, watch: Watch) -> Self {
        Self { target, input: Arc::new(input), purpose, weight, parts, watch, sent: Instant::now() }
    }

    /// Whether a user might make its call: it has no payload, and no odd or mutated value.
    pub fn is_ordinary(&self) -> bool {
        let is_odd = matches!(
            self.purpose,
            Purpose::Mutation
                | Purpose::Planned(Task::Edge { .. } | Task::Structure { .. } | Task::Listed { .. })
        );
        // Any client follows a redirect, so that shows no need of its own.
        let is_redirected = matches!(self.input.outside, Outside::Redirect { .. });
        !is_odd
            && !is_redirected
            && self.input.is_benign()
            && self.parts.iter().all(|part| part.input.is_benign())
    }

    /// How to observe its own input, or one that is tried in its place.
    pub fn watch_for(&self, input: &Input) -> Watch {
        let Watch { timeout, cuts_children, reports_comparisons, .. } = self.watch;
        Watch { cuts_children, reports_comparisons, ..watch_for(input, timeout) }
    }
}
