//! Holds what was merely found in a folder, such as settings or a saved finding, to that folder.

use std::path::Path;

/// For a file that may be written, and need not exist yet.
pub fn leads_out(file: &Path, folder: &Path) -> bool {
    let path = folder.join(file);
    let existing = if path.symlink_metadata().is_ok() { &path } else { path.parent().unwrap_or(&path) };
    !lies_in(existing, folder)
}

pub fn lies_in(path: &Path, folder: &Path) -> bool {
    path.canonicalize().is_ok_and(|real| real.starts_with(folder))
}

/// Files that a command names get mounted, so a stranger's may name only the project's own, or the system's.
pub fn names_foreign_file(word: &str, typed_in: &Path, project: &Path) -> bool {
    let is_foreign = |piece: &str| {
        let path = typed_in.join(piece);
        let is_system =
            ["/usr/bin", "/bin"].iter().any(|folder| piece.starts_with(folder) && !piece.contains(".."));
        piece.contains(['~', '$']) || path.exists() && !lies_in(&path, project) && !is_system
    };
    word.split(|letter: char| letter.is_whitespace() || "=:,;'\"()|&<>`".contains(letter)).any(is_foreign)
}
