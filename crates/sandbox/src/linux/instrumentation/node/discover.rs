//! Finds the scripts in a server's own code.

use std::collections::{HashSet, VecDeque};
use std::fs;
use std::path::{Path, PathBuf};

use toolcanary_launch::paths::read_regular;

const MAX_ENTRIES: usize = 200_000;
const MAX_FILE_BYTES: u64 = 32 << 20;
const MAX_TOTAL_BYTES: u64 = 128 << 20;

const EXTENSIONS: &[&str] = &["js", "mjs", "cjs", "jsx", "ts", "mts", "cts", "tsx"];
const FOREIGN_FOLDERS: &[&str] =
    &["node_modules", "site-packages", "dist-packages", "__pycache__", ".git", ".toolcanary", ".yarn"];
/// A folder that holds one of these is an environment or a build tool's cache.
const FOREIGN_MARKERS: &[&str] = &["pyvenv.cfg", "conda-meta", "CACHEDIR.TAG"];

#[derive(Default)]
pub(super) struct Found {
    pub(super) scripts: Vec<PathBuf>,
    /// Whether a limit left something out.
    pub(super) is_partial: bool,
}

/// Searches breadth first and in order of name, so that limits always cut off the same, deepest
/// files. Follows no symbolic links.
pub(super) fn scripts(own_code: &[PathBuf]) -> Found {
    let mut found = Found::default();
    let mut seen: HashSet<PathBuf> = own_code.iter().cloned().collect();
    let mut queue: VecDeque<PathBuf> = own_code.iter().cloned().collect();
    let mut total_bytes = 0;
    while let Some(path) = queue.pop_front() {
        let Ok(metadata) = path.symlink_metadata() else { continue };
        if metadata.is_dir() && (own_code.contains(&path) || !is_foreign(&path)) {
            let room = MAX_ENTRIES.saturating_sub(seen.len());
            let entries = fs::read_dir(&path).into_iter().flatten().flatten();
            let mut children: Vec<_> = entries.take(room).map(|entry| entry.path()).collect();
            found.is_partial |= children.len() == room;
            children.sort();
            children.retain(|child| seen.insert(child.clone()));
            queue.extend(children);
        } else if metadata.is_file() && is_script(&path) {
            let bytes = metadata.len();
            if bytes > MAX_FILE_BYTES || total_bytes + bytes > MAX_TOTAL_BYTES {
                found.is_partial = true;
            } else {
                total_bytes += bytes;
                found.scripts.push(path);
            }
        }
    }
    found
}

fn is_foreign(folder: &Path) -> bool {
    FOREIGN_FOLDERS.iter().any(|name| folder.ends_with(name))
        || FOREIGN_MARKERS.iter().any(|name| folder.join(name).exists())
}

fn is_script(file: &Path) -> bool {
    let Some(extension) = file.extension() else { return has_node_hashbang(file) };
    let is_declaration = extension.as_encoded_bytes().ends_with(b"ts")
        && file.with_extension("").extension() == Some("d".as_ref());
    !is_declaration && EXTENSIONS.iter().any(|known| extension == *known)
}

fn has_node_hashbang(file: &Path) -> bool {
    let start = read_regular(file, 128).unwrap_or_default();
    let start = String::from_utf8_lossy(&start);
    start.lines().next().is_some_and(|line| line.starts_with("#!") && line.contains("node"))
}
