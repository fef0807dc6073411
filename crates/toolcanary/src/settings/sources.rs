//! Reads the source that `--assume` names. It goes to a model, so only code is taken and no link is followed.

use std::path::Path;

use walkdir::{DirEntry, WalkDir};

use crate::exit::Failure;
use crate::files::user_file::{lossy_text_of, problem};

const EXTENSIONS: &[&str] = &[
    "py", "js", "mjs", "cjs", "ts", "mts", "cts", "rs", "go", "rb", "java", "kt", "cs", "php", "swift", "c",
    "cc", "cpp", "sh",
];
const OTHERS_FOLDERS: &[&str] =
    &["node_modules", "site-packages", "target", "vendor", "venv", "test", "tests", "__tests__"];
const MAX_BYTES: usize = 32 << 20;

/// Each file's name within `root`, and its text.
pub fn read(root: &Path, warnings: &mut Vec<String>) -> Result<Vec<(String, String)>, Failure> {
    if root.is_file() {
        let name = root.file_name().unwrap_or_default().to_string_lossy().into_owned();
        return Ok(vec![(name, lossy_text_of(root)?)]);
    }
    let name_of = |entry: &DirEntry| entry.file_name().to_string_lossy().to_lowercase();
    let is_own = |entry: &DirEntry| {
        let name = name_of(entry);
        entry.depth() == 0 || !name.starts_with('.') && !OTHERS_FOLDERS.contains(&name.as_str())
    };
    let mut sources = Vec::new();
    let mut bytes = 0;
    for entry in WalkDir::new(root).into_iter().filter_entry(is_own) {
        let entry = entry.map_err(|error| problem(root, error))?;
        let is_code = name_of(&entry).rsplit_once('.').is_some_and(|(_, end)| EXTENSIONS.contains(&end));
        if !entry.file_type().is_file() || !is_code {
            continue;
        }
        let path = entry.path();
        match lossy_text_of(path) {
            Ok(text) => {
                bytes += text.len();
                sources.push((path.strip_prefix(root).unwrap_or(path).display().to_string(), text));
            }
            Err(failure) => warnings.push(format!("--assume left out {}", failure.message)),
        }
        if bytes > MAX_BYTES {
            let why = format!("it holds over {} MiB of code. Name the server's own folder.", MAX_BYTES >> 20);
            return Err(problem(root, why));
        }
    }
    sources.sort();
    if sources.is_empty() { Err(problem(root, "it holds no source code")) } else { Ok(sources) }
}
