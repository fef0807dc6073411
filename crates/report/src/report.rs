//! The result of one run, as JSON stores it and every other format shows it.

use std::collections::HashMap;
use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::behaviour::Profile;
use crate::exchange::ModelUse;
use crate::finding::{Finding, FindingStatus, Severity};
use crate::sections::{
    ChecklistItem, Conversation, InventoryEntry, ReplayReport, Stats, TargetInfo, ToolReport,
};
use crate::servers::{ServerReport, Shards};
use crate::wording::some_of;

const CAVEAT: &str = "No findings does not mean benign: a search sees only the tools that it reached, for \
                      the time that it had, and a server can behave well while it is tested.";

/// What one run of any verb found, and how much it tested. `docs/report.schema.json` describes its JSON.
/// Start one with [`Report::new`], which sets its format version.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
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
    pub target: TargetInfo,
    pub findings: Vec<Finding>,
    /// Findings of the baseline that this run looked for and did not find.
    #[serde(default)]
    pub fixed: Vec<String>,
    pub tools: Vec<ToolReport>,
    /// Of `fuzz`, once it has searched a server in the sandbox.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub profile: Option<Profile>,
    /// True when behaviour was held to an earlier report.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub compared: bool,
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
    pub inventory: Vec<InventoryEntry>,
    /// What a test of agents or skills set out to exercise.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub checklist: Vec<ChecklistItem>,
    /// What became of each finding, when `replay` was given several.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub replays: Vec<ReplayReport>,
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

impl Report {
    pub const FORMAT_VERSION: u32 = 1;

    pub fn new(command: Vec<String>) -> Self {
        let target = TargetInfo { command, ..TargetInfo::default() };
        Self { format_version: Self::FORMAT_VERSION, complete: true, target, ..Self::default() }
    }

    /// The report of a target that could not be tested at all.
    pub fn untested(command: Vec<String>, reason: String) -> Self {
        Self { error: Some(reason), ..Self::new(command) }
    }

    /// Whether a new finding is at `level` or above. Baselined and suppressed findings do not count.
    pub fn has_findings_from(&self, level: Severity) -> bool {
        self.findings.iter().any(|finding| finding.status == FindingStatus::New && finding.severity >= level)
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

    /// Says which of the things that a server offers could not be read. With any, it does not count as
    /// tested.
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
        let places = places.map(|place| &mut place.file);
        for file in places.chain(listed).chain(rows).chain(&mut self.target.entry) {
            let inner = Path::new(file).strip_prefix(folder).ok().and_then(Path::to_str);
            if let Some(inner) = inner.filter(|inner| !inner.is_empty()) {
                *file = inner.to_owned();
            }
        }
    }

    /// An empty report of `fuzz --all`.
    pub fn of_many(shards: Shards) -> Self {
        let partial = shards.chosen || !shards.is_whole();
        Self { partial, shards: Some(shards), caveat: Some(CAVEAT.to_owned()), ..Self::new(Vec::new()) }
    }

    /// Takes in the report of one server, whose findings have their ids already.
    pub fn add_server(&mut self, mut row: ServerReport, mut report: Self) {
        row.version.clone_from(&report.target.version);
        row.profile = report.profile.take();
        row.error = report.error.take();
        row.definitions_digest = report.target.definitions_digest.take();
        for finding in &mut report.findings {
            finding.server.clone_from(&row.name);
        }
        for tool in &mut report.tools {
            tool.server.clone_from(&row.name);
        }
        for warning in &mut report.warnings {
            *warning = format!("{}: {warning}", row.name);
        }
        report.servers = vec![row];
        // One server's bad end is told in its row.
        report.complete = true;
        self.absorb(report);
    }

