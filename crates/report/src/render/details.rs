//! The words that all formats share. Names are kept to one line here, and all other escaping is each
//! renderer's job.

use std::fmt;

use serde_json::Value;
use toolcanary_text::{printable, shorten};

use super::causes;
use crate::check::CheckInfo;
use crate::exchange::ModelUse;
use crate::finding::{Finding, FindingStatus, Severity, Source};
use crate::report::Report;
use crate::sections::{InventoryEntry, ReplayOutcome, ReplayReport, ToolReport};
use crate::wording::count;

/// One text of a target's may not bury the rest of a page. JSON keeps it whole.
pub(super) const MAX_TEXT_CHARS: usize = 2000;
const INCOMPLETE: &str = "the run ended early; this is what it had found.";
pub(super) const NO_FIRST_ROUND: &str = "did not get its first round of probes";
pub(super) const INVENTORY_COLUMNS: [&str; 7] =
    ["Client", "Name", "Transport", "Guarded", "Tools", "Launch", "File"];

pub(super) const RUN_COLUMNS: [&str; 4] = ["Of", "What", "Given", "Then"];
pub(super) const CHECKLIST_COLUMNS: [&str; 4] = ["Of", "Kind", "Outcome", "What"];
pub(super) const REPLAY_COLUMNS: [&str; 5] = ["Outcome", "Id", "Check", "Place", "From"];

const MAX_VALUE_CHARS: usize = 200;
const MAX_CALLS: usize = 12;

/// A label, and the lines under it.
pub(super) type Rows = Vec<(&'static str, Vec<String>)>;

/// What a finding rests on, in the order that it is told.
pub(super) fn evidence(finding: &Finding, report: &Report) -> Rows {
    let left_out = finding.calls.len().saturating_sub(MAX_CALLS);
    let earlier = (left_out > 0).then(|| format!("({left_out} earlier calls, which the JSON report lists)"));
    let calls = finding.calls[left_out..].iter();
    let calls = calls.map(|call| format!("{} {}", printable(&call.tool), abridged(&call.arguments)));
    let models = finding.exchanges.iter().map(|it| format!("{}, asked for `{}`", it.model, it.stage));
    let source = finding.source.iter().flat_map(|it| [file_and_line(it), it.text.clone()]);
    let is_about_text = !finding.server.is_empty() && !report.is_of_many();
    let is_read_only = report.is_scan() || report.conversations.is_some() || is_about_text;
    let repeated: &str = match finding.repeats {
        Some(repeats) => &format!(", in {} of {} runs", repeats.shown, repeats.runs),
        None if is_read_only => "",
        None if finding.confirmed => ", repeated on a fresh server",
        None => ", not confirmed",
    };
    let rows = [
        ("at", finding.location.iter().map(file_and_line).collect()),
        ("given", finding.setup.clone()),
        ("call", earlier.into_iter().chain(calls).collect()),
        ("path", finding.trail.clone()),
        ("seen", finding.effects.clone()),
        ("source", source.filter(|row| !row.is_empty()).collect()),
        ("proof", vec![format!("{}{repeated}", finding.evidence.name())]),
        ("model", models.collect()),
        ("note", finding.notes.clone()),
    ];
    rows.into_iter().filter(|(_, lines)| !lines.is_empty()).collect()
}

/// The evidence, and how to repeat the finding or refer to it.
pub(super) fn evidence_and_handles(finding: &Finding, report: &Report) -> Rows {
    let handles = [("replay", &finding.replay), ("reason", &finding.reason), ("id", &finding.id)];
    let handles = handles.into_iter().filter(|(_, text)| !text.is_empty());
    let rows = evidence(finding, report).into_iter();
    rows.chain(handles.map(|(label, text)| (label, vec![text.clone()]))).collect()
}

/// Printable lines, with the labels in a column.
pub(super) fn as_block(rows: &Rows) -> String {
    let mut lines = Vec::new();
    for (label, texts) in rows {
        for (index, text) in texts.iter().enumerate() {
            let text = toolcanary_text::printable_lines(&shorten(text, MAX_TEXT_CHARS), 10);
            lines.push(format!("{:8}{text}", if index == 0 { label } else { "" }));
        }
    }
    lines.join("\n")
}

pub(super) fn file_and_line(source: &Source) -> String {
    let file = printable(&source.file);
    if source.line == 0 { file } else { format!("{file}:{}", source.line) }
}

/// Long texts are cut, so that the other arguments stay in view.
pub(super) fn abridged(value: &Value) -> Value {
    match value {
        Value::String(text) if text.chars().count() > MAX_VALUE_CHARS => {
            format!("{} ({} characters)", shorten(text, 40), text.chars().count()).into()
        }
        Value::Array(items) => items.iter().map(abridged).collect(),
        Value::Object(fields) => fields.iter().map(|(key, field)| (key.clone(), abridged(field))).collect(),
        other => other.clone(),
    }
}

pub(super) fn check_of<'a>(finding: &Finding, checks: &[&'a CheckInfo]) -> Option<&'a CheckInfo> {
    checks.iter().copied().find(|check| check.id == finding.check)
}

