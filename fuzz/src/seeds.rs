//! A test that each crate's `fuzz_targets` module includes. A seed that is refused would leave its parser unfuzzed.

use std::fs;
use std::path::{Path, PathBuf};

fn entries(folder: &Path) -> Vec<PathBuf> {
    let all: Vec<_> = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect();
    assert!(!all.is_empty(), "{} is empty", folder.display());
    all
}

#[test]
fn every_seed_is_accepted() {
    let owner = env!("CARGO_PKG_NAME").trim_start_matches("toolcanary-");
    let scratch = std::env::temp_dir().join(format!("toolcanary-seeds-{}", std::process::id()));
    let mut refused = Vec::new();
    for folder in entries(&Path::new(env!("CARGO_MANIFEST_DIR")).join("../../fuzz/seeds").join(owner)) {
        let parser = folder.file_name().unwrap().to_str().unwrap();
        fs::create_dir(&scratch).unwrap();
        let is_refused = |seed: &PathBuf| super::read(parser, &fs::read(seed).unwrap(), &scratch).is_none();
        refused.extend(entries(&folder).into_iter().filter(is_refused));
        fs::remove_dir_all(&scratch).unwrap();
    }
    assert!(refused.is_empty(), "{refused:?}");
}
