//! The words that all formats share for a report of many servers. Nothing here is escaped.

use super::causes;
use crate::report::Report;
use crate::sections::ToolReport;
use crate::servers::ServerReport;
use crate::wording::{count, some_of};

pub(super) const COLUMNS: [&str; 7] =
    ["Server", "Version", "Code digest", "Tools reached", "Probes sent", "Findings", "Outcome"];

const DIGEST_CHARS: usize = 12;

pub(super) fn row(server: &ServerReport, report: &Report) -> [String; 7] {
    let tools: Vec<&ToolReport> = report.tools.iter().filter(|tool| tool.server == server.name).collect();
    let sum = |part: fn(&ToolReport) -> u64| tools.iter().map(|it| part(it)).fold(0, u64::saturating_add);
    let share = |some, all| if tools.is_empty() { String::new() } else { format!("{some} of {all}") };
    let causes = causes::new_ones(report);
    let findings = causes.iter().map(|cause| cause.lead).filter(|it| it.server == server.name);
    let findings = match findings.clone().map(|finding| finding.severity).max() {
        Some(worst) => format!("{} (worst {worst})", findings.count()),
        None if server.error.is_some() => String::new(),
        None => "0".to_owned(),
    };
    let outcome = match server {
        ServerReport { disabled: true, .. } => "disabled",
        ServerReport { error: Some(_), .. } => "not tested",
        ServerReport { resumed: true, .. } => "tested earlier",
        _ => "tested",
    };
    [
        server.name.clone(),
        server.version.clone(),
        server.digest.iter().flat_map(|digest| digest.chars().take(DIGEST_CHARS)).collect(),
        share(sum(|tool| (tool.succeeded > 0).into()), tools.len() as u64),
        share(sum(|tool| tool.probes_sent.min(tool.probes_planned)), sum(|tool| tool.probes_planned)),
        findings,
        outcome.to_owned(),
    ]
    .map(|cell| if cell.is_empty() { "-".to_owned() } else { cell })
}

/// The row as a sentence, for the formats that have no tables.
pub(super) fn sentence(server: &ServerReport, report: &Report) -> String {
    let [name, version, _, reach, probes, _, outcome] = row(server, report);
    let digest = server.digest.as_deref().unwrap_or("-");
    let why = server.error.as_ref().map(|error| format!(": {error}")).unwrap_or_default();
    let facts =
        format!("version {version}, code digest {digest}, tools reached {reach}, probes sent {probes}");
    format!("{name} ({facts}): {outcome}{why}")
}

/// How many servers were tested, with no text from a target.
pub(super) fn extent(report: &Report) -> Vec<String> {
    let Some(shards) = &report.shards else { return Vec::new() };
    let tested = report.servers.iter().filter(|row| row.error.is_none()).count();
    let mut sentences = vec![format!("Tested {tested} of {}.", count(report.servers.len(), "server"))];
    if !shards.is_whole() {
        let servers = count(shards.servers.len(), "server");
        let share = format!("shard {} of {}", some_of(&Vec::from_iter(&shards.included)), shards.total);
        sentences.push(format!("This is only a part of a run over {servers}: {share}."));
    }
    sentences
}