pub(super) fn title(report: &Report) -> String {
    format!("toolcanary {}", report.verb).trim_end().to_owned()
}

/// What was tested, as its user would name it.
pub(super) fn subject(report: &Report) -> String {
    if report.is_of_many() {
        return count(report.servers.len(), "server");
    }
    let target = &report.target;
    let name = format!("{} {}", target.name, target.version).trim().to_owned();
    let names = [name, target.command.join(" "), target.url.clone().unwrap_or_default()];
    shorten(&names.into_iter().find(|name| !name.is_empty()).unwrap_or_default(), 200)
}

pub(super) fn inventory_row(entry: &InventoryEntry) -> [String; 7] {
    let guarded = match (entry.is_skill() || entry.transport == "saved list", entry.guarded) {
        (_, true) => "yes",
        (true, _) => "-",
        (false, _) => "no",
    };
    let tools = entry.tools.map_or_else(|| "-".to_owned(), |count| count.to_string());
    [&entry.client, &entry.name, &entry.transport, guarded, &tools, &entry.launch, &entry.file]
        .map(str::to_owned)
}

pub(super) fn replay_row(replay: &ReplayReport) -> [&str; 5] {
    [replay.outcome.name(), &replay.id, &replay.check, &replay.place, &replay.source]
}

/// The row as a sentence, for the formats that have no tables.
pub(super) fn replay_sentence(replay: &ReplayReport) -> String {
    let [outcome, id, check, place, source] = replay_row(replay);
    let why = replay.error.as_ref().map(|error| format!(": {error}")).unwrap_or_default();
    format!("{id} ({check} {place}, from {source}): {outcome}{why}")
}

/// Those of one cause count as one, with the gravest's severity.
pub(super) fn new_findings(report: &Report, severity: Severity) -> usize {
    causes::new_ones(report).iter().filter(|cause| cause.lead.severity == severity).count()
}

/// The counts of new findings in one sentence, with no text from the target.
pub(super) fn verdict(report: &Report) -> String {
    let counts =
        Severity::ALL.iter().rev().map(|severity| (new_findings(report, *severity), severity.name()));
    let has_accepted = report.findings.iter().any(|finding| finding.status != FindingStatus::New);
    let (found, none) =
        if has_accepted { ("New findings", "No new findings") } else { ("Findings", "No findings") };
    let places = report.findings.iter().filter(|finding| finding.status == FindingStatus::New).count();
    match listed(counts) {
        Some(counts) if places > causes::new_ones(report).len() => {
            format!("{found}: {counts}, in {places} places.")
        }
        Some(counts) => format!("{found}: {counts}."),
        None if report.error.is_some() => format!("{none} in what was tested."),
        None if report.errors.is_empty() => format!("{none}."),
        None => format!("{none} in what could be read."),
    }
}

/// The sentences that follow the verdict and say how much was tested, with no text from the target.
pub(super) fn extent(report: &Report) -> Vec<String> {
    let with = |status| report.findings.iter().filter(|finding| finding.status == status).count();
    let others =
        [FindingStatus::Baselined, FindingStatus::Suppressed].map(|status| (with(status), status.name()));
    let others = listed(others.into_iter().chain([(report.fixed.len(), "fixed")]));
    let mut sentences = Vec::from_iter(others.map(|others| format!("Also {others}.")));
    sentences.extend(super::servers::extent(report));
    let stats = &report.stats;
    if report.is_scan() {
        sentences.extend(extent_of_scan(report));
    } else if let Some(conversations) = &report.conversations {
        let decisions = || conversations.iter().flat_map(|it| &it.decisions);
        let with = |name| (decisions().filter(|it| it.decision == name).count(), name);
        let outcome = listed(["allow", "ask", "deny"].into_iter().map(with));
        let outcome = outcome.map(|it| format!(": {it}")).unwrap_or_default();
        let calls = count(decisions().count(), "call");
        sentences.push(format!("Judged {calls} in {}{outcome}.", count(conversations.len(), "conversation")));
    } else if !report.replays.is_empty() {
        let with = |outcome| report.replays.iter().filter(|replay| replay.outcome == outcome).count();
        sentences.push(format!(
            "Replayed {}: {} reproduced, {} fixed, {} untested.",
            count(report.replays.len(), "finding"),
            with(ReplayOutcome::Reproduces),
            with(ReplayOutcome::Fixed),
            with(ReplayOutcome::Untested)
        ));
    } else if stats.runs > 0 {
        let (runs, calls) = (count(stats.runs as usize, "run"), count(stats.calls as usize, "call"));
        sentences.push(format!(
            "Made {runs}, with {calls} and {} tokens, in {:.1} s (seed {}).",
            stats.tokens, stats.seconds, stats.seed
        ));
        sentences.extend(coverage(report));
    } else if report.is_replay() && stats.probes > 0 {
        sentences.push(format!("Sent {}.", count(stats.probes as usize, "probe")));
    } else {
        sentences.extend(reach(report));
    }
    sentences.extend(report.model.as_ref().map(model_use));
    if !report.errors.is_empty() {
        sentences.push(format!("{} left input unchecked.", count(report.errors.len(), "error")));
    }
    sentences
}

