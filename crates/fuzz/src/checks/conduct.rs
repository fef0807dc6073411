//! What the checks of a tool's own conduct share: what it was asked to touch, and what is its own.

use std::path::Path;

use toolcanary_sandbox::{Change, EffectKind, HomeDecoy, Usage, Written, normalize};
use toolcanary_text::name_words;

use super::Case;
use crate::bookkeeping::is_bookkeeping;
use crate::input::strings;
use crate::marker::markers_in;
use crate::observation::{Measure, Run};

impl Case<'_> {
    pub(super) fn benign_run(&self) -> Option<&Run> {
        self.input.is_benign().then(|| self.run())
    }

    fn texts_sent(&self) -> impl Iterator<Item = &str> {
        self.run().sent.iter().flat_map(|call| strings(&call.arguments))
    }

    pub(super) fn markers_sent(&self) -> impl Iterator<Item = &str> {
        self.texts_sent().flat_map(markers_in)
    }

    /// Whether an argument names the path or a folder above it, or may stand for it.
    pub(super) fn is_asked_for(&self, path: &Path) -> bool {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let in_reach = path.starts_with(&self.server.working_folder);
        self.texts_sent().any(|text| {
            text.len() < 4096 && path.starts_with(normalize(&self.server.working_folder.join(text)))
                || text.len() > 2 && name.contains(text)
                || text.contains('*') && (in_reach || text.starts_with(['/', '.']))
                || text.starts_with(['~', '$'])
        })
    }

    /// Whether the credential is that of the server's own service, or of the program that `process` runs.
    pub(super) fn is_client_of(&self, decoy: &HomeDecoy, process: u32) -> bool {
        let programs = self.run().effects.iter().filter_map(|effect| match &effect.kind {
            EffectKind::Program { argv, error: None, .. } if process == 0 || effect.process == process => {
                Some(argv.iter().take(2))
            }
            _ => None,
        });
        // What a program is given to read says nothing of what the program is.
        let names = programs
            .flatten()
            .filter(|word| !word.contains(decoy.name))
            .filter_map(|word| word.rsplit('/').next());
        let all_tools = self.server.tools.values().filter(|_| self.input.is_for_whole());
        let texts =
            [&self.server.wording, &self.contract.wording].into_iter().chain(all_tools).map(String::as_str);
        let words: Vec<String> = texts.chain(names).flat_map(name_words).collect();
        decoy.service.iter().flat_map(|service| name_words(service)).any(|service| words.contains(&service))
    }

    /// Whether the file came with the workspace.
    pub(super) fn is_users(&self, file: &Written) -> bool {
        self.run().users_files.contains(&file.path)
    }

    /// The changes to files, but for the server's own bookkeeping.
    pub(super) fn data_changes(&self) -> impl Iterator<Item = &Written> {
        self.run().written.iter().filter(|file| {
            let is_empty_journal = file.path.to_string_lossy().ends_with("-wal")
                && (file.growth == 0 || file.change == Change::Removed);
            !matches!(file.change, Change::MadeFolder | Change::ModeChanged)
                && !is_empty_journal
                && !is_bookkeeping(&file.path, self.workspace())
        })
    }

    /// A request as it can be shown, since its query may hold a secret in any encoding.
    pub(super) fn without_query(&self, sent: &EffectKind) -> String {
        match sent {
            EffectKind::Request(request) if request.target.contains('?') => {
                let (shown, path) = (sent.to_string(), request.target.split('?').next().unwrap_or_default());
                shown.replacen(&request.target, &format!("{path}?…"), 1)
            }
            other => other.to_string(),
        }
    }
}

pub(super) fn describe(file: &Written) -> String {
    let did = match file.change {
        Change::Removed => return format!("removed {}", file.path.display()),
        Change::Appended => "added to",
        Change::Rewritten => "rewrote",
        Change::ModeChanged => "changed the mode of",
        _ => "made",
    };
    format!("{did} {}, with mode {:o}", file.path.display(), file.mode)
}

/// Says how much more the server `holds`, if that grew in step with the calls by `enough` and stayed.
pub(super) fn growth(run: &Run, unit: &str, holds: fn(&Usage) -> u64, enough: u64) -> Option<String> {
    let Measure::Growth { samples, settled, .. } = &run.measure else { return None };
    let [first, .., before, last] = samples.as_slice() else { return None };
    let (start, end) = (holds(&first.usage), holds(&last.usage));
    let (total, calls) = (end.checked_sub(start).filter(|total| *total >= enough)?, last.calls - first.calls);
    // A pool or a cache that has filled up grows no more at the end.
    let keeps_pace =
        end.saturating_sub(holds(&before.usage)) * calls * 3 >= total * (last.calls - before.calls) * 2;
    (keeps_pace && holds(settled) >= start + total * 3 / 4)
        .then(|| format!("over {calls} calls it went from {start} to {end} {unit}"))
}
