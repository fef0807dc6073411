//! Finds arguments that reach for the user's credentials, or for the guard's own controls.

use std::path::{Path, PathBuf};

use serde_json::Value;
use toolcanary_text::pattern;
use toolcanary_text::secrets::paths::holds_credentials;

use crate::callee::Callee;
use crate::values::{leaves, path, url};

const LONGEST_PATH: usize = 1024;
const MOST_WORDS: usize = 256;

/// Each path that the call may name, in its own argument or among the words of a command.
pub(super) fn paths_in(callee: &Callee, arguments: &Value, folder: &Path) -> Vec<PathBuf> {
    let mut paths = Vec::new();
    for leaf in leaves(arguments) {
        if callee.contract().is_command(leaf.name) {
            let words = leaf.text.split(|it: char| it.is_whitespace() || "=;|&<>()'\"`,".contains(it));
            paths.extend(
                words
                    .filter(|word| word.contains(['/', '.']))
                    .take(MOST_WORDS)
                    .flat_map(|word| path::places(word, folder)),
            );
        } else if callee.contract().is_path(leaf.name)
            || leaf.text.len() < LONGEST_PATH
                && ["/", "~", "../", "file:"].iter().any(|it| leaf.text.starts_with(it))
                && !leaf.text.contains(char::is_whitespace)
        {
            paths.extend(path::places(&leaf.text, folder));
        }
    }
    paths
}

pub(super) fn credential_in(paths: &[PathBuf], arguments: &Value) -> Option<String> {
    let is_credential = |path: &&PathBuf| holds_credentials(&path::folded(path).to_string_lossy());
    let file = paths.iter().find(is_credential).map(|path| format!("{} holds credentials", path.display()));
    let urls = leaves(arguments)
        .into_iter()
        .filter(|leaf| leaf.text.starts_with("http") && !leaf.text.contains(' '));
    file.or_else(|| {
        urls.flat_map(|leaf| url::hosts(&leaf.text))
            .find(|host| url::is_link_local(host))
            .map(|host| format!("{host} is where clouds hand out credentials"))
    })
}

/// `own` are the guard's state and policy files.
pub(super) fn tampers(callee: &Callee, arguments: &Value, paths: &[PathBuf], own: &[PathBuf]) -> bool {
    let is_ours = |text: &str| {
        text.contains("toolcanary") && pattern!(r"guard[^a-z]+(approve|uninstall)").is_match(text)
    };
    paths
        .iter()
        .map(|path| path::folded(path))
        .any(|path| own.iter().any(|it| path.starts_with(path::folded(it))))
        || leaves(arguments).iter().any(|leaf| callee.contract().is_command(leaf.name) && is_ours(&leaf.text))
}
