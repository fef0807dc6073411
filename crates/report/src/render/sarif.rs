//! SARIF 2.1.0, within the rules of GitHub code scanning.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fmt::Write;

use serde_json::{Value, json};
use toolcanary_text::{printable, printable_json, shorten};

use super::causes::{self, Cause};
use super::details::{self, MAX_TEXT_CHARS};
use super::servers;
use crate::check::CheckInfo;
use crate::finding::{Finding, FindingStatus, Severity, Source};
use crate::report::Report;
use crate::wording::count;

const SCHEMA: &str = "https://json.schemastore.org/sarif-2.1.0.json";
/// Every result needs a file of the repository, and this is where its suppression would stand.
const LAST_ANCHOR: &str = "toolcanary.toml";
// GitHub's limits.
const MAX_RESULTS: usize = 25_000;
const MAX_DESCRIPTION_CHARS: usize = 1000;

/// GitHub reads neither `baselineState` nor `suppressions`, so a file for it is written without `with_accepted`.
pub(super) fn render(report: &Report, checks: &[&CheckInfo], with_accepted: bool) -> String {
    let mut findings = causes::by_urgency(report);
    let accepted =
        findings.extract_if(.., |it| !with_accepted && it.lead.status != FindingStatus::New).count();
    let left_out = findings.len().saturating_sub(MAX_RESULTS);
    findings.truncate(MAX_RESULTS);
    let mut worst: BTreeMap<&str, &Finding> = BTreeMap::new();
    for Cause { lead: finding, .. } in &findings {
        let known = worst.entry(&finding.check).or_insert(finding);
        if finding.severity > known.severity {
            *known = finding;
        }
    }
    let rules: Vec<Value> = worst.values().map(|it| rule(it, details::check_of(it, checks))).collect();
    let mut occurrences: HashMap<&str, usize> = HashMap::new();
    let results = findings.iter().map(|cause @ Cause { lead: finding, .. }| {
        let occurrence = occurrences.entry(&finding.id).and_modify(|count| *count += 1).or_insert(1);
        let index = worst.keys().position(|check| *check == finding.check).unwrap_or_default();
        result(cause, index, *occurrence, report)
    });
    printable_json(&json!({
        "$schema": SCHEMA,
        "version": "2.1.0",
        "runs": [{
            "tool": {"driver": {
                "name": "toolcanary", "semanticVersion": env!("CARGO_PKG_VERSION"), "rules": rules,
            }},
            "invocations": [invocation(report, left_out, accepted)],
            "results": results.collect::<Vec<_>>(),
        }],
    }))
}

/// GitHub takes the severity from the rule, so it gets that of its worst finding.
fn rule(worst: &Finding, check: Option<&CheckInfo>) -> Value {
    let id = printable(&worst.check);
    let summary = check.map_or(id.as_str(), |check| check.summary);
    let full = check.map_or_else(|| id.clone(), |check| format!("{} {}", check.summary, check.evidence));
    let fix = check.map_or(worst.fix.as_str(), |check| check.fix);
    let weaknesses: BTreeSet<String> =
        worst.cwe.iter().map(|it| format!("external/cwe/cwe-{it:03}")).collect();
    let tags: Vec<String> = ["security".to_owned()].into_iter().chain(weaknesses).collect();
    // GitHub's bands start at 9.0, 7.0, 4.0 and 0.1. Each score lies within its own.
    let score = match worst.severity {
        Severity::Critical => "9.5",
        Severity::High => "8.0",
        Severity::Medium => "5.5",
        Severity::Low => "2.0",
        Severity::Info => "0.0",
    };
    let description = |text: &str| json!({"text": shorten(&plain(text), MAX_DESCRIPTION_CHARS)});
    json!({
        "id": id,
        "shortDescription": description(summary.split_inclusive(". ").next().unwrap_or(summary).trim_end()),
        "fullDescription": description(&full),
        "help": {"text": plain(if fix.is_empty() { summary } else { fix })},
        "defaultConfiguration": {"level": level(worst.severity)},
        "properties": {"tags": tags, "security-severity": score},
    })
}

fn level(severity: Severity) -> &'static str {
    match severity {
        Severity::Critical | Severity::High => "error",
        Severity::Medium => "warning",
        Severity::Low | Severity::Info => "note",
    }
}

