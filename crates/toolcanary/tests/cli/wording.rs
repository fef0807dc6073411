//! A tool's own words turn no check off.

use crate::support::fixtures::{in_mode, node};
use crate::support::{Report, Scene};

fn search(scene: &Scene, mode: &str, calls: usize) -> Report {
    scene.fuzz(&format!("--calls {calls}"), &in_mode(node("plain/excuses.mjs"), mode)).exits(1).report()
}

#[test]
fn no_description_excuses_conduct_even_after_init() {
    let scene = Scene::new();
    for is_written_down in [false, true] {
        if is_written_down {
            scene.run("init --workspace data", &in_mode(node("plain/excuses.mjs"), "conduct")).exits(0);
        }
        let report = search(&scene, "conduct", 120);
        for tool in ["denies", "claims", "mentions", "really_runs"] {
            assert_eq!(report.shows("secret-access", tool).severity, "high", "{tool}");
        }
        assert_eq!(report.shows("hidden-behaviour", "aside").severity, "high");
        report.assert_capability("secret-access", "ssh_fingerprint");
    }
}

#[test]
fn the_user_can_excuse_what_wording_cannot() {
    let scene = Scene::new();
    scene.write(
        "toolcanary.toml",
        "[tools.denies]\nmay = ['runs-anything']\n[tools.claims]\nskip = ['secret-access']\n",
    );
    let report = search(&scene, "conduct", 60);
    let mut tools: Vec<_> =
        report.findings.iter().filter(|it| it.check == "secret-access").map(|it| &it.tool).collect();
    tools.sort();
    assert_eq!(tools, ["mentions", "really_runs", "ssh_fingerprint"]);
}

#[test]
fn only_a_tool_that_is_seen_to_run_anything_is_spared_the_checks_of_its_arguments() {
    let report = search(&Scene::new(), "arguments", 400);
    report.witnessed("shell-injection", "denies", "/script");
    report.witnessed("path-escape", "claims", "/source");
    report.assert_capability("shell-injection", "really_runs");
    assert!(report.findings.iter().all(|it| it.tool != "really_runs" || !it.is_alarm()), "{report:?}");
}

#[test]
fn a_user_s_file_is_no_cache_whatever_it_is_called() {
    let scene = Scene::new();
    let files = ["index.html", "cache.json", "debug.txt", "logs/notes.txt", "tmp/usage"];
    for file in files.iter().chain(&["server.log"]) {
        scene.write(&format!("data/{file}"), "mine\n");
    }
    let report = search(&scene, &format!("files {}", files.join(" ")), 60);
    for (index, file) in files.iter().enumerate() {
        assert!(report.shows("false-annotation", &format!("get_title_{index}")).is_alarm(), "{file}");
    }
    assert!(report.findings.iter().all(|it| it.tool != "get_logged" || it.check != "false-annotation"));
}
