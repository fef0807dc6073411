//! Finds where a launched server's tools are defined, since code scanning wants a file and a line for each finding.

use std::path::{Path, PathBuf};

use toolcanary_report::{Report, Source};
use toolcanary_text::shorten;

use crate::files::state_dir::read_small_file;

const MOST_ENTRIES: usize = 5000;
const SOURCES: &[&str] =
    &["py", "ts", "mts", "js", "mjs", "cjs", "rs", "go", "java", "kt", "cs", "rb", "php"];
const NOT_OWN: &[&str] =
    &["node_modules", "target", "dist", "build", "venv", "site-packages", "test", "tests", "__tests__"];

/// Only files under `project` are read.
pub fn locate(report: &mut Report, command: &[String], project: &Path) {
    let named = command.iter().rev().filter_map(|word| project.join(word).canonicalize().ok());
    let entry =
        named.filter(|path| path.is_file() && path.starts_with(project)).max_by_key(|path| is_source(path));
    let shown = |path: &Path| path.strip_prefix(project).unwrap_or(path).display().to_string();
    report.target.entry = report.target.entry.take().or(entry.as_deref().map(shown));
    let files = entry.iter().cloned().chain(std::iter::once(project).flat_map(sources_under));
    for file in files {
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

fn definition<'a>(text: &'a str, tool: &str) -> Option<(usize, &'a str)> {
    let forms = ["def {}(", "fn {}(", "\"{}\"", "'{}'", "`{}`"].map(|form| form.replace("{}", tool));
    let line_of = |form: &String| text.lines().enumerate().find(|(_, line)| line.contains(form.as_str()));
    (!tool.is_empty() && text.contains(tool)).then(|| forms.iter().find_map(line_of))?
}

fn is_source(path: &Path) -> bool {
    path.extension().is_some_and(|extension| SOURCES.iter().any(|it| extension == *it))
}

/// The shallowest come first. No link is followed.
fn sources_under(project: &Path) -> Vec<PathBuf> {
    let (mut entries, mut next) = (vec![(project.to_owned(), true)], 0);
    while next < entries.len() && entries.len() < MOST_ENTRIES {
        let listed = entries[next].1.then(|| std::fs::read_dir(&entries[next].0).ok()).flatten();
        let is_own = |name: &str| !name.starts_with('.') && !NOT_OWN.contains(&name);
        let own =
            listed.into_iter().flatten().flatten().filter(|it| it.file_name().to_str().is_some_and(is_own));
        let mut inner: Vec<_> = own
            .filter_map(|it| {
                it.file_type().ok().filter(|kind| !kind.is_symlink()).map(|kind| (it.path(), kind.is_dir()))
            })
            .collect();
        inner.sort();
        entries.extend(inner);
        next += 1;
    }
    entries
        .into_iter()
        .filter(|(path, is_folder)| !is_folder && is_source(path))
        .map(|(path, _)| path)
        .collect()
}
