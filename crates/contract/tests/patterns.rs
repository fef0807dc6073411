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
    let call = Regex::new(r##"pattern!\(\s*(?:r#"((?s:.*?))"#|r?"([^"]*)")"##).unwrap();
    let files = sources(Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap());
    let mut count = 0;
    for file in
        files.iter().filter(|file| file.extension().is_some_and(|it| it == "rs") && !file.ends_with(file!()))
    {
        for found in call.captures_iter(&fs::read_to_string(file).unwrap()) {
            count += 1;
            Regex::new(found.extract::<1>().1[0])
                .unwrap_or_else(|error| panic!("{}: {error}", file.display()));
        }
    }
    assert!(count > 100);
}
