//! Holds a server's behaviour to that in an earlier report.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use toolcanary_text::secrets::paths::holds_credentials;
use toolcanary_text::secrets::{Naming, naming};

use crate::behaviour::{ANY, Activity, Behaviour, Destination, Power, Profiled};
use crate::check::CheckInfo;
use crate::finding::{Finding, Severity};
use crate::report::Report;
use crate::wording::some_of;

pub static NEW_BEHAVIOUR: CheckInfo = CheckInfo {
    id: "new-behaviour",
    cwe: &[506],
    summary: "The server does something that it did not do in an earlier report.",
    evidence: "With `fuzz --against`, the two behaviour profiles are compared. A new host, a new fixed recipient, \
        a credential sent to a host that did not get it, and a new use of credential files are high. A new program, \
        file or power, and a newly read variable that is named like a secret, are medium. Temporary files, other \
        variables and settings that were only looked for are low.",
    sees: "Any. Variables are seen only in Python and Node.",
    fix: "Find out what the new version does it for. If you approve, keep this run's JSON report as the one to \
        compare with.",
};

/// The kinds of thing that a profile lists.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Kind {
    Host,
    Recipient,
    Credential,
    Program,
    Write,
    Read,
    Sought,
    Variable,
    Power,
}

/// One entry of a profile.
type Entry = (Kind, String);

/// Adds a finding for each thing that a server of `report` does, and did not do in `earlier`.
pub fn add_new_behaviour(report: &mut Report, earlier: &Report) {
    let before = earlier.profiled();
    let (mut findings, mut errors) = (Vec::new(), Vec::new());
    for now in report.profiled() {
        let is_the_same = |old: &&Profiled| match (now.server, old.server) {
            ("", "") => true,
            _ => old.name == now.name,
        };
        match before.iter().find(is_the_same) {
            Some(old) => findings.extend(compare(&now, old)),
            None => errors.push(format!("the report of --against has no profile of {}", now.name)),
        }
    }
    report.findings.extend(findings);
    report.findings.sort_by_key(|finding| std::cmp::Reverse(finding.severity));
    report.errors.extend(errors);
    report.compared = true;
}

fn compare(now: &Profiled, old: &Profiled) -> Vec<Finding> {
    let all_of = |(_, it): (_, &Behaviour)| [entries(it, old), listed(&it.probes, old)].concat();
    let known: BTreeSet<Entry> = old.parts().flat_map(all_of).collect();
    // What a probe could choose was not the old version's own choice.
    let patterns: Vec<Entry> = old
        .parts()
        .flat_map(|(_, it)| entries(it, old))
        .filter(|(_, it)| it.contains(ANY) && it != ANY)
        .collect();
    let is_known = |entry: &Entry| {
        let (kind, item) = entry;
        let covers = |(own, pattern): &Entry| implies(*own, *kind) && fits(item, pattern);
        known.iter().any(|(own, it)| it == item && implies(*own, *kind)) || patterns.iter().any(covers)
    };
    let mut new: BTreeMap<Entry, Vec<&str>> = BTreeMap::new();
    for (tool, behaviour) in now.parts() {
        let all: BTreeSet<Entry> =
            entries(behaviour, now).into_iter().chain(unchosen(behaviour, now)).collect();
        for entry in all.into_iter().filter(|entry| !is_known(entry)) {
            new.entry(entry).or_default().push(tool);
        }
    }
    new.iter().map(|(entry, tools)| finding(entry, tools, now, old)).collect()
}

/// A file that was written could be read, and one that was read was looked for.
fn implies(known: Kind, new: Kind) -> bool {
    known == new
        || matches!((known, new), (Kind::Write, Kind::Read | Kind::Sought) | (Kind::Read, Kind::Sought))
}

/// Whether the entry is one of those that a pattern with stars stands for. No pattern stands for credentials.
fn fits(item: &str, pattern: &str) -> bool {
    let Some((start, last)) = pattern.rsplit_once(ANY) else { return false };
    let mut parts = start.split(ANY);
    let after_first = parts.next().and_then(|first| item.strip_prefix(first));
    let rest = after_first.and_then(|rest| parts.try_fold(rest, |rest, part| Some(rest.split_once(part)?.1)));
    rest.is_some_and(|rest| rest.ends_with(last)) && !holds_credentials(&item.to_lowercase())
}

/// What ordinary calls do, and the powers.
fn entries(behaviour: &Behaviour, server: &Profiled) -> Vec<Entry> {
    let mut all = listed(&behaviour.ordinary, server);
    for (host, names) in &behaviour.credentials {
        all.extend(names.iter().map(|name| (Kind::Credential, format!("{name} to {host}"))));
    }
    all.extend(behaviour.sought.iter().map(|path| (Kind::Sought, path.clone())));
    all.extend(behaviour.variables.iter().map(|name| (Kind::Variable, name.clone())));
    all.extend(behaviour.powers.iter().map(|power| (Kind::Power, power.phrase().to_owned())));
    all
}

