//! What a run looked at. Only there does the absence of a finding mean anything.

use std::collections::BTreeSet;

use crate::changes::NEW_BEHAVIOUR;
use crate::finding::Finding;
use crate::report::Report;
use crate::sections::{InventoryEntry, ToolReport};

const OF_MANY: &str = " (one of many)";

/// The targets, tools and files that one report examined in full.
pub(crate) struct Scope<'a> {
    report: &'a Report,
    target: String,
    /// The tools that got every probe, or the files and servers that a scan read.
    examined: BTreeSet<String>,
}

impl<'a> Scope<'a> {
    pub fn of(report: &'a Report) -> Self {
        let tools = report.tools.iter().filter(|tool| is_probed(tool)).map(|tool| tool.name.clone());
        let examined = tools.chain(report.inventory.iter().flat_map(parts)).collect();
        Self { report, target: target_name(report), examined }
    }

    /// What the finding is in. One of many has other ids than the same server alone, so it is another target.
    pub fn target_of(&self, finding: &Finding) -> String {
        if self.report.is_of_many() { format!("{}{OF_MANY}", finding.server) } else { self.target.clone() }
    }

    pub fn has_tested_target_of(&self, finding: &Finding) -> bool {
        if self.report.is_of_many() { self.was_tested(&finding.server) } else { self.report.ran_to_its_end() }
    }

    /// Whether what the run did not find is not there. A replay looks only for known flaws, and a model may
    /// do next time what it did not now.
    fn is_conclusive(&self) -> bool {
        self.report.ran_to_its_end() && !["replay", "agent", "skills"].contains(&self.report.verb.as_str())
    }

    /// What a later run must examine before it may call the finding fixed.
    pub fn needs(&self, finding: &Finding) -> BTreeSet<String> {
        if self.report.is_scan() {
            return self.entries_behind(finding).into_iter().flat_map(parts).collect();
        }
        let is_own = |tool: &&ToolReport| tool.server.is_empty() || tool.server == finding.server;
        let tools: BTreeSet<&String> = self.report.tools.iter().filter(is_own).map(|it| &it.name).collect();
        let used: BTreeSet<&String> =
            finding.calls.iter().map(|call| &call.tool).chain([&finding.tool]).collect();
        // A finding about the whole server needs all of it.
        if used.is_subset(&tools) { used } else { tools }.into_iter().cloned().collect()
    }

    fn entries_behind(&self, finding: &Finding) -> Vec<&InventoryEntry> {
        let is_named = |entry: &InventoryEntry| entry.name == finding.server || entry.file == finding.server;
        let is_there =
            |entry: &InventoryEntry| finding.location.as_ref().is_some_and(|at| at.file == entry.file);
        let closeness = |entry: &InventoryEntry| (is_named(entry), is_there(entry));
        let entries = self.report.inventory.iter();
        let closest = entries.clone().map(closeness).max().filter(|best| *best != (false, false));
        entries.filter(|entry| Some(closeness(entry)) == closest).collect()
    }

    /// Whether the run had what this check needs.
    pub fn has_run(&self, check: &str) -> bool {
        check != NEW_BEHAVIOUR.id || self.report.compared
    }

    pub fn covers(&self, verb: &str, target: &str, needs: &BTreeSet<String>) -> bool {
        if self.report.is_of_many() {
            let covers = |server| {
                self.was_tested(server) && needs.iter().all(|tool| self.probed(Some(server), Some(tool)))
            };
            return verb == self.report.verb && target.strip_suffix(OF_MANY).is_some_and(covers);
        }
        self.is_conclusive()
            && verb == self.report.verb
            && !target.is_empty()
            && target == self.target
            && needs.is_subset(&self.examined)
    }

    /// Whether any finding about this server and tool would have shown. `None` stands for all of them.
    pub fn covers_place(&self, server: Option<&str>, tool: Option<&str>) -> bool {
        if let Some(shards) = &self.report.shards {
            let is_whole = || self.is_conclusive() && !self.report.partial;
            return server.map_or_else(is_whole, |name| self.was_tested(name))
                && (tool.is_some() || !shards.chosen)
                && self.probed(server, tool);
        }
        self.is_conclusive()
            && if self.report.is_scan() { self.scanned(server) } else { self.fuzzed(server, tool) }
    }

    /// Among many servers, one that was tested counts whatever became of the others.
    fn was_tested(&self, server: &str) -> bool {
        self.report.servers.iter().any(|row| row.name == server && row.error.is_none())
    }

    fn probed(&self, server: Option<&str>, tool: Option<&str>) -> bool {
        let is_meant = |it: &&ToolReport| {
            server.is_none_or(|name| name == it.server) && tool.is_none_or(|name| name == it.name)
        };
        let mut meant = self.report.tools.iter().filter(is_meant).peekable();
        meant.peek().is_some() && meant.all(is_probed)
    }

    fn scanned(&self, server: Option<&str>) -> bool {
        let is_meant =
            |entry: &&InventoryEntry| server.is_none_or(|name| name == entry.name || name == entry.file);
        let meant: Vec<&InventoryEntry> = self.report.inventory.iter().filter(is_meant).collect();
        let is_all_there = match server {
            Some(_) => !meant.is_empty(),
            None => !self.report.partial && (!meant.is_empty() || self.report.stats.scanned > 0),
        };
        is_all_there && meant.iter().all(|entry| entry.tools.is_some() || entry.is_skill())
    }

    fn fuzzed(&self, server: Option<&str>, tool: Option<&str>) -> bool {
        let Report { target, tools, partial, .. } = self.report;
        let was_probed = match tool {
            Some(tool) => self.examined.contains(tool),
            None => !partial && !tools.is_empty() && tools.iter().all(is_probed),
        };
        was_probed && !is_already_running(self.report) && server.is_none_or(|name| name == target.name)
    }
}

fn is_probed(tool: &ToolReport) -> bool {
    tool.succeeded > 0 && !tool.lacks_first_round() && tool.probes_sent >= tool.probes_planned
}

/// A config can be read without the tools of its servers.
fn parts(entry: &InventoryEntry) -> impl Iterator<Item = String> {
    let listed = entry.tools.map(|_| format!("{}#{}", entry.file, entry.name));
    [entry.file.clone()].into_iter().chain(listed)
}

/// Such a server gets no probes, so it cannot clear what the sandbox found.
fn is_already_running(report: &Report) -> bool {
    report.target.command.is_empty() && report.target.url.is_some()
}

/// Empty if nothing tells this target from another.
fn target_name(report: &Report) -> String {
    let target = &report.target;
    let files: BTreeSet<&str> = report.inventory.iter().map(|entry| entry.file.as_str()).collect();
    let names = [
        target.name.clone(),
        Vec::from_iter(files).join(", "),
        target.entry.clone().unwrap_or_default(),
        target.command.join(" "),
        target.url.clone().unwrap_or_default(),
    ];
    let name = names.into_iter().find(|name| !name.is_empty()).unwrap_or_default();
    if is_already_running(report) { format!("{name} (already running)") } else { name }
}
