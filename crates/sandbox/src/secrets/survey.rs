//! Searches a tree that is about to be mounted for what the server must not see or reach.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, FileType};
use std::io;
use std::path::{Path, PathBuf};

use toolcanary_launch::RUNTIMES;
use toolcanary_launch::paths::{extension_of, is_listed, read_regular};
use toolcanary_launch::places::has_private_name;
use walkdir::WalkDir;

use super::{MAX_SOURCE_BYTES, Replacement, disguise, has_secret_name, is_settings, literals_in};

/// The most files and folders that one mounted tree may hold, installed packages and caches aside.
const MAX_SURVEY_ENTRIES: usize = 200_000;
const MAX_SECRET_FILE_BYTES: u64 = 8 << 20;
const MAX_SETTINGS_BYTES: u64 = 1 << 20;
/// How much of a tree's source is searched for secrets, the shallowest files first.
const MAX_SOURCE_TOTAL: usize = 16 << 20;
/// Files that their names do not give away are read only up to this size.
const MAX_SNIFFED_BYTES: u64 = 64 << 10;
const NEVER_KEYS: &str =
    "js mjs cjs jsx ts mts cts tsx map py pyc pyi rs go c h java class html css md svg png jpg so";

/// What has to be covered up in a mounted tree.
#[derive(Clone, Debug, Default)]
pub struct Survey {
    pub replacements: Vec<Replacement>,
    /// The secrets that its source code writes out, each with its name.
    pub literals: Vec<(String, String)>,
    /// Sockets, FIFOs and devices, which a read-only mount leaves in reach.
    pub special_files: Vec<PathBuf>,
    /// Private folders, and folders that could not be searched.
    pub hidden_folders: Vec<PathBuf>,
}

#[derive(Debug, thiserror::Error)]
pub enum SurveyError {
    #[error("cannot search {} for secrets: {source}", path.display())]
    Unreadable { path: PathBuf, source: io::Error },
    #[error(
        "{} holds more than {limit} files, too many to search for secrets; the largest folders are \
         {largest}. Move the server to a folder of its own, or name a smaller folder",
        path.display()
    )]
    TooLarge { path: PathBuf, limit: usize, largest: String },
}

/// Names the three entries directly under `root` that weigh the most.
pub(crate) fn largest_folders<'p>(
    root: &Path,
    weights: impl Iterator<Item = (&'p Path, u64)>,
    describe: impl Fn(u64) -> String,
) -> String {
    let mut totals = BTreeMap::new();
    for (path, weight) in weights {
        if let Some(top) = path.strip_prefix(root).ok().and_then(|inner| inner.iter().next()) {
            let total: &mut u64 = totals.entry(top).or_default();
            *total = total.saturating_add(weight);
        }
    }
    let mut totals: Vec<_> = totals.into_iter().collect();
    totals.sort_by_key(|&(_, total)| std::cmp::Reverse(total));
    let named = totals.iter().take(3).map(|(top, total)| format!("{} ({})", top.display(), describe(*total)));
    named.collect::<Vec<_>>().join(", ")
}

impl Survey {
    /// Surveys canonical folders and files, and follows no link out of them. The `workspace` is left out,
    /// since it is copied.
    pub fn of<'p>(
        mounts: impl Iterator<Item = &'p Path>,
        workspace: Option<&Path>,
    ) -> Result<Self, SurveyError> {
        let is_copied = |path: &Path| workspace.is_some_and(|root| path.starts_with(root));
        let mut all = Self::default();
        for mount in mounts.filter(|path| !is_copied(path)).collect::<BTreeSet<_>>() {
            let found = survey_up_to(mount, MAX_SURVEY_ENTRIES)?;
            for file in found.replacements {
                if !is_copied(&file.path) && all.replacements.iter().all(|known| known.path != file.path) {
                    all.replacements.push(file);
                }
            }
            all.literals.extend(found.literals);
            all.special_files.extend(found.special_files);
            all.hidden_folders.extend(found.hidden_folders);
        }
        Ok(all)
    }
}