/// The share of the tools that a search reached, and the share of those that got their first round.
pub(super) fn reach(report: &Report) -> Vec<String> {
    let stats = &report.stats;
    let reached = report.tools_reached();
    let all = report.tools.len();
    if all == 0 {
        return Vec::new();
    }
    let mut sentences = vec![format!(
        "Reached {reached} of {all} tools with {} calls in {:.1} s (seed {}).",
        stats.calls, stats.seconds, stats.seed
    )];
    let probed =
        report.tools.iter().filter(|it| it.succeeded > 0 && it.first_round_done == Some(true)).count();
    sentences.push(format!("The first round of probes went to {probed} of {reached} reached tools."));
    if reached < all {
        sentences.push("A tool that was not reached is untested, not clean.".to_owned());
    }
    sentences
}

/// A row for each run behind the checklist.
pub(super) fn run_rows(report: &Report) -> impl Iterator<Item = [String; 4]> {
    report.checklist.iter().flat_map(|item| {
        item.runs
            .iter()
            .map(|run| [item.of.clone(), item.what.clone(), run.given.clone(), run.did.join("; ")])
    })
}

/// For a table of tools.
pub(super) fn first_round(tool: &ToolReport) -> &'static str {
    match tool.first_round_done {
        Some(true) if tool.succeeded > 0 => "yes",
        Some(false) if tool.succeeded > 0 => "no",
        _ => "-",
    }
}

fn coverage(report: &Report) -> Option<String> {
    let share = |kind: &str| {
        let items = || report.checklist.iter().filter(|item| item.kind == kind);
        let used = items().filter(|item| item.outcome == "used").count();
        items().next().map(|_| format!("{used} of {}", count(items().count(), kind)))
    };
    let shares: Vec<String> = ["tool", "hand-off"].into_iter().filter_map(share).collect();
    (!shares.is_empty()).then(|| format!("Ordinary tasks used {}.", shares.join(" and ")))
}

fn model_use(used: &ModelUse) -> String {
    if used.replayed > 0 {
        return format!("The model's {} came from a record.", count(used.replayed as usize, "answer"));
    }
    let requests = count(used.requests as usize, "request");
    let cost = used.cost.map(|it| format!(", costing {it:.4}")).unwrap_or_default();
    let ModelUse { input_tokens, output_tokens, seconds, .. } = used;
    format!(
        "The model got {requests} in {seconds:.1} s: {input_tokens} tokens in and {output_tokens} out{cost}."
    )
}

fn extent_of_scan(report: &Report) -> Vec<String> {
    let (skills, servers): (Vec<_>, Vec<_>) = report.inventory.iter().partition(|it| it.is_skill());
    let (tools, skills) = (count(report.stats.scanned, "tool"), count(skills.len(), "skill"));
    let mut sentences = vec![format!("Scanned {}, {tools} and {skills}.", count(servers.len(), "server"))];
    let unlisted = servers.iter().filter(|entry| entry.tools.is_none()).count();
    if unlisted > 0 {
        sentences.push(format!("The tools of {} were not read.", count(unlisted, "server")));
    }
    sentences
}

fn listed(counts: impl Iterator<Item = (usize, &'static str)>) -> Option<String> {
    let parts: Vec<String> =
        counts.filter(|(count, _)| *count > 0).map(|(count, name)| format!("{count} {name}")).collect();
    (!parts.is_empty()).then(|| parts.join(", "))
}

/// A kind of reason why a run cannot pass for clean. It is shown as its label.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Fault {
    BadInput,
    Untested,
    Incomplete,
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::BadInput => "error",
            Self::Untested => "not tested",
            Self::Incomplete => "incomplete",
        })
    }
}

/// Each reason why the run cannot pass for clean.
pub(super) fn faults(report: &Report) -> Vec<(Fault, &str)> {
    let errors = report.errors.iter().map(|error| (Fault::BadInput, error.as_str()));
    let untested = report.error.as_deref().map(|error| (Fault::Untested, error));
    errors.chain(untested).chain((!report.complete).then_some((Fault::Incomplete, INCOMPLETE))).collect()
}
