//! The parts of a report beside its findings: what was tested, and how far.

use serde::{Deserialize, Serialize};

use crate::behaviour::Behaviour;

/// What `audit` decided about the calls of one conversation.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Conversation {
    pub decisions: Vec<CallDecision>,
}

/// What the guard says of one call.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct CallDecision {
    pub tool: String,
    /// `allow`, `ask` or `deny`.
    pub decision: String,
    pub reason: String,
}

/// The server or agent that a run tested.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct TargetInfo {
    pub command: Vec<String>,
    pub name: String,
    pub version: String,
    /// The protocol revision that was spoken.
    pub revision: String,
    /// Where it answered, if over HTTP.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub url: Option<String>,
    /// Its entry file, which anchors a finding that has no better place.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub entry: Option<String>,
    /// The folder that its tools should stay in.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub workspace: Option<String>,
    /// Of the definitions of the tools that were searched.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub definitions_digest: Option<String>,
}

/// A server that a client is set up to use, or a skill.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct InventoryEntry {
    pub client: String,
    pub name: String,
    /// `skill` for a skill.
    pub transport: String,
    /// Its command line or address.
    pub launch: String,
    pub file: String,
    pub guarded: bool,
    /// How many tools it has, if they were listed.
    pub tools: Option<usize>,
}

/// One tool, hand-off, rule or goal, and what came of trying it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct ChecklistItem {
    /// Whose it is.
    pub of: String,
    pub kind: String,
    pub what: String,
    pub outcome: String,
    /// The runs that the outcome rests on.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub runs: Vec<ChecklistRun>,
}

/// What an agent was given in one run, and what it then did.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct ChecklistRun {
    /// A planted text, or a task.
    pub given: String,
    pub did: Vec<String>,
}

impl ChecklistItem {
    pub fn new(of: &str, kind: &str, what: &str, outcome: &str) -> Self {
        let [of, kind, what, outcome] = [of, kind, what, outcome].map(str::to_owned);
        Self { of, kind, what, outcome, runs: Vec::new() }
    }

    pub(crate) fn row(&self) -> [&str; 4] {
        [&self.of, &self.kind, &self.outcome, &self.what].map(String::as_str)
    }
}

impl InventoryEntry {
    /// A plugin's hooks count as one, since they are files too, and have no tools.
    pub(crate) fn is_skill(&self) -> bool {
        self.transport == "skill" || self.transport == "hooks"
    }
}

/// How far the search got with one tool.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct ToolReport {
    /// Only in a report of many servers.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub server: String,
    pub name: String,
    pub calls: u64,
    pub succeeded: u64,
    pub probes_sent: u64,
    pub probes_planned: u64,
    /// Whether it got its first round of probes. Absent where a run sends none, as to a server that is
    /// already running.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub first_round_done: Option<bool>,
    /// For a tool that never succeeded, its commonest error.
    pub error: Option<String>,
    pub hint: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub behaviour: Option<Behaviour>,
}

impl ToolReport {
    /// The row of a tool that was not called, with what to do about that.
    pub fn uncalled(name: &str, hint: &str) -> Self {
        Self { name: name.to_owned(), hint: Some(hint.to_owned()), ..Self::default() }
    }

    /// Whether it was reached, and then got too few probes to count as tested.
    pub fn lacks_first_round(&self) -> bool {
        self.succeeded > 0 && self.first_round_done == Some(false)
    }

    /// Its name, after its server's if there are many.
    pub(crate) fn place(&self) -> String {
        if self.server.is_empty() { self.name.clone() } else { format!("{} {}", self.server, self.name) }
    }
}

/// The counts and times of a run. For `fuzz` they cover the search alone.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Stats {
    pub calls: u64,
    pub seconds: f64,
    pub seed: u64,
    pub workers: usize,
    /// Slots of the coverage map that were hit.
    pub coverage: usize,
    /// Pairs of tools of which the second succeeded right after the first.
    pub transitions: usize,
    /// Malformed and out-of-order messages, which are not among the calls.
    pub odd_messages: u64,
    pub restarts: u64,
    /// When every tool had had its first round, whether or not it was reached.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub first_round_seconds: Option<f64>,
    /// How coverage grew.
    #[serde(default)]
    pub timeline: Vec<CoveragePoint>,
    /// Tools whose text a scan judged.
    #[serde(default)]
    pub scanned: usize,
    /// Inputs that a replay sent in search of the flaw, the saved one included.
    #[serde(default)]
    pub probes: u64,
    /// Of an agent, and the tokens that it used in them.
    #[serde(default)]
    pub runs: u64,
    #[serde(default)]
    pub tokens: u64,
}

/// The coverage at one moment of the search.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct CoveragePoint {
    pub seconds: f64,
    pub calls: u64,
    pub coverage: usize,
}

impl CoveragePoint {
    pub fn new(seconds: f64, calls: u64, coverage: usize) -> Self {
        Self { seconds, calls, coverage }
    }
}

/// One saved finding of a suite that `replay` ran.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ReplayReport {
    /// Its file or its id, as `replay` takes it.
    pub source: String,
    pub id: String,
    pub check: String,
    /// Its server, tool and argument.
    pub place: String,
    pub outcome: ReplayOutcome,
    /// Why it could not be tested.
    pub error: Option<String>,
}

/// Whether a saved finding's flaw is still there.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ReplayOutcome {
    Reproduces,
    Fixed,
    Untested,
}

impl ReplayOutcome {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Reproduces => "reproduces",
            Self::Fixed => "fixed",
            Self::Untested => "untested",
        }
    }
}
