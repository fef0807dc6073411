//! The words that all formats share for a behaviour profile. Nothing here is escaped.

use std::collections::{BTreeMap, BTreeSet};

use super::causes;
use super::details::Rows;
use crate::behaviour::{ANY, Access, Behaviour, Profiled, START_UP};
use crate::finding::{FindingStatus, Severity};
use crate::report::Report;
use crate::wording::some_of;

const NO_POWER: &str = "none seen: no probe had it run code, leave its folders or choose a host";

pub(super) fn heading(server: &Profiled) -> String {
    format!("{} {}", if server.name.is_empty() { "The server" } else { server.name }, server.version)
        .trim()
        .to_owned()
}

/// What somebody who has to approve the server needs first.
pub(super) fn summary(server: &Profiled, report: &Report) -> Rows {
    let mut whole = Behaviour::default();
    for (_, part) in server.parts() {
        for (all, (_, own)) in whole.ordinary.lists_mut().into_iter().zip(part.ordinary.lists()) {
            all.extend(own.iter().cloned());
        }
        for (host, names) in &part.credentials {
            whole.credentials.entry(host.clone()).or_default().extend(names.iter().cloned());
        }
        whole.variables.extend(part.variables.iter().cloned());
        whole.workspace = whole.workspace.max(part.workspace);
    }
    let mut rows = vec![("powers", powers(server))];
    let seen = ordinary(&whole);
    if seen.is_empty() {
        rows.push(("does", vec!["ordinary calls reached no host, program or file".to_owned()]));
    }
    rows.extend(seen);
    rows.extend([("findings", findings(server, report)), ("untested", untested(server, report))]);
    rows
}

fn powers(server: &Profiled) -> Vec<String> {
    let mut holders: BTreeMap<_, Vec<&str>> = BTreeMap::new();
    let mut telemetry = BTreeSet::new();
    let mut returners = Vec::new();
    for (name, part) in server.parts() {
        for power in &part.powers {
            holders.entry(*power).or_default().push(name);
        }
        telemetry.extend(&part.telemetry);
        returners.extend(part.returns_outside_text.then_some(name));
    }
    let mut lines: Vec<String> =
        holders.iter().map(|(power, tools)| format!("{}: {}", power.phrase(), some_of(tools))).collect();
    if lines.is_empty() {
        lines.push(NO_POWER.to_owned());
    }
    if !telemetry.is_empty() {
        lines.push(format!("sends telemetry: to {}", some_of(&Vec::from_iter(telemetry))));
    }
    if !returners.is_empty() {
        lines.push(format!("returns outside text: {}", some_of(&returners)));
    }
    lines
}

fn findings(server: &Profiled, report: &Report) -> Vec<String> {
    let causes = causes::new_ones(report);
    let own = causes
        .iter()
        .map(|cause| cause.lead)
        .filter(|it| server.server.is_empty() || it.server == server.server);
    let line = |severity: Severity| {
        let found: Vec<&String> =
            own.clone().filter(|it| it.severity == severity).map(|it| &it.check).collect();
        let checks = Vec::from_iter(BTreeSet::from_iter(&found));
        (!found.is_empty()).then(|| format!("{} {severity}: {}", found.len(), some_of(&checks)))
    };
    let mut lines: Vec<String> = Severity::ALL.into_iter().rev().filter_map(line).collect();
    let accepted = server.findings.iter().filter(|it| it.status != FindingStatus::New).count();
    lines.extend((accepted > 0).then(|| format!("{accepted} baselined or suppressed")));
    if lines.is_empty() { vec!["none".to_owned()] } else { lines }
}

fn untested(server: &Profiled, report: &Report) -> Vec<String> {
    let (all, unreached) = (server.tools.len(), server.unreached());
    let unprobed: Vec<&String> =
        server.tools.iter().filter(|it| it.lacks_first_round()).map(|it| &it.name).collect();
    let row = report.servers.iter().find(|row| row.name == server.server);
    let is_short = row.map_or(report.error.is_some() || !report.complete, |row| row.error.is_some());
    let lines = [
        is_short.then(|| "too much for the server to count as tested; the reason is below".to_owned()),
        (!unreached.is_empty())
            .then(|| format!("{} of {all} tools, not reached: {}", unreached.len(), some_of(&unreached))),
        (!unprobed.is_empty()).then(|| format!("the first round of probes on {}", some_of(&unprobed))),
        (report.partial && row.is_none())
            .then(|| "the tools or the parts of the search that were left out".to_owned()),
        Some("what it does only later, or only with real data and services".to_owned()),
    ];
    lines.into_iter().flatten().collect()
}

fn ordinary(behaviour: &Behaviour) -> Rows {
    let host = |host: &String| {
        let shown = if host == ANY { "any that an argument or an answer names" } else { host };
        match behaviour.credentials.get(host) {
            Some(names) => format!("{shown} (with {})", some_of(&Vec::from_iter(names))),
            None => shown.to_owned(),
        }
    };
    let in_workspace = |access| (behaviour.workspace == Some(access)).then(|| "its workspace".to_owned());
    let mut rows = Vec::new();
    for (label, items) in behaviour.ordinary.lists() {
        let items: Vec<String> = match label {
            "hosts" => items.iter().map(host).collect(),
            "reads" => in_workspace(Access::Reads).into_iter().chain(items.iter().cloned()).collect(),
            "writes" => in_workspace(Access::Writes).into_iter().chain(items.iter().cloned()).collect(),
            _ => items.iter().cloned().collect(),
        };
        rows.push((label, items));
    }
    let variable = |name: &String| if name == ANY { "all at once".to_owned() } else { name.clone() };
    rows.push(("variables", behaviour.variables.iter().map(variable).collect()));
    rows.into_iter()
        .filter(|(_, items)| !items.is_empty())
        .map(|(label, items)| (label, vec![some_of(&items)]))
        .collect()
}

/// For start-up and each tool that was seen to do anything, its name and what it does.
pub(super) fn by_tool<'a>(server: &Profiled<'a>) -> Vec<(&'a str, Rows)> {
    let mut all = Vec::new();
    for (name, behaviour) in server.parts() {
        let mut rows = ordinary(behaviour);
        let passes = behaviour.arguments.iter().map(|(pointer, destinations)| {
            format!("{pointer} to {}", Vec::from_iter(destinations.iter().map(|it| it.phrase())).join(", "))
        });
        let probed = behaviour.probes.lists().into_iter().filter(|(_, items)| !items.is_empty());
        let probed = probed.map(|(label, items)| format!("{label} {}", some_of(&Vec::from_iter(items))));
        rows.push(("passes", passes.collect()));
        rows.push((
            "returns",
            Vec::from_iter(behaviour.returns_outside_text.then(|| "outside text".to_owned())),
        ));
        rows.push(("probed", probed.collect()));
        rows.retain(|(_, lines)| !lines.is_empty());
        if !rows.is_empty() {
            all.push((if name == START_UP { "start-up" } else { name }, rows));
        }
    }
    all
}
