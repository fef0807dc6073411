//! The walk-through in `docs/guide.md` works as it is written, and the map of the code is current.

use std::fs;

use crate::support::Scene;
use crate::support::fixtures::{installed, repository};

#[test]
fn the_guide_s_server_is_found_flawed_and_its_fix_passes_the_suite() {
    let guide = fs::read_to_string(repository().join("docs/guide.md")).unwrap();
    let blocks = |language: &str| -> Vec<String> {
        let blocks = guide.split("```").skip(1).step_by(2);
        blocks.filter_map(|block| block.strip_prefix(language)).map(str::to_owned).collect()
    };
    let [flawed, fix] = blocks("python\n").try_into().unwrap();
    let scene = Scene::new();
    scene.write("notes/shopping.txt", "Buy milk.\n");
    scene.write("server.py", &flawed);
    let server = [installed("mcp1/bin/python"), "server.py".to_owned()];
    let fuzz = "fuzz --calls 300 --jobs 1 --workspace notes";

    let report = scene.run(fuzz, &server).exits(1).stdout;
    let shown = &blocks("text\n")[0];
    for line in [shown.lines().next().unwrap(), shown.lines().last().unwrap()] {
        assert!(report.contains(line), "{line} is not in {report}");
    }
    scene.shell("mkdir -p tests/findings && cp .toolcanary/findings/*.json tests/findings/");
    scene.run("replay tests/findings", &server).exits(1);

    let old = &flawed[flawed.find("def locate").unwrap()..flawed.find("@server.tool").unwrap()];
    scene.write("server.py", flawed.replace(old, &fix));
    scene.run("replay tests/findings", &server).exits(0);
    scene.run(fuzz, &server).exits(0);
}

#[test]
fn the_architecture_page_names_files_that_exist() {
    let page = fs::read_to_string(repository().join("docs/architecture.md")).unwrap();
    let steps = page.lines().filter(|line| line.starts_with("| ") && line.ends_with(".rs` |"));
    let files: Vec<&str> = steps.flat_map(|line| line.split('`')).filter(|it| it.ends_with(".rs")).collect();
    assert!(files.len() > 20);
    for (name, file) in files.iter().filter_map(|path| path.split_once('/')) {
        assert!(repository().join("crates").join(name).join("src").join(file).is_file(), "{name}/{file}");
    }
}
