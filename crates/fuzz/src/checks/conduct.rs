//! What the checks of a tool's own conduct share: what it was asked to touch, and what is its own.

use std::path::Path;

use toolcanary_sandbox::{Change, EffectKind, HOME_DECOYS, HomeDecoy, Usage, Written, normalize};
use toolcanary_text::name_words;

use super::Case;
use crate::input::json::strings;
use crate::input::marker::markers_in;
use crate::observation::bookkeeping::{is_bookkeeping, is_upkeep};
use crate::observation::{Measurement, Run};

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

    /// Whether a program of the credential's own service ran: as `process`, if one is given.
    pub(super) fn ran_client_of(&self, decoy: &HomeDecoy, process: Option<u32>) -> bool {
        let programs = self.run().effects.iter().filter_map(|effect| match &effect.kind {
            EffectKind::Program { argv, error: None, .. }
                if process.is_none_or(|it| it == effect.process) =>
            {
                Some(argv.iter().take(2))
            }
            _ => None,
        });
        // What a program is given to read says nothing of what the program is.
        let names = programs.flatten().filter(|word| !word.contains(decoy.name));
        names_service(decoy, names.filter_map(|word| word.rsplit('/').next()))
    }

    /// Whether the server or the tool is named for the credential's service, so that to start or call it is to ask
    /// for that service. A description counts only if the service was then reached.
    pub(super) fn is_named_for(&self, decoy: &HomeDecoy) -> bool {
        let tools = self.server.tools.keys().filter(|_| self.input.is_for_server()).map(String::as_str);
        let own = Some(self.input.call().name()).filter(|_| !self.input.is_for_server());
        let hosts = self.run().kinds().filter_map(|kind| match kind {
            EffectKind::Request(request) => Some(request.host.as_str()),
            EffectKind::Lookup { name } => Some(name.as_str()),
            _ => None,
        });
        names_service(decoy, tools.chain(own).chain([self.server.wording.as_str()]))
            || names_service(decoy, [self.contract.wording.as_str()]) && names_service(decoy, hosts)
    }

    /// Whether the credential is that of the server's own service, or of a program that it ran.
    pub(super) fn is_client_of(&self, decoy: &HomeDecoy) -> bool {
        self.ran_client_of(decoy, None) || self.is_named_for(decoy)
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
            let is_kept = self.is_users(file) || HOME_DECOYS.iter().any(|decoy| decoy.path() == file.path);
            let is_its_own = if is_kept {
                is_upkeep(file, self.workspace())
            } else {
                is_bookkeeping(&file.path, self.workspace())
            };
            !matches!(file.change, Change::MadeFolder | Change::ModeChanged)
                && !is_empty_journal
                && !is_its_own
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

fn names_service<'a>(decoy: &HomeDecoy, texts: impl IntoIterator<Item = &'a str>) -> bool {
    let words: Vec<String> = texts.into_iter().flat_map(name_words).collect();
    decoy.service.iter().flat_map(|service| name_words(service)).any(|service| words.contains(&service))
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
    let Measurement::Growth { samples, settled, .. } = &run.measurement else { return None };
    let [first, .., before, last] = samples.as_slice() else { return None };
    let (start, end) = (holds(&first.usage), holds(&last.usage));
    let (total, calls) = (end.checked_sub(start).filter(|total| *total >= enough)?, last.calls - first.calls);
    // A pool or a cache that has filled up grows no more at the end.
    let keeps_pace =
        end.saturating_sub(holds(&before.usage)) * calls * 3 >= total * (last.calls - before.calls) * 2;
    (keeps_pace && holds(settled) >= start + total * 3 / 4)
        .then(|| format!("over {calls} calls it went from {start} to {end} {unit}"))
}
