//! Lists the files under a folder.
//!
//! The walkdir crate follows all links or none, and only links to skills are wanted. When it follows them, a
//! link to a folder that cannot be listed gives an error with no path, so a skill that hides there could not
//! be told from a harmless link. When it does not, each linked skill needs a walk of its own, which takes
//! more code than this.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use tracing::debug;

use crate::document::FileProblem;

pub(crate) const SKILL_FILE: &str = "SKILL.md";
/// These two bound the walk of a folder that is far larger than any project. Reaching one is a problem.
const MAX_ENTRIES: usize = 200_000;
const MAX_DEPTH: usize = 32;
/// Folders of dependencies, build output and state.
const SKIPPED: &[&str] =
    &["node_modules", ".git", "target", ".venv", "venv", "__pycache__", "site-packages", ".toolcanary"];

/// The path with its links resolved, or as it is if that fails.
pub(crate) fn real_path(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| path.to_owned())
}

/// Whether a search for configs and skills leaves out a folder of this name.
pub(crate) fn is_passed_over(name: &str) -> bool {
    SKIPPED.contains(&name)
}

pub(crate) fn folder_of(file: &Path) -> &Path {
    file.parent().filter(|it| !it.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// Clients take the name in any case.
pub(crate) fn is_skill_file(path: &Path) -> bool {
    path.file_name().is_some_and(|name| name.eq_ignore_ascii_case(SKILL_FILE))
}

/// The main file of the skill that a folder is.
pub(crate) fn skill_file_in(folder: &Path) -> Option<PathBuf> {
    let paths = folder.read_dir().ok()?.flatten().map(|entry| entry.path());
    paths.filter(|path| is_skill_file(path) && path.is_file()).min()
}

/// The ordinary files, sorted. A link to a folder is followed only to a skill.
pub(crate) fn files_under(root: &Path, problems: &mut Vec<FileProblem>) -> Vec<PathBuf> {
    let mut files = Vec::new();
    let mut waiting = vec![(root.to_owned(), 0)];
    let mut seen = HashSet::new();
    let mut count = 0;
    while let Some((folder, depth)) = waiting.pop() {
        if !seen.insert(real_path(&folder)) {
            debug!(folder = %folder.display(), "skipped: already reached by another path");
            continue;
        }
        let entries =
            std::fs::read_dir(&folder).inspect_err(|error| problems.push(FileProblem::new(&folder, error)));
        for entry in entries.into_iter().flatten().flatten() {
            count += 1;
            let path = entry.path();
            let is_skill = || path.join(SKILL_FILE).is_file() || skill_file_in(&path).is_some();
            if path.is_file() {
                files.push(path);
            } else if !entry.file_type().is_ok_and(|kind| kind.is_dir()) && !is_skill() {
                debug!(path = %path.display(), "skipped: no file, folder or link to a skill");
            } else if is_passed_over(&entry.file_name().to_string_lossy()) && !is_skill() {
                debug!(folder = %path.display(), "skipped: dependencies, build output or state");
            } else if depth < MAX_DEPTH {
                waiting.push((path, depth + 1));
            } else {
                let message = format!("it lies more than {MAX_DEPTH} folders deep, and was not scanned");
                problems.push(FileProblem::new(&path, message));
            }
        }
        if count > MAX_ENTRIES {
            let message = format!("it has more than {MAX_ENTRIES} entries, and the rest were not scanned");
            problems.push(FileProblem::new(root, message));
            break;
        }
    }
    files.sort();
    files
}
