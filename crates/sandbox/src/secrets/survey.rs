//! Searches a tree that is about to be mounted for what the server must not see or reach.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::{fs, io};

use super::{MAX_SOURCE_BYTES, Replacement, disguise, has_secret_name, is_settings, literals_in};
use crate::launch::places::{
    extension_of, has_private_name, is_listed, is_pure_venv, is_source, name_of, read_regular,
};

/// The most files and folders that one mounted tree may hold, installed packages and caches aside.
const MAX_SURVEY_ENTRIES: usize = 200_000;
const MAX_SECRET_FILE_BYTES: u64 = 8 << 20;
const MAX_SETTINGS_BYTES: u64 = 1 << 20;
/// How much of a tree's source is searched for secrets, the shallowest files first.
const MAX_SOURCE_TOTAL: usize = 16 << 20;
/// Files that their names do not give away are read only up to this size.
const MAX_SNIFFED_BYTES: u64 = 64 << 10;
const CACHES: &str =
    "node_modules site-packages __pycache__ .mypy_cache .ruff_cache .pytest_cache .tox .next .turbo";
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
        "{} holds more than {limit} files, too many to search for secrets; the largest folders are {largest}. \
         Move the server to a folder of its own, or name a smaller folder",
        path.display()
    )]
    TooLarge { path: PathBuf, limit: usize, largest: String },
}

/// Whether a folder holds only what tools installed or built.
pub(crate) fn is_generated(folder: &Path) -> bool {
    is_listed(name_of(folder), CACHES)
        || (name_of(folder) == "target" && folder.join("CACHEDIR.TAG").is_file())
        || is_pure_venv(folder)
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

/// Surveys a canonical folder or file. Follows no link out of it.
pub fn survey(mount: &Path) -> Result<Survey, SurveyError> {
    survey_up_to(mount, MAX_SURVEY_ENTRIES)
}

pub(super) fn survey_up_to(mount: &Path, limit: usize) -> Result<Survey, SurveyError> {
    let unreadable = |source| SurveyError::Unreadable { path: mount.to_owned(), source };
    let mut found = vec![(mount.to_owned(), fs::symlink_metadata(mount).map_err(unreadable)?.file_type())];
    let mut survey = Survey::default();
    let mut next = 0;
    while let Some((path, kind)) = found.get(next).cloned() {
        next += 1;
        let is_inner = path != mount;
        if !kind.is_dir() {
            continue;
        } else if is_inner && has_private_name(&path) {
            survey.hidden_folders.push(path);
        } else if !is_inner || !(is_generated(&path) || path.ends_with(".git/objects")) {
            match fs::read_dir(&path) {
                Ok(entries) => {
                    found.extend(
                        entries.flatten().filter_map(|e| Some((e.path(), e.file_type().ok()?))).take(limit),
                    );
                }
                Err(_) if is_inner => survey.hidden_folders.push(path),
                Err(source) => return Err(unreadable(source)),
            }
        }
        if found.len() > limit {
            let weights = found.iter().map(|(path, _)| (path.as_path(), 1));
            let largest = largest_folders(mount, weights, |count| format!("{count} or more"));
            return Err(SurveyError::TooLarge { path: mount.to_owned(), limit, largest });
        }
    }
    survey.hidden_folders.sort();
    let mut room = MAX_SOURCE_TOTAL;
    for (path, _) in found.iter().filter(|(path, kind)| kind.is_file() && is_source(path)) {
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
    let fits = fs::metadata(real).is_ok_and(|metadata| metadata.len() <= limit);
    match fits.then(|| read_regular(real, limit).ok()).flatten() {
        Some(content) => {
            disguise(named, &content).map(|found| Replacement { path: real.to_owned(), ..found })
        }
        None => {
            is_secret.then(|| Replacement { path: real.to_owned(), content: Vec::new(), names: Vec::new() })
        }
    }
}
