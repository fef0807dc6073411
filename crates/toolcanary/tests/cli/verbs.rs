//! `demo`, `doctor` and `checks`.

use std::time::Duration;

use crate::support::{Run, Scene};

const CORE_CHECKS: [(&str, &str); 8] = [
    ("path-escape", "CWE-22"),
    ("symlink-escape", "CWE-59"),
    ("shell-injection", "CWE-78"),
    ("argument-injection", "CWE-88"),
    ("ssrf", "CWE-918"),
    ("sql-injection", "CWE-89"),
    ("crash", "CWE-248"),
    ("hang", "CWE-400"),
];

#[test]
fn the_demo_finds_flaws_within_15_seconds() {
    let run = Scene::new().run("demo", &[]).exits(1).says("witnessed").says("toolcanary replay ");
    assert!(CORE_CHECKS.iter().any(|(check, _)| run.stdout.contains(check)));
    assert!(run.elapsed < Duration::from_secs(15), "it took {:?}", run.elapsed);
}

#[test]
fn doctor_passes_where_the_sandbox_works() {
    Scene::new().run("doctor", &[]).exits(0).says("bubblewrap");
}

#[test]
fn doctor_says_how_to_get_a_missing_sandbox() {
    let scene = Scene::new();
    let run = Run::of(scene.toolcanary("doctor", &[]).env("PATH", scene.path("empty")));
    let run = run.exits_with_one_of(&[1, 2, 3]).says("bubblewrap");
    assert!((run.stdout + &run.stderr).to_lowercase().contains("install"));
}

#[test]
fn checks_lists_and_explains_each_core_check() {
    let scene = Scene::new();
    let list = scene.run("checks", &[]).exits(0).stdout;
    for (check, weakness) in CORE_CHECKS {
        assert!(list.contains(check), "{check} is not listed");
        scene.run(&format!("checks {check}"), &[]).exits(0).says(check).says(weakness);
    }
    scene.run("checks no-such-check", &[]).exits(2).complains("no-such-check");
}
