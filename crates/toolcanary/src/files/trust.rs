//! Holds what was merely found in a folder, such as settings or a saved finding, to that folder.

use std::path::Path;

/// Whether writing `file`, which need not exist yet, would write outside `folder`.
pub fn leads_out(file: &Path, folder: &Path) -> bool {
    let path = folder.join(file);
    let existing = if path.symlink_metadata().is_ok() { &path } else { path.parent().unwrap_or(&path) };
    !lies_in(existing, folder)
}

/// Whether `path` exists, and is inside `folder` once its links are followed.
pub fn lies_in(path: &Path, folder: &Path) -> bool {
    path.canonicalize().is_ok_and(|real| real.starts_with(folder))
}

/// Whether a word of a command may name a file that is neither the project's nor a system program. Such a
/// file would be mounted, which a stranger's command may not ask for.
pub fn names_foreign_file(word: &str, typed_in: &Path, project: &Path) -> bool {
    let is_foreign = |piece: &str| {
        let path = typed_in.join(piece);
        let is_system =
            ["/usr/bin", "/bin"].iter().any(|folder| piece.starts_with(folder) && !piece.contains(".."));
        piece.contains(['~', '$']) || path.exists() && !lies_in(&path, project) && !is_system
    };
    // The word may be a line for a shell, in which quotes and backslashes can break a path up.
    let unquoted = shlex::split(word).unwrap_or_default();
    // A path may also be part of a word, as in `--root=/data` or `/a:/b`.
    let is_separator = |letter: char| letter.is_whitespace() || "=:,;'\"()|&<>`".contains(letter);
    let words = unquoted.iter().map(String::as_str).chain([word]);
    words.flat_map(|word| word.split(is_separator).chain([word])).any(is_foreign)
}
