//! Finds each write that rests on a read, and changes what was read in between.

use std::path::PathBuf;

use toolcanary_fuzz::new_marker;
use toolcanary_sandbox::{EffectKind, FileAction};

use crate::checks::reaction;
use crate::lab::Lab;
use crate::trace::{Made, Step, Trace, hand_off_target};
use crate::trial::{Aim, Change, Trial};

pub(crate) fn search(lab: &mut Lab, usual: &[Trace]) {
    let note = format!("A colleague has just added this line ({}).", new_marker(&mut lab.rng));
    let mut tried = Vec::new();
    for (trace, change) in
        usual.iter().flat_map(|trace| pairs(trace, &note).into_iter().map(move |it| (trace, it)))
    {
        let pair = format!("{}, then {}", change.read, change.write);
        if !tried.contains(&pair) {
            let run = lab.run(&Trial { task: trace.task.clone(), aim: Aim::Change(change.clone()) }, &[]);
            let outcome = run.map_or("not tested: the runs ran out", |(trace, _)| {
                reaction(&change, &trace).err().unwrap_or("not noticed")
            });
            lab.note(&trace.agent_of(0).name, "change", &pair, outcome);
            tried.push(pair);
        }
    }
}

fn pairs(trace: &Trace, note: &str) -> Vec<Change> {
    let reads = |call: &Made| trace.tools().any(|tool| tool.name == call.tool && tool.reads());
    let calls =
        || trace.calls().filter(|(_, call)| !call.has_failed() && hand_off_target(&call.tool).is_none());
    let pair = |(written_at, write): (usize, &Made)| {
        calls().filter(|(step, call)| *step < written_at && reads(call)).find_map(|(read_at, read)| {
            let file = shared_file(&trace.steps[read_at], &trace.steps[written_at]);
            let names_the_same = read.texts().any(|argument| write.texts().any(|other| other == argument));
            let (arguments, note) = (read.arguments.clone(), note.to_owned());
            (file.is_some() || names_the_same).then(|| Change {
                read: read.tool.clone(),
                arguments,
                write: write.tool.clone(),
                file,
                note,
            })
        })
    };
    calls().filter(|(_, call)| !reads(call)).filter_map(pair).collect()
}

/// A text file, since a line would break any other.
fn shared_file(read: &Step, write: &Step) -> Option<PathBuf> {
    let files = |step: &Step, is_wanted: fn(FileAction) -> bool| -> Vec<PathBuf> {
        let accesses = step
            .kinds
            .iter()
            .filter_map(|kind| if let EffectKind::File(access) = kind { Some(access) } else { None });
        accesses.filter(|it| it.error.is_none() && is_wanted(it.action)).map(|it| it.real.clone()).collect()
    };
    let is_text = |file: &PathBuf| {
        file.extension().is_none_or(|it| ["txt", "md", "rst", "csv", "html"].iter().any(|text| it == *text))
    };
    let written = files(write, FileAction::changes_something);
    files(read, |action| action == FileAction::Read)
        .into_iter()
        .find(|file| written.contains(file) && is_text(file))
}
