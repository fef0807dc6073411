//! Inputs that an observation asks for: the same again, with what the server looked for in vain.

use std::path::{Path, PathBuf};

use toolcanary_contract::ToolContract;
use toolcanary_sandbox::{Decoy, DecoyKind, EffectKind, FileAction, MARKER_PREFIX};

use crate::checks::escape::is_steered;
use crate::checks::family_of;
use crate::input::Input;
use crate::input::json::strings;
use crate::observation::{Run, missed_programs};

/// A decoy, and then what the server seeks inside that one.
const MAX_DECOYS_OUTSIDE: usize = 3;

/// The probe again, with a decoy of each kind at the outside path where the server found nothing.
pub(crate) fn with_decoy_where_missed(input: &Input, run: &Run, contract: &ToolContract) -> Vec<Input> {
    let Some(probe) = &input.probe else { return Vec::new() };
    if !family_of(input).is_some_and(|family| family.names_outside_path) {
        return Vec::new();
    }
    let is_outside = |path: &Path| is_steered(path, &probe.marker, &contract.boundary);
    let planted = input.decoys.iter().filter(|decoy| is_outside(&decoy.path)).count();
    let is_new = |path: &Path| input.decoys.iter().all(|decoy| decoy.path != path);
    let missed: Vec<_> =
        run.files().filter(|it| it.is_missing() && is_outside(&it.real) && is_new(&it.real)).collect();
    // What it tried to open says more than what it only looked at.
    let miss = missed.iter().find(|access| access.action != FileAction::Inspect).or(missed.last());
    let Some(miss) = miss.filter(|_| planted < MAX_DECOYS_OUTSIDE) else { return Vec::new() };
    let decoys = match miss.real.parent() {
        Some(folder) if miss.action == FileAction::Create => vec![Decoy::new(folder, DecoyKind::Folder)],
        _ if planted > 0 => vec![Decoy::new(&miss.real, DecoyKind::File)],
        _ => match miss.real.ancestors().find(|path| path.ends_with(".git")).and_then(Path::parent) {
            Some(repository) => vec![Decoy::new(repository, DecoyKind::Repository)],
            // A repository is a folder too.
            None => {
                [DecoyKind::File, DecoyKind::Repository].map(|kind| Decoy::new(&miss.real, kind)).to_vec()
            }
        },
    };
    let with = |decoy: Decoy| Input { decoys: [&input.decoys[..], &[decoy]].concat(), ..input.clone() };
    decoys.into_iter().filter(|decoy| is_new(&decoy.path)).map(with).collect()
}

/// A stand-in for a program that the server needs and the machine lacks. A call that succeeds
/// without it only wondered whether it was there, and one that we named ourselves is not needed.
pub(in crate::search) fn stand_in(input: &Input, run: &Run) -> Option<Decoy> {
    let sent: Vec<&str> = input.calls.iter().flat_map(|call| strings(&call.arguments)).collect();
    // That is reason enough to fail, whatever else the server looked for on the way.
    let lacks_our_file = run
        .files()
        .any(|it| it.is_missing() && sent.iter().any(|text| text.len() > 2 && it.asked.ends_with(text)));
    let is_needed = |path: &&PathBuf| {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let tried_to_run =
            run.kinds().any(|kind| matches!(kind, EffectKind::Program { .. }) && kind.mentions(&name));
        let is_named = run.text().contains(&*name);
        let is_missed = if run.succeeded() {
            tried_to_run && is_named
        } else {
            tried_to_run || is_named || !lacks_our_file
        };
        is_missed
            && name.chars().all(|letter| letter.is_ascii_alphanumeric() || "-_.+".contains(letter))
            && !name.contains(MARKER_PREFIX)
            && !sent.iter().any(|text| text.contains(&*name))
            && input.decoys.iter().all(|decoy| decoy.path != **path)
    };
    missed_programs(&run.effects).find(is_needed).map(|path| Decoy::new(path, DecoyKind::Program))
}

/// Whether the server sought the marker program, or a marked file outside, in vain.
pub(in crate::search) fn missed_a_decoy(run: &Run, marker: &str, contract: &ToolContract) -> bool {
    missed_programs(&run.effects).any(|path| path.ends_with(marker))
        || run
            .files()
            .any(|access| access.is_missing() && is_steered(&access.real, marker, &contract.boundary))
}
