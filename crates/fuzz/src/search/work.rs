//! An input on its way to a worker, and why it is sent.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::plan::Task;
use crate::input::Input;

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
}

/// One input that a worker is to run.
pub(super) struct WorkItem {
    pub target: Target,
    pub input: Arc<Input>,
    pub purpose: Purpose,
    pub weight: f64,
    /// How long to wait for each reply.
    pub timeout: Duration,
    pub sent: Instant,
}

impl WorkItem {
    pub fn new(target: Target, Choice { input, purpose, weight }: Choice, timeout: Duration) -> Self {
        Self { target, input: Arc::new(input), purpose, weight, timeout, sent: Instant::now() }
    }
}
