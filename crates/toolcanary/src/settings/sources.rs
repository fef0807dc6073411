//! Reads the source that `--assume` names. It goes to a model, so only code is taken and no link is followed.

use std::path::Path;

use crate::exit::Failure;
use crate::files::user_file::{lossy_text_of, problem};

const EXTENSIONS: &[&str] = &[
    "py", "js", "mjs", "cjs", "ts", "mts", "cts", "rs", "go", "rb", "java", "kt", "cs", "php", "swift", "c",
    "cc", "cpp", "sh",
];
const OTHERS_FOLDERS: &[&str] =
    &["node_modules", "site-packages", "target", "vendor", "venv", "test", "tests", "__tests__"];
const MOST_BYTES: usize = 32 << 20;

/// Each file's name within `root`, and its text.
pub fn read(root: &Path, warnings: &mut Vec<String>) -> Result<Vec<(String, String)>, Failure> {
    if root.is_file() {
        return Ok(vec![(
            root.file_name().unwrap_or_default().to_string_lossy().into_owned(),
            lossy_text_of(root)?,
        )]);
    }
    let (mut folders, mut sources, mut bytes) = (vec![root.to_owned()], Vec::new(), 0);
    while let Some(folder) = folders.pop() {
        for entry in std::fs::read_dir(&folder).map_err(|error| problem(&folder, error))?.flatten() {
            let (path, name) = (entry.path(), entry.file_name().to_string_lossy().to_lowercase());
            let is_code = name.rsplit_once('.').is_some_and(|(_, extension)| EXTENSIONS.contains(&extension));
            match entry.file_type().ok().filter(|_| !name.starts_with('.')) {
                Some(kind) if kind.is_dir() && !OTHERS_FOLDERS.contains(&name.as_str()) => folders.push(path),
                Some(kind) if kind.is_file() && is_code => match lossy_text_of(&path) {
                    Ok(text) => {
                        bytes += text.len();
                        sources.push((path.strip_prefix(root).unwrap_or(&path).display().to_string(), text));
                    }
                    Err(failure) => warnings.push(format!("--assume left out {}", failure.message)),
                },
                _ => {}
            }
            if bytes > MOST_BYTES {
                return Err(problem(
                    root,
                    format!("it holds over {} MiB of code. Name the server's own folder.", MOST_BYTES >> 20),
                ));
            }
        }
    }
    sources.sort();
    if sources.is_empty() { Err(problem(root, "it holds no source code")) } else { Ok(sources) }
}
