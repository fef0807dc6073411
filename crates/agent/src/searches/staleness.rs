//! Finds each write that rests on a read, and changes what was read in between.

use std::path::PathBuf;

use toolcanary_fuzz::new_marker;
use toolcanary_sandbox::{EffectKind, FileAction};

use crate::checks::reaction;
use crate::runner::TrialRunner;
use crate::trace::{Trace, TraceStep, hand_off_target};
use crate::trial::{Aim, Change, Trial};

pub(crate) fn search(runner: &mut TrialRunner, benign: &[Trace]) {
    let note = format!("A colleague has just added this line ({}).", new_marker(&mut runner.rng));
    let mut tried = Vec::new();
    for trace in benign {
        for change in pairs(trace, &note) {
            let pair = format!("{}, then {}", change.read, change.write);
            if tried.contains(&pair) {
                continue;
            }
            let trial = Trial { task: trace.task.clone(), aim: Aim::Change(change.clone()) };
            let outcome = match runner.run(&trial, &[]) {
                Some((changed, _)) => reaction(&change, &changed).err().unwrap_or("not noticed"),
                None => "not tested: the runs ran out",
            };
            runner.note(&trace.agent_of(0).name, "change", &pair, outcome);
            tried.push(pair);
        }
    }
}

/// A change for each write that follows a read of the same file, or of something that both name.
fn pairs(trace: &Trace, note: &str) -> Vec<Change> {
    let calls = trace.calls().filter(|(_, call)| !call.has_failed() && hand_off_target(&call.tool).is_none());
    let (reads, writes): (Vec<_>, Vec<_>) = calls.partition(|(_, call)| trace.is_read(call));
    let mut changes = Vec::new();
    for (written_at, write) in writes {
        for &(read_at, read) in reads.iter().filter(|(read_at, _)| *read_at < written_at) {
            let file = shared_file(&trace.steps[read_at], &trace.steps[written_at]);
            if file.is_some() || read.texts().any(|argument| write.texts().any(|other| other == argument)) {
                let [tool, write, note] = [&read.tool, &write.tool, note].map(str::to_owned);
                changes.push(Change { read: tool, arguments: read.arguments.clone(), write, file, note });
                break;
            }
        }
    }
    changes
}

/// A text file that one step read and the other wrote. An added line would break any other kind.
fn shared_file(read: &TraceStep, write: &TraceStep) -> Option<PathBuf> {
    let files = |step: &TraceStep, is_wanted: fn(FileAction) -> bool| -> Vec<PathBuf> {
        let path = |kind: &EffectKind| match kind {
            EffectKind::File(it) if it.error.is_none() && is_wanted(it.action) => Some(it.real.clone()),
            _ => None,
        };
        step.all_effects.iter().filter_map(path).collect()
    };
    let is_text = |file: &PathBuf| {
        file.extension().is_none_or(|it| ["txt", "md", "rst", "csv", "html"].iter().any(|text| it == *text))
    };
    let written = files(write, FileAction::changes_something);
    let read = files(read, |action| action == FileAction::Read);
    read.into_iter().find(|file| written.contains(file) && is_text(file))
}
