//! The commands that start the fixtures, which `scripts/setup` installs under `target/test-env/`.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Once;

use super::{snapshot, words};

pub fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2).unwrap()
}

pub fn test_env() -> PathBuf {
    repository().join("target/test-env")
}

/// The path of something that `scripts/setup` made.
pub fn installed(relative: &str) -> String {
    let path = test_env().join(relative);
    assert!(path.exists(), "{} is missing: run scripts/test", path.display());
    path.to_str().unwrap().to_owned()
}

/// The path of the installed copy of a fixture.
pub fn staged(relative: &str) -> String {
    static IS_CURRENT: Once = Once::new();
    let path = installed(&format!("fixtures/{relative}"));
    IS_CURRENT.call_once_force(|_| assert_copy_is_current());
    path
}

fn assert_copy_is_current() {
    for (source, content) in snapshot(&repository().join("fixtures")) {
        let relative = source.strip_prefix(repository()).unwrap();
        let is_built =
            relative.iter().any(|part| part == "node_modules" || part == "target" || part == "__pycache__");
        if source.is_file() && !is_built {
            let is_same = fs::read(test_env().join(relative)).is_ok_and(|copy| copy == content);
            assert!(is_same, "{} has changed: run scripts/test", relative.display());
        }
    }
}

pub fn node(script: &str) -> Vec<String> {
    vec!["node".to_owned(), staged(script)]
}

/// `environment` is `mcp1` or `mcp2`, after the SDK in it.
pub fn python(environment: &str, script: &str) -> Vec<String> {
    vec![installed(&format!("{environment}/bin/python")), staged(script)]
}

pub fn quirk(mode: &str) -> Vec<String> {
    [node("plain/quirks.mjs"), words(mode)].concat()
}

pub fn elusive(mode: &str) -> Vec<String> {
    [node("plain/elusive.mjs"), words(mode)].concat()
}

/// `release` is `flawed`, `fixed` or `broken`.
pub fn notes(release: &str) -> Vec<String> {
    [node("plain/notes.mjs"), words(release)].concat()
}

/// The command with one more word, such as `flawed` or `safe`.
pub fn in_mode(command: Vec<String>, mode: &str) -> Vec<String> {
    [command, words(mode)].concat()
}