    /// The report of each of its servers, as far as their rows hold that. One of a single server stays as it is.
    pub fn into_each_server(self) -> Vec<Self> {
        if !self.is_of_many() {
            return vec![self];
        }
        let of_row = |row: &ServerReport| Self {
            target: TargetInfo {
                name: row.name.clone(),
                version: row.version.clone(),
                ..TargetInfo::default()
            },
            profile: row.profile.clone(),
            findings: self.findings.iter().filter(|it| it.server == row.name).cloned().collect(),
            tools: self.tools.iter().filter(|it| it.server == row.name).cloned().collect(),
            ..Self::new(Vec::new())
        };
        self.servers.iter().map(of_row).collect()
    }

    /// Takes in the report of one finding of a suite. Why it went untested is told in its row.
    pub fn add_replay(&mut self, row: ReplayReport, report: Self) {
        self.replays.push(row);
        self.stats.probes += report.stats.probes;
        self.stats.runs += report.stats.runs;
        self.stats.tokens += report.stats.tokens;
        self.absorb(Self { complete: true, ..report });
    }

    /// Puts the servers in the order of their list, and says in `error` which were not tested.
    pub fn conclude_servers(&mut self) {
        let names = self.shards.iter().flat_map(|shards| &shards.servers);
        let order: HashMap<&String, usize> = names.zip(0..).collect();
        self.servers.sort_by_key(|row| order.get(&row.name));
        self.tools.sort_by_key(|tool| order.get(&tool.server));
        self.findings.sort_by_key(|it| (std::cmp::Reverse(it.severity), order.get(&it.server)));
        let enabled: Vec<&ServerReport> = self.servers.iter().filter(|row| !row.disabled).collect();
        let untested: Vec<&str> =
            enabled.iter().filter(|row| row.error.is_some()).map(|row| &*row.name).collect();
        self.error = if !untested.is_empty() {
            let names = some_of(&untested);
            Some(format!("{} of {} servers went untested: {names}", untested.len(), enabled.len()))
        } else if enabled.is_empty() && self.shards.as_ref().is_some_and(Shards::is_whole) {
            // An idle shard is no fault, but a whole run that tests nothing must not pass.
            Some("every server is disabled".to_owned())
        } else {
            None
        };
    }

    /// Adds another report. What the user had said about its findings is left behind,
    /// for the whole to be judged anew.
    pub(crate) fn absorb(&mut self, mut other: Self) {
        for finding in &mut other.findings {
            finding.status = FindingStatus::New;
            finding.reason.clear();
        }
        self.complete &= other.complete;
        self.servers.append(&mut other.servers);
        self.findings.append(&mut other.findings);
        self.tools.append(&mut other.tools);
        for (own, more) in [(&mut self.warnings, other.warnings), (&mut self.errors, other.errors)] {
            let new: Vec<String> = more.into_iter().filter(|text| !own.contains(text)).collect();
            own.extend(new);
        }
        let own = &mut self.stats;
        let more = other.stats;
        own.calls = own.calls.saturating_add(more.calls);
        own.odd_messages = own.odd_messages.saturating_add(more.odd_messages);
        own.restarts = own.restarts.saturating_add(more.restarts);
        own.seconds += more.seconds;
        own.seed = own.seed.max(more.seed);
        own.workers = own.workers.max(more.workers);
        if let Some(more) = other.model {
            self.model.get_or_insert_default().add(more);
        }
    }

    pub(crate) fn is_of_many(&self) -> bool {
        self.shards.is_some()
    }

    pub(crate) fn is_replay(&self) -> bool {
        self.verb == "replay"
    }

    pub(crate) fn is_scan(&self) -> bool {
        self.verb == "scan"
    }

    /// Whether a count of findings would pass an untested target off as clean.
    pub(crate) fn has_no_result(&self) -> bool {
        self.error.is_some()
            && self.findings.is_empty()
            && self.replays.is_empty()
            && self.servers.iter().all(|row| row.error.is_some())
    }

    pub(crate) fn ran_to_its_end(&self) -> bool {
        self.complete && self.error.is_none() && self.errors.is_empty()
    }
}
