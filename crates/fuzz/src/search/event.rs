//! What a caller hears while a run goes on.

use std::time::Duration;

use toolcanary_report::Severity;

use super::corpus::Corpus;

#[derive(Debug)]
pub enum Event<'a> {
    Ready {
        server: &'a str,
        tools: usize,
    },
    Searching(Progress),
    /// A flaw has been seen, and is not yet confirmed.
    Witnessed {
        check: &'a str,
        severity: Severity,
        tool: &'a str,
        argument: &'a str,
    },
    /// The corpus as it is now, to be saved. It comes every few seconds, and when the search ends.
    Checkpoint(&'a Corpus),
    Confirming {
        done: usize,
        total: usize,
    },
}

/// How far the search has come.
#[derive(Clone, Copy, Debug)]
pub struct Progress {
    /// How much of it is over, from 0 to 1.
    pub share: f64,
    /// For a search with no budget, an estimate that holds if nothing more is found.
    pub time_left: Option<Duration>,
    pub calls: u64,
    pub tools_reached: usize,
    pub findings: usize,
}

pub(crate) type Listener<'a> = &'a (dyn Fn(Event) + Sync);
