//! The pages in `docs/checks/` are those that the checks' own source gives. `UPDATE_DOCS=1` rewrites them.

use std::collections::BTreeMap;
use std::fs;

use crate::support::fixtures::repository;
use crate::support::{Scene, snapshot};

#[test]
fn the_manual_is_current() {
    let scene = Scene::new();
    let folder = repository().join("docs/checks");
    let mut index =
        "# Checks\n\n`toolcanary checks ID` prints these pages, which are made from the checks' source.\n\n\
                     | Check | What it finds |\n|---|---|\n"
            .to_owned();
    let mut pages = BTreeMap::new();
    for line in scene.run("checks", &[]).exits(0).stdout.lines() {
        let (id, summary) = line.split_once(' ').unwrap();
        index += &format!("| [{id}]({id}.md) | {} |\n", summary.trim());
        pages.insert(
            folder.join(format!("{id}.md")),
            scene.run(&format!("checks {id}"), &[]).exits(0).stdout.into_bytes(),
        );
    }
    pages.insert(folder.join("README.md"), index.into_bytes());
    if std::env::var_os("UPDATE_DOCS").is_some() {
        let _ = fs::remove_dir_all(&folder);
        fs::create_dir(&folder).unwrap();
        for (path, page) in &pages {
            fs::write(path, page).unwrap();
        }
    }
    assert!(snapshot(&folder) == pages, "docs/checks is out of date. Run: UPDATE_DOCS=1 scripts/test manual");
}
