//! What a caller asks of a run.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use toolcanary_contract::Edits;
use toolcanary_sandbox::SandboxSpec;

use crate::assist::Assistance;
use crate::control::Control;
use crate::execute::{CallLog, LaunchOptions, Launcher, User};
use crate::script::Script;
use crate::search::{Corpus, SearchOptions};
use crate::triage::KnownBug;

/// The settings of one run. Each layer below is given only its own part of them.
#[derive(Clone, Debug)]
pub struct Options {
    /// Bounds the search, from when the server is ready. With no `calls` either, it stops when it is done.
    pub time: Option<Duration>,
    /// Bounds the search, and makes the scheduler count calls instead of time.
    pub calls: Option<u64>,
    pub seed: u64,
    pub workers: usize,
    /// How many more servers may run, to be ready for a restart or to overlap calls that only wait.
    pub spares: usize,
    /// The tools to test; empty means all.
    pub tools: Vec<String>,
    /// The file that chose `tools`, if the user did not. The other tools are then reported as not tested.
    pub tools_chosen_by: Option<String>,
    pub start_timeout: Duration,
    pub call_timeout: Duration,
    /// Variables whose values must reach no report.
    pub secrets: BTreeMap<String, String>,
    /// Where the server answers HTTP. Without it, a launched server's address is found by trial.
    pub url: Option<String>,
    pub headers: Vec<(String, String)>,
    /// None, or at least two. The search is made as the first.
    pub users: Vec<User>,
    pub scripts: Vec<Script>,
    /// By the tool's name.
    pub contracts: BTreeMap<String, Edits>,
    /// Bugs whose variants are looked for first.
    pub known_bugs: Vec<KnownBug>,
    pub assistance: Option<Assistance>,
    /// Whether tools are tried after one another.
    pub builds_chains: bool,
    /// Whether outside hosts answer, and missing programs and variables are made up.
    pub has_stand_ins: bool,
    /// Gets a line of JSON for each call of the search, and one wherever files were put back.
    pub call_log: Option<CallLog>,
    /// What earlier runs left.
    pub corpus: Corpus,
    /// Set from any thread to end the run with what it has.
    pub interrupt: Arc<AtomicBool>,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            time: None,
            calls: None,
            seed: 0,
            workers: 1,
            spares: 0,
            tools: Vec::new(),
            tools_chosen_by: None,
            start_timeout: Duration::from_secs(60),
            call_timeout: Duration::from_secs(5),
            secrets: BTreeMap::new(),
            url: None,
            headers: Vec::new(),
            users: Vec::new(),
            scripts: Vec::new(),
            contracts: BTreeMap::new(),
            known_bugs: Vec::new(),
            assistance: None,
            builds_chains: true,
            has_stand_ins: true,
            call_log: None,
            corpus: Corpus::default(),
            interrupt: Arc::default(),
        }
    }
}

impl Options {
    /// The cap on a search that has no budget.
    pub const MAX_TIME: Duration = Duration::from_secs(600);
    /// What benign calls alone may take, unless `time` says otherwise.
    pub(super) const BENIGN_TIME: Duration = Duration::from_secs(60);

    pub(super) fn launcher<'a>(&self, sandbox_spec: &'a Arc<SandboxSpec>) -> Launcher<'a> {
        let options = LaunchOptions {
            start_timeout: self.start_timeout,
            call_timeout: self.call_timeout,
            secrets: self.secrets.clone(),
            url: self.url.clone(),
            headers: self.headers.clone(),
            users: self.users.clone(),
            has_stand_ins: self.has_stand_ins,
            call_log: self.call_log.clone(),
        };
        Launcher::new(sandbox_spec, options, Control::new(self.interrupt.clone()))
    }

    pub(super) fn for_search(&self) -> SearchOptions {
        let stops_when_done = self.time.is_none() && self.calls.is_none();
        SearchOptions {
            time: if stops_when_done { Some(Self::MAX_TIME) } else { self.time },
            calls: self.calls,
            stops_when_done,
            spares: self.spares,
            seed: self.seed,
            workers: self.workers,
            call_timeout: self.call_timeout,
            tools: self.tools.clone(),
            contracts: self.contracts.clone(),
            scripts: self.scripts.clone(),
            suspected: self.known_bugs.iter().flat_map(KnownBug::families).collect(),
            known_payloads: self.known_bugs.iter().filter_map(KnownBug::payload).collect(),
            builds_chains: self.builds_chains,
            is_survey: false,
            corpus: self.corpus.clone(),
        }
    }
}
