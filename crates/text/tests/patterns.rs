//! Every regular expression in the workspace is valid.
//!
//! `pattern!` compiles its expression on first use, which for a rare case may be on a user's machine.
#![cfg(test)]

use std::fs;
use std::path::{Path, PathBuf};

use regex::Regex;

fn sources(folder: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    paths.flat_map(|path| if path.is_dir() { sources(&path) } else { vec![path] }).collect()
}

#[test]
fn every_pattern_in_the_workspace_is_valid() {
    const LITERAL: &str = r##"r#"((?s:.*?))"#|r?"([^"]*)""##;
    let literal = Regex::new(LITERAL).unwrap();
    let call = Regex::new(&format!(r"pattern!\(\s*(?:concat!\(\s*)?(?:(?:{LITERAL}),?\s*)+")).unwrap();
    let mut count = 0;
    for file in sources(Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap()) {
        if file.extension().is_none_or(|it| it != "rs") || file.ends_with(file!()) {
            continue;
        }
        for found in call.find_iter(&fs::read_to_string(&file).unwrap()) {
            let parts = literal.captures_iter(found.as_str()).map(|part| part.extract::<1>().1[0]);
            let source: String = parts.collect();
            Regex::new(&source).unwrap_or_else(|error| panic!("{}: {error}", file.display()));
            // A backspace in the place of `\b` compiles, looks the same in a terminal, and never matches.
            assert!(
                !source.contains(|it: char| it.is_control() && it != '\n'),
                "{}: {source:?}",
                file.display()
            );
            count += 1;
        }
    }
    assert!(count > 100);
}
