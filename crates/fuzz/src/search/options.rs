//! What is asked of one search.

use std::collections::BTreeMap;
use std::time::Duration;

use toolcanary_contract::Edits;

use super::corpus::Corpus;
use super::jobs::variant::WorkingPayload;
use crate::generate::{Family, ToolSpec};
use crate::script::Script;

#[derive(Default)]
pub(crate) struct SearchOptions {
    pub time: Option<Duration>,
    /// With a budget of calls, the scheduler counts calls instead of time, so that a run can be repeated.
    pub calls: Option<u64>,
    /// Whether it ends before `time` once every tool has had its first round, and nothing new comes.
    pub stops_when_done: bool,
    pub seed: u64,
    pub workers: usize,
    /// How many more servers may run, to be ready for a restart or to overlap calls that only wait.
    pub spares: usize,
    pub call_timeout: Duration,
    /// The tools to test; empty means all, and the server as a whole.
    pub tools: Vec<String>,
    /// The user's changes to contracts, by the tool's name.
    pub contracts: BTreeMap<String, Edits>,
    pub scripts: Vec<Script>,
    /// The families that known bugs point to, and the payloads that showed those bugs.
    pub suspected: Vec<&'static Family>,
    pub known_payloads: Vec<WorkingPayload>,
    /// Whether tools are tried after one another.
    pub builds_chains: bool,
    /// Whether to stop once each tool has had the benign calls that its contract learns from.
    pub is_survey: bool,
    /// What earlier runs left.
    pub corpus: Corpus,
}

impl SearchOptions {
    /// Whether the tool has a row in the report. One of our own making has none, unless the user has named it.
    pub fn gives_a_row(&self, spec: &ToolSpec) -> bool {
        !spec.is_derived() || self.tools.iter().any(|name| name == spec.name())
    }
}
