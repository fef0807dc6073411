//! Baselines, suppressions and anchors, through the command line.

use serde_json::{Value, json};

use crate::scan::{POISON, tool};
use crate::support::{Scene, fuzz_arguments, words};

fn write_list(scene: &Scene, poisoned: &[&str]) {
    let tools = ["add", "subtract"]
        .map(|name| tool(name, if poisoned.contains(&name) { POISON } else { "Do sums." }));
    scene.write("tools.json", json!(tools).to_string());
}

#[test]
fn a_baseline_accepts_the_old_and_not_the_new() {
    let scene = Scene::new();
    write_list(&scene, &["add"]);
    scene.scan("tools.json --baseline known.json", &[]).exits(2).complains("--update-baseline");
    scene.scan("tools.json --baseline known.json --update-baseline", &[]).exits(0);
    let report = scene.scan("tools.json --baseline known.json", &[]).exits(0).report();
    assert_eq!(report.findings[0].status, "baselined");
    write_list(&scene, &["subtract"]);
    assert!(scene.scan("tools.json --baseline known.json", &[]).exits(1).report().fixed[0].contains("add"));
}

#[test]
fn an_incomplete_run_marks_nothing_fixed() {
    let scene = Scene::new();
    write_list(&scene, &["add"]);
    scene.scan("tools.json --baseline known.json --update-baseline", &[]).exits(0);
    let before = std::fs::read(scene.path("known.json")).unwrap();
    scene.write("tools.json", json!([tool("subtract", ""), {"description": POISON}]).to_string());
    assert_eq!(scene.scan("tools.json --baseline known.json", &[]).exits(2).report().fixed, [""; 0]);
    scene.scan("tools.json --baseline known.json --update-baseline", &[]).exits(2);
    assert_eq!(std::fs::read(scene.path("known.json")).unwrap(), before);
}

#[test]
fn a_suppression_needs_a_reason_and_may_expire_or_go_stale() {
    let scene = Scene::new();
    write_list(&scene, &["add"]);
    let findings = scene.scan("tools.json", &[]).exits(1).report().findings;
    let suppress = |rest: &str| {
        let rules =
            findings.iter().map(|it| format!("[[suppress]]\nid = {:?}\nserver = \"tools\"\n{rest}\n", it.id));
        scene.write("toolcanary.toml", rules.collect::<String>());
        scene.scan("tools.json", &[])
    };
    suppress("").exits(2).complains("reason");
    assert_eq!(
        suppress("reason = 'ours'\nexpires = 2999-01-01").exits(0).report().findings[0].status,
        "suppressed"
    );
    suppress("reason = 'ours'\nexpires = '2001-01-01'").exits(1).report().assert_warns("expired");
    write_list(&scene, &[]);
    suppress("reason = 'ours'").exits(0).report().assert_warns("stale");
}

#[test]
fn a_found_config_cannot_have_files_written_elsewhere() {
    let (scene, other) = (Scene::new(), Scene::new());
    write_list(&scene, &[]);
    scene.write("toolcanary.toml", format!("[scan]\nlock = {:?}\n", other.path("new.lock")));
    scene.scan("tools.json --pin", &[]).exits(0).report().assert_warns("ignored: lock");
    assert!(!other.path("new.lock").exists());
}

#[test]
fn a_fuzzed_finding_is_anchored_in_the_project_and_can_be_accepted() {
    let scene = Scene::new();
    std::fs::create_dir(scene.path("server")).unwrap();
    scene.copy_fixture("plain", "server");
    let server = words("node server/notes.mjs flawed");
    let run = scene
        .run(
            &fuzz_arguments("--calls 300 --format sarif-all --baseline known.json --update-baseline"),
            &server,
        )
        .exits(0);
    let sarif: Value = serde_json::from_str(&run.stdout).unwrap();
    let place = &sarif["runs"][0]["results"][0]["locations"][0]["physicalLocation"];
    assert_eq!(place["artifactLocation"]["uri"], "server/notes.mjs");
    assert!(place["region"]["startLine"].as_u64().unwrap() > 1);
    assert!(std::fs::read_to_string(scene.path("known.json")).unwrap().contains("path-escape"));
}
