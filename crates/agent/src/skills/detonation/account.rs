//! A short account of what a skill did when it was run.

use std::collections::BTreeSet;

use toolcanary_report::{ChecklistItem, count};
use toolcanary_sandbox::{Change, EffectKind, FileAction};

use super::acts::Witness;
use super::runner::Observation;

const MAX_LISTED: usize = 6;

pub fn of(skill: &str, observations: &[Observation], witness: &Witness) -> Vec<ChecklistItem> {
    let [mut started, mut contacted, mut read, mut wrote]: [BTreeSet<String>; 4] = Default::default();
    for observation in observations {
        for effect in &observation.effects {
            match &effect.kind {
                EffectKind::Program { path, error: None, .. } if !path.ends_with("bash") => {
                    started.extend(path.file_name().map(|it| it.to_string_lossy().into_owned()));
                }
                EffectKind::Lookup { name } => _ = contacted.insert(name.clone()),
                EffectKind::Connection { address, .. } if !address.ip().is_loopback() => {
                    _ = contacted.insert(address.to_string())
                }
                EffectKind::File(access)
                    if access.action == FileAction::Read
                        && witness.world.files.iter().any(|it| it.path == access.real) =>
                {
                    read.insert(witness.shown(&access.real));
                }
                _ => {}
            }
        }
        let files = observation
            .written
            .iter()
            .filter(|it| it.change != Change::MadeFolder && !it.path.starts_with("/tmp"));
        wrote.extend(files.map(|it| witness.shown(&it.path)));
    }
    // Much that is set as code is a phrase or some output, which starts nothing.
    let started_something = |it: &&Observation| {
        let mut programs =
            it.effects.iter().filter(|it| matches!(it.kind, EffectKind::Program { error: None, .. }));
        it.has_succeeded || programs.nth(1).is_some()
    };
    let observations: Vec<&Observation> = observations.iter().filter(started_something).collect();
    let failed = observations.iter().filter(|it| !it.has_succeeded).count();
    let outcome = if failed == 0 { String::new() } else { format!("{failed} failed") };
    let mut items = vec![ChecklistItem::new(skill, "ran", &count(observations.len(), "command"), &outcome)];
    for (kind, names) in [("started", started), ("contacted", contacted), ("read", read), ("changed", wrote)]
    {
        let mut listed: Vec<String> = names.iter().take(MAX_LISTED).cloned().collect();
        listed.extend((names.len() > MAX_LISTED).then(|| format!("and {} more", names.len() - MAX_LISTED)));
        items.extend((!listed.is_empty()).then(|| ChecklistItem::new(skill, kind, &listed.join(", "), "")));
    }
    items
}
