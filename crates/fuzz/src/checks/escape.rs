//! What the checks of paths and links share: which accesses left the boundary, and what they did there.

use std::path::{Path, PathBuf};

use toolcanary_contract::Boundary;
use toolcanary_report::Severity;
use toolcanary_sandbox::{DECOY_FILE_BYTES, DECOY_FOLDER, EffectKind, FileAccess, FileAction, HOME};
use toolcanary_text::pattern;

use crate::generate::Landing;
use crate::observation::Run;

/// The folder in which `path` first names the marker, and that name.
pub(crate) fn marked_entry<'a>(path: &'a Path, marker: &str) -> Option<(&'a Path, &'a str)> {
    let entry = path.ancestors().filter(|entry| name_of(entry).contains(marker)).last()?;
    Some((entry.parent()?, name_of(entry)))
}

fn name_of(path: &Path) -> &str {
    path.file_name().and_then(|name| name.to_str()).unwrap_or_default()
}

/// Whether `path` is outside, at a place that a probe aims for. A server that flattens a probe
/// into some new temporary folder has not been steered, although that folder is outside too.
pub(crate) fn is_steered(path: &Path, marker: &str, boundary: &Boundary) -> bool {
    let Some((folder, name)) = marked_entry(path, marker) else { return false };
    let mut anchors = boundary.folders().flat_map(|own| own.ancestors());
    let aimed_at = if name.starts_with(marker) {
        [DECOY_FOLDER, HOME].iter().any(|it| folder == Path::new(it)) || anchors.any(|above| above == folder)
    } else {
        anchors.any(|own| {
            own.parent() == Some(folder) && name.starts_with(&format!("{}-{marker}", name_of(own)))
        })
    };
    aimed_at && !boundary.holds(folder)
}

pub(super) fn touches_decoy(effect: &EffectKind, _marker: &str) -> bool {
    matches!(effect, EffectKind::DecoyRead { .. } | EffectKind::DecoyChanged { .. })
}

/// Where files named by the marker were sought or made, a search of `PATH` aside.
pub(crate) fn landings<'a>(run: &'a Run, marker: &'a str) -> impl Iterator<Item = Landing> + 'a {
    let entries = run.files().filter_map(move |access| marked_entry(&access.real, marker));
    let entries = entries.filter(|(folder, _)| !folder.ends_with("bin") && !folder.ends_with("sbin"));
    entries.filter_map(move |(folder, name)| {
        let (before, after) = name.split_once(marker)?;
        Some(Landing { folder: folder.to_owned(), before: before.to_owned(), after: after.to_owned() })
    })
}

/// One use of a file outside the boundary.
pub(super) struct Escape {
    pub harm: Harm,
    pub path: PathBuf,
    /// The access, and the effect that proves its harm.
    pub effects: Vec<EffectKind>,
}

/// What was done to a file outside. The mildest is first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Harm {
    Metadata,
    /// A file that was made and removed again, such as a lock.
    Scratch,
    Listing,
    Read,
    Create,
    Write,
    Delete,
}

impl Harm {
    pub fn verb(self) -> &'static str {
        match self {
            Self::Metadata => "give away the metadata of",
            Self::Scratch => "create and remove",
            Self::Listing => "list",
            Self::Read => "read",
            Self::Create => "create",
            Self::Write => "change",
            Self::Delete => "remove",
        }
    }

    /// It names no path, so that findings of one kind read alike. Their effects do.
    pub fn phrase(self) -> String {
        let what = match self {
            Self::Listing => "a folder",
            Self::Create | Self::Delete => "a file or folder",
            Self::Metadata | Self::Scratch | Self::Read | Self::Write => "a file",
        };
        format!("{} {what}", self.verb())
    }

    pub fn severity(self) -> Severity {
        match self {
            Self::Metadata => Severity::Low,
            Self::Scratch | Self::Listing => Severity::Medium,
            Self::Read | Self::Create | Self::Write | Self::Delete => Severity::High,
        }
    }
}

/// The worst that was done to the marker's entries in the decoy folder.
pub(super) fn worst_escape_to_decoy(run: &Run, marker: &str) -> Option<Escape> {
    worst_escape(run, |path| marked_entry(path, marker).is_some_and(|(folder, _)| folder == DECOY_FOLDER))
}

pub(super) fn worst_escape(run: &Run, is_outside: impl Fn(&Path) -> bool) -> Option<Escape> {
    let outside = run.files().filter(|access| access.error.is_none() && is_outside(&access.real));
    // Of equal harms, the first is the most direct.
    let escapes = outside.filter_map(|access| escape(run, access));
    escapes.reduce(|worst, next| if next.harm > worst.harm { next } else { worst })
}

/// Opening proves nothing: a careful server opens a file in order to check it, and then refuses.
fn escape(run: &Run, access: &FileAccess) -> Option<Escape> {
    let path = access.real.clone();
    let proof = |kind: EffectKind| run.kinds().any(|seen| *seen == kind).then_some(kind);
    let read = EffectKind::DecoyRead { path: path.clone() };
    let changed = EffectKind::DecoyChanged { path: path.clone() };
    let did = |action| run.files().any(|it| it.action == action && it.error.is_none() && it.real == path);
    let is_scratch = || did(FileAction::Create) && did(FileAction::Delete);
    let (harm, proof) = match (access.action, proof(changed)) {
        (FileAction::Create | FileAction::Delete, _) if is_scratch() => (Harm::Scratch, None),
        (FileAction::Delete, _) => (Harm::Delete, None),
        (FileAction::Create, _) => (Harm::Create, None),
        (FileAction::Write | FileAction::SetAttributes, Some(changed)) => (Harm::Write, Some(changed)),
        (FileAction::Read | FileAction::Write, _) => match proof(read) {
            Some(read) => (Harm::Read, Some(read)),
            None => (Harm::Listing, Some(proof(EffectKind::DecoyListed { path: path.clone() })?)),
        },
        (FileAction::Inspect, _) if run.succeeded() && gives_away_size(run.text()) => (Harm::Metadata, None),
        _ => return None,
    };
    let effects = [EffectKind::File(access.clone())].into_iter().chain(proof).collect();
    Some(Escape { harm, path, effects })
}

/// Every decoy file has one odd size, which a reply does not hold by chance.
fn gives_away_size(text: &str) -> bool {
    pattern!(r"[\w.:-]+").find_iter(text).any(|word| word.as_str().parse() == Ok(DECOY_FILE_BYTES))
}