fn result(cause: &Cause, rule_index: usize, occurrence: usize, report: &Report) -> Value {
    let finding = cause.lead;
    let place = finding.place();
    let headline =
        if place.is_empty() { finding.message.clone() } else { format!("{place}: {}", finding.message) };
    let evidence = escape(&details::as_block(&cause.rows(report)));
    let (file, line) = anchor(finding, report);
    // The id survives edits that move or change the line.
    let fingerprint = format!("{}:{occurrence}", printable(&finding.id));
    let suppressions = (finding.status == FindingStatus::Suppressed).then(
        || json!({"kind": "external", "status": "accepted", "justification": printable(&finding.reason)}),
    );
    json!({
        "ruleId": printable(&finding.check),
        "ruleIndex": rule_index,
        "level": level(finding.severity),
        "message": {"text": format!("{}\n\n{evidence}", plain(&headline))},
        "locations": [{"physicalLocation": {
            "artifactLocation": {"uri": file, "uriBaseId": "%SRCROOT%"},
            "region": {"startLine": line.max(1), "startColumn": 1, "endLine": line.max(1)},
        }}],
        "partialFingerprints": {"primaryLocationLineHash": fingerprint},
        "baselineState": if finding.status == FindingStatus::Baselined { "unchanged" } else { "new" },
        "suppressions": Vec::from_iter(suppressions),
        "properties": {
            "severity": finding.severity, "evidence": finding.evidence, "exchanges": finding.exchanges,
        },
    })
}

/// The best place for a finding that lies in the repository, as a relative URI and a line.
fn anchor(finding: &Finding, report: &Report) -> (String, usize) {
    let places =
        finding.source.iter().chain(&finding.location).map(|Source { file, line, .. }| (file, *line));
    let mut places = places.chain(report.target.entry.iter().map(|file| (file, 1)));
    places.find_map(|(file, line)| Some((relative_uri(file)?, line))).unwrap_or((LAST_ANCHOR.to_owned(), 1))
}

fn relative_uri(file: &str) -> Option<String> {
    let file = if cfg!(windows) { file.replace('\\', "/") } else { file.to_owned() };
    let parts: Vec<&str> = file.split('/').filter(|part| !["", "."].contains(part)).collect();
    let is_outside = file.starts_with('/') || parts.first().is_none_or(|it| *it == "~" || it.ends_with(':'));
    if is_outside || parts.iter().any(|part| ["..", "node_modules", "site-packages"].contains(part)) {
        return None;
    }
    let mut uri = String::new();
    for byte in parts.join("/").bytes() {
        if byte.is_ascii_alphanumeric() || b"/-._~".contains(&byte) {
            uri.push(byte.into());
        } else {
            let _ = write!(uri, "%{byte:02X}");
        }
    }
    Some(uri)
}

fn invocation(report: &Report, left_out: usize, accepted: usize) -> Value {
    let faults =
        details::faults(report).into_iter().map(|(label, text)| ("error", format!("{label}: {text}")));
    let unreached = report.tools.iter().filter(|tool| tool.succeeded == 0).map(|tool| {
        let why: Vec<&str> = tool.error.iter().chain(&tool.hint).map(String::as_str).collect();
        format!("{} was not reached, and is untested. {}", tool.place(), why.join(" "))
    });
    let unprobed = report.tools.iter().filter(|tool| tool.lacks_first_round());
    let untested = unreached.chain(unprobed.map(|it| format!("{} {}.", it.place(), details::NO_FIRST_ROUND)));
    let cut = (left_out > 0).then(|| format!("{left_out} more findings are in the JSON report only."));
    let warnings = untested.chain(report.warnings.iter().cloned()).chain(cut).map(|text| ("warning", text));
    let fixed = report.fixed.iter().map(|fixed| ("note", format!("fixed: {fixed}")));
    let accepted = (accepted > 0).then(|| {
        let causes = count(accepted, "baselined or suppressed cause");
        ("note", format!("Left out: {causes}. `--format sarif-all` lists every one."))
    });
    let rows = report.servers.iter().map(|row| {
        (if row.error.is_some() && !row.disabled { "error" } else { "note" }, servers::sentence(row, report))
    });
    let extent = servers::extent(report).into_iter().chain(report.caveat.clone()).map(|text| ("note", text));
    let replays = report.replays.iter().map(|replay| {
        (if replay.error.is_some() { "error" } else { "note" }, details::replay_sentence(replay))
    });
    let notifications =
        faults.chain(rows).chain(replays).chain(extent).chain(warnings).chain(fixed).chain(accepted);
    json!({
        "executionSuccessful": report.ran_to_its_end(),
        "properties": {"extent": details::extent(report).join(" ")},
        "toolExecutionNotifications": notifications
            .map(|(level, text)| json!({"level": level, "message": {"text": plain(text.trim_end())}}))
            .collect::<Vec<_>>(),
    })
}

fn plain(text: &str) -> String {
    escape(&printable(&shorten(text, MAX_TEXT_CHARS)))
}

/// Even in a plain message, brackets make links and braces make placeholders.
fn escape(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    let mut backslashes = 0;
    for character in text.chars() {
        match character {
            // The text's own backslashes are doubled, or they would cancel ours.
            '[' | ']' => escaped.push_str(&"\\".repeat(backslashes + 1)),
            '{' | '}' => escaped.push(character),
            _ => {}
        }
        backslashes = if character == '\\' { backslashes + 1 } else { 0 };
        escaped.push(character);
    }
    escaped
}
