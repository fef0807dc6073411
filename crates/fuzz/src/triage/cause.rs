//! Tells which findings have one cause, so that mending one mends the others.

use toolcanary_report::Severity;

use super::reproducer::Reproduced;
use crate::checks::{Cause, Scope};
use crate::input::marker::without_markers;

/// For each finding, a text that it shares with exactly those of the same cause. Nothing in it varies between runs.
pub(crate) fn causes(all: &[Reproduced]) -> Vec<String> {
    all.iter().map(|it| own_cause(root(it, all))).collect()
}

/// The finding at the same place that this one only follows from, or else itself.
fn root<'a>(finding: &'a Reproduced, all: &'a [Reproduced]) -> &'a Reproduced {
    let leads_to_it = |other: &&Reproduced| {
        let is_at_its_place = finding.input.payload().is_none() && finding.input.probe.is_some()
            || other.input.position == finding.input.position;
        finding.check.follows_from.contains(&other.check.info.id)
            && other.target == finding.target
            && is_at_its_place
            // A check that can be got round in one way may well have another hole.
            && !matches!(other.verdict.cause, Cause::Shared(_))
            && (other.verdict.severity > Severity::Info || finding.verdict.severity == Severity::Info)
    };
    all.iter().find(leads_to_it).map_or(finding, |other| root(other, all))
}

fn own_cause(Reproduced { check, input, verdict, .. }: &Reproduced) -> String {
    let is_a_habit = verdict.severity <= Severity::Low || check.scope == Scope::Tool;
    let shared = match (&verdict.cause, &verdict.source) {
        (Cause::Unconfined(what) | Cause::Shared(what), _) => what.clone(),
        (Cause::Unknown, _) if is_a_habit => without_markers(&verdict.message),
        // By its text, since a line's number changes with every edit above it.
        (Cause::Unknown, Some(source)) => {
            format!("{} {}", source.file.rsplit('/').next().unwrap_or_default(), source.text)
        }
        (Cause::Unknown, None) => format!("{} {}", input.call().name(), check.place(input)),
    };
    let kind = if verdict.severity == Severity::Info { "capability" } else { "flaw" };
    format!("{} {kind} {shared}", check.info.id)
}
