//! What a caller asks of a run, and what it hears back while the run goes on.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::BufWriter;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use toolcanary_contract::Edits;
use toolcanary_report::Severity;

use crate::assist::Assistance;
use crate::chains::Script;
use crate::corpus::Corpus;
use crate::known::KnownBug;

#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Options {
    /// Bounds the search, from when the server is ready.
    pub time: Option<Duration>,
    /// Bounds the search, and makes the scheduler count calls instead of time.
    pub calls: Option<u64>,
    pub seed: u64,
    pub workers: usize,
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
    #[doc(hidden)]
    pub call_log: Option<Arc<Mutex<BufWriter<File>>>>,
    pub(crate) is_survey: bool,
    /// What earlier runs left.
    pub corpus: Corpus,
    /// Set from any thread to end the run with what it has.
    pub interrupt: Arc<AtomicBool>,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            time: Some(Duration::from_secs(60)),
            calls: None,
            seed: 0,
            workers: 1,
            tools: Vec::new(),
            tools_chosen_by: None,
            start_timeout: Duration::from_secs(60),
            call_timeout: Duration::from_secs(5),
            secrets: BTreeMap::new(),
            url: None,
            headers: Vec::new(),
            scripts: Vec::new(),
            contracts: BTreeMap::new(),
            known_bugs: Vec::new(),
            assistance: None,
            builds_chains: true,
            has_stand_ins: true,
            call_log: None,
            is_survey: false,
            corpus: Corpus::default(),
            interrupt: Arc::default(),
        }
    }
}

#[derive(Debug)]
#[non_exhaustive]
pub enum Event<'a> {
    Ready {
        server: &'a str,
        tools: usize,
    },
    Searching(Progress),
    /// Not yet confirmed.
    Witnessed {
        check: &'a str,
        severity: Severity,
        tool: &'a str,
        argument: &'a str,
    },
    /// Comes every few seconds, and when the search ends.
    Checkpoint(&'a Corpus),
    Confirming {
        done: usize,
        total: usize,
    },
}

#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Progress {
    /// How much of the budget is spent, from 0 to 1.
    pub share: f64,
    pub calls: u64,
    pub tools_reached: usize,
    pub findings: usize,
}

pub(crate) type Listener<'a> = &'a (dyn Fn(Event) + Sync);
