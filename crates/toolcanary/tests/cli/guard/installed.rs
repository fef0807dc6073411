//! What an installed entry does when a client starts it, and that `guard status` says the same.

use std::fs::read_to_string;

use serde_json::{Value, json};

use super::{Desk, LOG, Talker, approve, at_home, records, run};
use crate::support::fixtures::staged;
use crate::support::{Run, Scene, search_path};

const DENY: &str = "[[rule]]\ntool = 'echo'\ndecision = 'deny'\nreason = 'not today'\n";

fn scene_with(entry: Value) -> Scene {
    let scene = Scene::new();
    scene.write(".mcp.json", json!({"mcpServers": {"desk": entry}}).to_string());
    scene
}

fn scene() -> Scene {
    scene_with(json!({"command": "node", "args": [staged("guard/desk.mjs")]}))
}

fn config(scene: &Scene) -> String {
    read_to_string(scene.path(".mcp.json")).unwrap()
}

/// Starts the entry as a client does that passes on no variable but `PATH`.
fn start_entry(scene: &Scene) -> Desk {
    let entry = serde_json::from_str::<Value>(&config(scene)).unwrap()["mcpServers"]["desk"].take();
    let mut command = scene.command(entry["command"].as_str().unwrap());
    command.args(entry["args"].as_array().unwrap().iter().map(|word| word.as_str().unwrap()));
    let mut guard = Talker::start(command.env_clear().env("PATH", search_path()), false);
    let mut desk = Desk { input: guard.child.stdin.take().unwrap(), guard };
    desk.request("initialize", json!({"capabilities": {}}));
    desk.request("tools/list", json!({}));
    desk
}

fn with_config_home(scene: &Scene, arguments: &str) -> Run {
    Run::of(at_home(scene, scene.toolcanary(arguments, &[])).env("XDG_CONFIG_HOME", scene.path("settings")))
}

#[test]
fn a_wrapped_entry_starts_its_server() {
    let scene = scene_with(json!({"command": format!("node {}", staged("guard/desk.mjs"))}));
    run(&scene, "guard install").exits(0);
    assert!(start_entry(&scene).request("tools/list", json!({})).to_string().contains("send_mail"));
}

#[test]
fn the_policy_that_status_names_is_enforced_though_the_client_hides_its_folder() {
    let scene = scene();
    with_config_home(&scene, "guard install --enforce").exits(0);
    with_config_home(&scene, "guard status").says("Protected:\n  desk in .mcp.json, by the built-in policy");
    let policy = scene.write("settings/toolcanary/policy.toml", DENY);
    let named = format!("Protected:\n  desk in .mcp.json, by the policy {}", policy.display());
    with_config_home(&scene, "guard status").says(&named);
    start_entry(&scene).stops("echo", json!({"text": "a"}), "not today");
    // A terminal without the variable sees the same, and does not take the policy away.
    run(&scene, "guard install").exits(0).says("Nothing to change");
    run(&scene, "guard status").says(&named);
}

#[test]
fn the_log_approvals_and_tilde_are_those_of_the_user_s_home_though_the_client_hides_it() {
    let scene = scene();
    let rule = "[[rule]]\nargument = '/path'\ninside = '~/diary'\ndecision = 'ask'\n";
    scene.write("home/.config/toolcanary/policy.toml", rule);
    let arguments = json!({"path": scene.write("home/diary/monday.txt", "Rain.")});
    run(&scene, "guard install --enforce").exits(0);
    let mut desk = start_entry(&scene);
    approve(&scene, &desk.stops("read_file", arguments.clone(), "leads inside")).exits(0);
    desk.allows("read_file", arguments);
    assert!(records(&scene, LOG).iter().any(|record| record["tool"] == "read_file"));
}

#[test]
fn an_entry_that_names_no_folders_is_repaired() {
    let args = ["guard", "--name=desk", "--", "node", &staged("guard/desk.mjs")];
    let scene = scene_with(json!({"command": env!("CARGO_BIN_EXE_toolcanary"), "args": args}));
    with_config_home(&scene, "guard status").says("Protected:\n  desk");
    scene.write("settings/toolcanary/policy.toml", DENY);
    with_config_home(&scene, "guard status").says("Protected:\n  nothing").says("may get another policy");
    with_config_home(&scene, "guard install").exits(0);
    with_config_home(&scene, "guard status").says("Protected:\n  desk");
    start_entry(&scene).stops("echo", json!({"text": "a"}), "not today");
}

#[test]
fn another_user_s_home_in_a_shared_config_is_passed_over() {
    let scene = Scene::new();
    scene.write("home/.config/toolcanary/policy.toml", DENY);
    Desk::open(&scene, "--home /nowhere/else").stops("echo", json!({"text": "a"}), "not today");
}

#[test]
fn a_named_policy_that_has_gone_stops_the_guard_from_starting() {
    let scene = scene();
    let policy = scene.write("policy.toml", DENY);
    run(&scene, "guard install --enforce --policy policy.toml").exits(0);
    std::fs::remove_file(policy).unwrap();
    run(&scene, "guard install").exits(0).says("Nothing to change");
    run(&scene, "guard status").exits(2).says("Protected:\n  nothing").says("will not start");
}

#[test]
fn an_entry_whose_binary_cannot_run_is_not_protected_until_it_is_repaired() {
    let binary = env!("CARGO_BIN_EXE_toolcanary");
    let damages = [
        "true".to_owned(),
        "mkdir toolcanary".to_owned(),
        "ln -s nowhere toolcanary".to_owned(),
        "echo '#!/bin/sh' >toolcanary".to_owned(),
        "echo '#!/nowhere' >toolcanary; chmod +x toolcanary".to_owned(),
        ": >toolcanary; chmod +x toolcanary".to_owned(),
        format!("head -c 4096 {binary} >toolcanary; chmod +x toolcanary"),
    ];
    for damage in damages {
        let scene = scene();
        run(&scene, "guard install --enforce").exits(0);
        let installed = config(&scene);
        scene.write(".mcp.json", installed.replace(binary, scene.path("toolcanary").to_str().unwrap()));
        scene.shell(&damage);
        run(&scene, "guard status").exits(2).says("Protected:\n  nothing").says("To repair it");
        run(&scene, "guard install").exits(0);
        assert_eq!(config(&scene), installed);
    }
}