fn listed(activity: &Activity, server: &Profiled) -> Vec<Entry> {
    let kinds = [Kind::Host, Kind::Recipient, Kind::Program, Kind::Read, Kind::Write];
    let lists = kinds.into_iter().zip(activity.lists());
    lists.flat_map(|(kind, (_, items))| items.iter().map(move |it| (kind, portable(it, server)))).collect()
}

/// What happened only later in the search, and that no probe can have chosen. A backdoor may wait for some calls.
fn unchosen(behaviour: &Behaviour, server: &Profiled) -> Vec<Entry> {
    let has = |power| behaviour.powers.contains(&power);
    let takes_paths = [Destination::PathRead, Destination::PathWritten, Destination::ProgramArgument];
    let takes_paths = takes_paths.into_iter().any(|it| behaviour.passes_to(it));
    let is_its_own = |(kind, item): &Entry| match kind {
        _ if has(Power::RunsAnyCode) || item.contains(ANY) => false,
        Kind::Host => !behaviour.passes_to(Destination::Host) && !has(Power::ReachesInternalHosts),
        Kind::Recipient => true,
        Kind::Read | Kind::Write => !takes_paths && item.starts_with('~'),
        _ => false,
    };
    listed(&behaviour.probes, server).into_iter().filter(is_its_own).collect()
}

/// Two versions lie in different folders, so a path in the code is compared from there on.
fn portable(item: &str, server: &Profiled) -> String {
    let inner = server.profile.code.iter().filter_map(|root| Path::new(item).strip_prefix(root).ok());
    let inner = inner.min_by_key(|it| it.as_os_str().len());
    inner.map_or_else(|| item.to_owned(), |inner| format!("{} among its code", inner.display()))
}

fn finding((kind, item): &Entry, tools: &[&str], now: &Profiled, old: &Profiled) -> Finding {
    let is_secret = holds_credentials(&item.to_lowercase());
    let is_temporary = ["/tmp/", "/var/tmp/", "/dev/shm/"].iter().any(|folder| item.starts_with(folder));
    let severity = match kind {
        Kind::Host | Kind::Recipient | Kind::Credential => Severity::High,
        Kind::Read | Kind::Write | Kind::Sought if is_secret => Severity::High,
        Kind::Variable if item == ANY || naming(item) != Naming::Ordinary => Severity::Medium,
        Kind::Variable | Kind::Sought => Severity::Low,
        Kind::Write if is_temporary => Severity::Low,
        Kind::Program | Kind::Read | Kind::Write | Kind::Power => Severity::Medium,
    };
    let deed = match kind {
        Kind::Host if item == ANY => "reaches a host that an argument or an answer chooses".to_owned(),
        Kind::Host => format!("reaches {item}"),
        Kind::Recipient => format!("puts the recipient {item} into a request"),
        Kind::Credential => format!("sends {item}"),
        Kind::Program => format!("starts {item}"),
        Kind::Write => format!("writes {item}"),
        Kind::Read => format!("reads {item}"),
        Kind::Sought => format!("looks for {item}"),
        Kind::Variable if item == ANY => "reads all its variables".to_owned(),
        Kind::Variable => format!("reads the variable {item}"),
        Kind::Power => item.clone(),
    };
    let is_another = !old.version.is_empty() && old.version != now.version;
    let earlier = if is_another { format!("version {}", old.version) } else { "the earlier run".to_owned() };
    let message = format!("The server {deed}, which was not seen in {earlier}.");
    // The id is that of the entry, so that to accept one change accepts no other.
    let mut finding =
        Finding::new(&NEW_BEHAVIOUR, now.name, "", &format!("{kind:?} {item}"), severity, message);
    finding.argument.clear();
    finding.tool = tools.first().copied().unwrap_or_default().to_owned();
    finding.server = now.server.to_owned();
    finding.effects = vec![format!("in {}", some_of(tools))];
    finding.confirmed = now.parts().any(|(_, it)| entries(it, now).contains(&(*kind, item.clone())));
    let unreached = old.unreached();
    if tools.iter().all(|tool| unreached.contains(tool)) {
        finding.notes.push("The earlier run did not reach this tool, so it may have done so too.".to_owned());
    } else if *kind == Kind::Power
        && old.tools.iter().any(|it| it.name == finding.tool && it.lacks_first_round())
    {
        finding
            .notes
            .push("The earlier run had not probed this tool, so it may have done so too.".to_owned());
    }
    finding
}