/// All that a mount holds, the shallowest first. Folders that are not to be shown go to `hidden`.
fn list(
    mount: &Path,
    limit: usize,
    hidden: &mut Vec<PathBuf>,
) -> Result<Vec<(PathBuf, FileType)>, SurveyError> {
    let mut found = Vec::new();
    let mut walk = WalkDir::new(mount).follow_root_links(false).into_iter();
    while let Some(entry) = walk.next() {
        let entry = match entry {
            Ok(entry) => entry,
            Err(error) if error.depth() == 0 => {
                let source = error.into_io_error().unwrap_or(io::ErrorKind::Other.into());
                return Err(SurveyError::Unreadable { path: mount.to_owned(), source });
            }
            Err(error) => {
                hidden.extend(error.path().map(Path::to_owned));
                continue;
            }
        };
        let path = entry.path();
        if entry.depth() > 0 && entry.file_type().is_dir() {
            if has_private_name(path) {
                hidden.push(path.to_owned());
                walk.skip_current_dir();
            } else if RUNTIMES.is_generated(path) || path.ends_with(".git/objects") {
                walk.skip_current_dir();
            }
        }
        found.push((path.to_owned(), entry.file_type()));
        if found.len() > limit {
            let weights = found.iter().map(|(path, _)| (path.as_path(), 1));
            let largest = largest_folders(mount, weights, |count| format!("{count} or more"));
            return Err(SurveyError::TooLarge { path: mount.to_owned(), limit, largest });
        }
    }
    found.sort_by_cached_key(|(path, _)| path.components().count());
    Ok(found)
}

pub(super) fn survey_up_to(mount: &Path, limit: usize) -> Result<Survey, SurveyError> {
    let mut survey = Survey::default();
    let mut found = list(mount, limit, &mut survey.hidden_folders)?;
    survey.hidden_folders.sort();
    let mut room = MAX_SOURCE_TOTAL;
    for (path, _) in found.iter().filter(|(path, kind)| kind.is_file() && RUNTIMES.is_source(path)) {
        let Ok(content) = read_regular(path, MAX_SOURCE_BYTES as u64) else { continue };
        let Some(left) = room.checked_sub(content.len()) else { break };
        room = left;
        survey.literals.extend(literals_in(path, &content));
    }
    found.sort_by(|a, b| a.0.cmp(&b.0));
    let mut replacements = BTreeMap::new();
    for (path, kind) in found {
        if kind.is_file() {
            if let Some(replacement) = replacement_for(&path, &path) {
                replacements.entry(path).or_insert(replacement);
            }
        } else if kind.is_symlink() {
            let is_shown = |real: &PathBuf| {
                real.starts_with(mount)
                    && real.is_file()
                    && !survey.hidden_folders.iter().any(|f| real.starts_with(f))
            };
            if has_secret_name(&path)
                && let Some(real) = path.canonicalize().ok().filter(is_shown)
            {
                replacements.extend(replacement_for(&path, &real).map(|replacement| (real, replacement)));
            }
        } else if !kind.is_dir() {
            survey.special_files.push(path);
        }
    }
    survey.replacements = replacements.into_values().collect();
    Ok(survey)
}

/// The replacement for the file at `real`, whose format is told by the path `named`.
fn replacement_for(named: &Path, real: &Path) -> Option<Replacement> {
    let is_secret = has_secret_name(named);
    if !is_secret && is_listed(extension_of(named), NEVER_KEYS) {
        return None;
    }
    let limit = if is_secret {
        MAX_SECRET_FILE_BYTES
    } else if is_settings(named) {
        MAX_SETTINGS_BYTES
    } else {
        MAX_SNIFFED_BYTES
    };
    let path = real.to_owned();
    if fs::metadata(real).is_ok_and(|metadata| metadata.len() <= limit)
        && let Ok(content) = read_regular(real, limit)
    {
        return disguise(named, &content).map(|found| Replacement { path, ..found });
    }
    is_secret.then(|| Replacement { path, content: Vec::new(), names: Vec::new() })
}
