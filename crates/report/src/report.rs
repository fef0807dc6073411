use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::{Finding, ModelUse, ServerReport, Severity, Shards, Status};

#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Report {
    pub format_version: u32,
    /// `fuzz`, `scan`, `replay`, `audit`, `agent` or `skills`.
    #[serde(default)]
    pub verb: String,
    /// False when the run was interrupted or cut short.
    pub complete: bool,
    /// True when the user chose only some of the tools, files or servers.
    #[serde(default)]
    pub partial: bool,
    /// The least severity that fails the run; `medium` if absent.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fail_on: Option<Severity>,
    pub target: Target,
    pub findings: Vec<Finding>,
    /// Findings of the baseline that this run looked for and did not find.
    #[serde(default)]
    pub fixed: Vec<String>,
    pub tools: Vec<ToolReport>,
    /// Of `fuzz --all`, as are the next two.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub servers: Vec<ServerReport>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub shards: Option<Shards>,
    /// What the lack of findings does not show.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub caveat: Option<String>,
    /// The servers and skills that a scan found.
    #[serde(default)]
    pub inventory: Vec<Entry>,
    /// What a test of agents or skills set out to exercise.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub checklist: Vec<Item>,
    pub warnings: Vec<String>,
    /// Input that could not be read, each with its file and line.
    #[serde(default)]
    pub errors: Vec<String>,
    /// Why the target could not be tested.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    pub stats: Stats,
    /// What an audit decided, in the order of its input.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub conversations: Option<Vec<Conversation>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub model: Option<ModelUse>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Conversation {
    pub decisions: Vec<Ruling>,
}

/// What the guard says of one call.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Ruling {
    pub tool: String,
    /// `allow`, `ask` or `deny`.
    pub decision: String,
    pub reason: String,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Target {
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
#[non_exhaustive]
pub struct Entry {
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
#[non_exhaustive]
pub struct Item {
    /// Whose it is.
    pub of: String,
    pub kind: String,
    pub what: String,
    pub outcome: String,
}

impl Item {
    pub fn new(of: &str, kind: &str, what: &str, outcome: &str) -> Self {
        let [of, kind, what, outcome] = [of, kind, what, outcome].map(str::to_owned);
        Self { of, kind, what, outcome }
    }

    pub(crate) fn row(&self) -> [&str; 4] {
        [&self.of, &self.kind, &self.outcome, &self.what].map(String::as_str)
    }
}

impl Entry {
    pub(crate) fn is_skill(&self) -> bool {
        self.transport == "skill"
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ToolReport {
    /// Only in a report of many servers.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub server: String,
    pub name: String,
    pub calls: u64,
    pub succeeded: u64,
    pub probes_sent: u64,
    pub probes_planned: u64,
    /// Whether it got its first round of probes. Absent where a run sends none, as to a server that is already running.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub first_round_done: Option<bool>,
    /// For a tool that never succeeded, its commonest error.
    pub error: Option<String>,
    pub hint: Option<String>,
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

/// Covers the search alone.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[non_exhaustive]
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
    /// How coverage grew.
    #[serde(default)]
    pub timeline: Vec<Point>,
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

/// A moment of the search.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Point {
    pub seconds: f64,
    pub calls: u64,
    pub coverage: usize,
}

impl Point {
    pub fn new(seconds: f64, calls: u64, coverage: usize) -> Self {
        Self { seconds, calls, coverage }
    }
}

impl Report {
    pub const FORMAT_VERSION: u32 = 1;

    pub fn new(command: Vec<String>) -> Self {
        Self {
            format_version: Self::FORMAT_VERSION,
            verb: String::new(),
            complete: true,
            partial: false,
            fail_on: None,
            target: Target { command, ..Target::default() },
            findings: Vec::new(),
            fixed: Vec::new(),
            tools: Vec::new(),
            servers: Vec::new(),
            shards: None,
            caveat: None,
            inventory: Vec::new(),
            checklist: Vec::new(),
            warnings: Vec::new(),
            errors: Vec::new(),
            error: None,
            stats: Stats::default(),
            conversations: None,
            model: None,
        }
    }

    /// Baselined and suppressed findings do not count.
    pub fn has_findings_from(&self, level: Severity) -> bool {
        self.findings.iter().any(|finding| finding.status == Status::New && finding.severity >= level)
    }

    pub fn tools_reached(&self) -> usize {
        self.tools.iter().filter(|tool| tool.succeeded > 0).count()
    }

    /// Adds a reason why the target does not count as tested.
    pub fn mark_untested(&mut self, reason: String) {
        self.error = Some(match self.error.take() {
            Some(earlier) => format!("{earlier}\n{reason}"),
            None => reason,
        });
    }

    /// Says which of the things that a server offers could not be read. With any, it does not count as tested.
    pub fn add_gaps(&mut self, gaps: &[String]) {
        let Some((first, others)) = gaps.split_first() else { return };
        let more = if others.is_empty() { "" } else { ". The warnings name more" };
        self.mark_untested(format!("not all that the server offers could be read: {first}{more}"));
        self.warnings.extend_from_slice(gaps);
    }

    /// Makes the paths that lie under `folder` relative to it, as SARIF and a shared baseline need them.
    pub fn make_paths_relative(&mut self, folder: &Path) {
        let places = self.findings.iter_mut().flat_map(|it| it.source.iter_mut().chain(&mut it.location));
        let listed = self.inventory.iter_mut().map(|entry| &mut entry.file);
        let rows = self.servers.iter_mut().flat_map(|row| row.digest_of.iter_mut().chain([&mut row.file]));
        for file in
            places.map(|place| &mut place.file).chain(listed).chain(rows).chain(&mut self.target.entry)
        {
            let inner = Path::new(file).strip_prefix(folder).ok().and_then(Path::to_str);
            if let Some(inner) = inner.filter(|inner| !inner.is_empty()) {
                *file = inner.to_owned();
            }
        }
    }

    pub(crate) fn is_replay(&self) -> bool {
        self.verb == "replay"
    }

    pub(crate) fn is_scan(&self) -> bool {
        self.verb == "scan"
    }

    /// Whether a count of findings would pass an untested target off as clean.
    pub(crate) fn has_no_result(&self) -> bool {
        self.error.is_some() && self.findings.is_empty() && self.servers.iter().all(|row| row.error.is_some())
    }

    pub(crate) fn ran_to_its_end(&self) -> bool {
        self.complete && self.error.is_none() && self.errors.is_empty()
    }
}
