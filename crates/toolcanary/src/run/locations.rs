//! Finds where a launched server's tools are defined, since code scanning wants a line for each finding.

use std::collections::VecDeque;
use std::path::{Path, PathBuf};

use toolcanary_report::{Report, Source};
use toolcanary_text::shorten;
use walkdir::WalkDir;

use crate::files::state_dir::read_small_file;

/// Bounds the search in a folder that is far larger than one server, such as a home.
const MAX_ENTRIES: usize = 5000;
const SOURCES: &[&str] =
    &["py", "ts", "mts", "js", "mjs", "cjs", "rs", "go", "java", "kt", "cs", "rb", "php"];
const NOT_OWN: &[&str] =
    &["node_modules", "target", "dist", "build", "venv", "site-packages", "test", "tests", "__tests__"];

/// Gives each finding the line that defines its tool. Only files under `project` are read.
pub fn locate(report: &mut Report, command: &[String], project: &Path) {
    let named = command.iter().rev().filter_map(|word| project.join(word).canonicalize().ok());
    let entry =
        named.filter(|path| path.is_file() && path.starts_with(project)).max_by_key(|path| is_source(path));
    let shown = |path: &Path| path.strip_prefix(project).unwrap_or(path).display().to_string();
    report.target.entry = report.target.entry.take().or(entry.as_deref().map(shown));
    // The project is listed only if the entry file leaves some finding without a place.
    for file in entry.into_iter().chain(std::iter::once(project).flat_map(sources_under)) {
        if report.findings.iter().all(|finding| finding.location.is_some()) {
            return;
        }
        let Ok(bytes) = read_small_file(&file) else { continue };
        let text = String::from_utf8_lossy(&bytes);
        for finding in report.findings.iter_mut().filter(|finding| finding.location.is_none()) {
            finding.location = definition(&text, &finding.tool).map(|(index, line)| Source {
                file: shown(&file),
                line: index + 1,
                text: shorten(line.trim(), 200),
            });
        }
    }
}

/// The line that looks most like the tool's definition, with its index.
fn definition<'a>(text: &'a str, tool: &str) -> Option<(usize, &'a str)> {
    if tool.is_empty() || !text.contains(tool) {
        return None;
    }
    let forms = ["def {}(", "fn {}(", "\"{}\"", "'{}'", "`{}`"].map(|form| form.replace("{}", tool));
    forms.iter().find_map(|form| text.lines().enumerate().find(|(_, line)| line.contains(form)))
}

fn is_source(path: &Path) -> bool {
    path.extension().is_some_and(|extension| SOURCES.iter().any(|it| extension == *it))
}

/// The project's source files. The walk is breadth first, so that the limit cuts off the deepest.
fn sources_under(project: &Path) -> Vec<PathBuf> {
    let mut folders = VecDeque::from([project.to_owned()]);
    let mut sources = Vec::new();
    let mut seen = 1;
    while seen < MAX_ENTRIES
        && let Some(folder) = folders.pop_front()
    {
        for entry in WalkDir::new(folder).min_depth(1).max_depth(1).sort_by_file_name().into_iter().flatten()
        {
            let is_own = |name: &str| !name.starts_with('.') && !NOT_OWN.contains(&name);
            if entry.path_is_symlink() || !entry.file_name().to_str().is_some_and(is_own) {
                continue;
            }
            seen += 1;
            if entry.file_type().is_dir() {
                folders.push_back(entry.into_path());
            } else if is_source(entry.path()) {
                sources.push(entry.into_path());
            }
        }
    }
    sources
}
