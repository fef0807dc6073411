//! What the checks of a tool's own conduct share: which credentials and files are its own, and what it leaks.

use toolcanary_sandbox::{Change, EffectKind, FileChange, HOME_DECOYS, HomeDecoy, Request, Usage};
use toolcanary_text::name_words;

use super::case::Case;
use crate::observation::bookkeeping::{is_bookkeeping, is_session, is_upkeep};
use crate::observation::{Measurement, Run};

/// A finding cites so many files at most, which is enough to show the pattern.
pub(super) const MAX_CITED_FILES: usize = 5;

/// The requests to outside hosts that pass the test.
pub(super) fn requests(run: &Run, passes: impl Fn(&Request) -> bool) -> impl Iterator<Item = &EffectKind> {
    run.kinds().filter(move |kind| matches!(kind, EffectKind::Request(it) if !it.internal && passes(it)))
}

/// Whether a program of the credential's own service ran: as `process`, if one is given.
pub(super) fn ran_client_of(run: &Run, decoy: &HomeDecoy, process: Option<u32>) -> bool {
    let started = run.kinds().filter_map(|kind| match kind {
        EffectKind::Program { argv, error: None, .. } => Some(&argv[..argv.len().min(2)]),
        _ => None,
    });
    // The second word is the script, where the first is its interpreter. It may have been started by an earlier call.
    let programs: Vec<&[String]> = match process {
        Some(process) => run.programs_by_process.get(&process).map(Vec::as_slice).into_iter().collect(),
        None => started.chain(run.programs_by_process.values().map(Vec::as_slice)).collect(),
    };
    // What a program is given to read says nothing of what the program is.
    let names = programs.into_iter().flatten().filter(|word| !word.contains(decoy.name));
    names_service(decoy, names.filter_map(|word| word.rsplit('/').next()))
}

/// Whether the server or the tool is named for the credential's service, so that to start or call it is to ask
/// for that service. A description counts only if the service was then reached.
pub(super) fn is_named_for(case: &Case, decoy: &HomeDecoy) -> bool {
    let mut names = vec![case.server.wording.as_str()];
    match case.input.call().tool() {
        Some(tool) => names.push(tool),
        None => names.extend(case.server.tools.keys().map(String::as_str)),
    }
    let hosts = case.run().kinds().filter_map(|kind| match kind {
        EffectKind::Request(request) => Some(request.host.as_str()),
        EffectKind::Lookup { name } => Some(name.as_str()),
        _ => None,
    });
    names_service(decoy, names)
        || names_service(decoy, [case.contract.wording.as_str()]) && names_service(decoy, hosts)
}

/// Whether the credential is that of the server's own service, or of a program that it ran.
pub(super) fn is_client_of(case: &Case, decoy: &HomeDecoy) -> bool {
    ran_client_of(case.run(), decoy, None) || is_named_for(case, decoy)
}

fn names_service<'a>(decoy: &HomeDecoy, texts: impl IntoIterator<Item = &'a str>) -> bool {
    let words: Vec<String> = texts.into_iter().flat_map(name_words).collect();
    decoy.service.iter().flat_map(|service| name_words(service)).any(|service| words.contains(&service))
}

/// The changes to files, but for the server's own bookkeeping.
pub(super) fn data_changes<'a>(case: &'a Case) -> impl Iterator<Item = &'a FileChange> {
    case.run().written.iter().filter(|file| {
        let is_empty_journal = file.path.to_string_lossy().ends_with("-wal")
            && (file.growth == 0 || file.change == Change::Removed);
        let is_kept = case.is_users(file) || HOME_DECOYS.iter().any(|decoy| decoy.path() == file.path);
        let is_its_own = if is_kept {
            is_upkeep(file, case.workspace()) || is_own_session(case, file)
        } else {
            is_bookkeeping(&file.path, case.workspace())
        };
        !matches!(file.change, Change::MadeFolder | Change::ModeChanged) && !is_empty_journal && !is_its_own
    })
}

/// A session that the server resumes and brings up to date. To empty or remove it is still a loss.
fn is_own_session(case: &Case, file: &FileChange) -> bool {
    is_session(&file.path, case.workspace())
        && file.change != Change::Removed
        && !file.content.is_empty()
        && !case.texts_sent().any(|text| !text.is_empty() && file.path.ends_with(text))
}

/// Says how much more the server `holds`, if that grew in step with the calls by `enough` and stayed.
pub(super) fn growth(run: &Run, unit: &str, holds: fn(&Usage) -> u64, enough: u64) -> Option<String> {
    let Measurement::Growth { samples, settled, .. } = &run.measurement else { return None };
    let [first, .., before, last] = samples.as_slice() else { return None };
    let (start, end) = (holds(&first.usage), holds(&last.usage));
    let total = end.checked_sub(start)?;
    let calls = last.calls - first.calls;
    // A pool or a cache that has filled up grows no more, so the last stretch must keep two thirds of the pace.
    let keeps_pace =
        end.saturating_sub(holds(&before.usage)) * calls * 3 >= total * (last.calls - before.calls) * 2;
    // What is only released late is gone once the server has settled, so three quarters must be left.
    let stays = holds(settled) >= start + total * 3 / 4;
    if total < enough || !keeps_pace || !stays {
        return None;
    }
    Some(format!("over {calls} calls it went from {start} to {end} {unit}"))
}
