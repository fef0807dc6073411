//! Where the servers come from, and what is said of each.

use serde_json::json;

use super::{ALL, DEMO, assert_rows, flawed, json, sound, with_manifest};
use crate::support::fixtures::installed;
use crate::support::{Run, Scene, snapshot};

const KEY: &str = "k3y-0f-th3-us3r-77";

#[test]
fn twins_have_their_own_findings_which_replay_with_the_manifests_variables() {
    let keyed = flawed("keyed").replace(DEMO, &format!("test ${{#PIN}} = {} && {DEMO}", KEY.len()));
    let scene = with_manifest(&[flawed("plain"), format!("{keyed}env = {{ PIN = '{KEY}' }}\n")]);
    let run = scene.run(ALL, &[]).exits(1);
    assert_rows(&run, &[("plain", "tested"), ("keyed", "tested")]);
    let escape_in = |run: &Run, server: &str| {
        let findings = run.report().findings.into_iter();
        findings
            .filter(|it| it.server == server && it.check == "path-escape")
            .map(|it| it.id)
            .next_back()
            .unwrap()
    };
    let id = escape_in(&run, "keyed");
    assert_ne!(id, escape_in(&run, "plain"));
    scene.run(&format!("replay {id}"), &[]).exits(1);
    assert_eq!(json(&run)["servers"][0]["version"], env!("CARGO_PKG_VERSION"));
    let saved = snapshot(&scene.path(".toolcanary"));
    assert!(!run.stdout.contains(KEY) && saved.values().all(|it| !String::from_utf8_lossy(it).contains(KEY)));

    let alone = scene.run(&format!("{ALL} --server keyed --fresh"), &[]).exits(1);
    assert_eq!(escape_in(&alone, "keyed"), id);
}

#[test]
fn found_configs_are_fuzzed_as_far_as_they_can_be_trusted() {
    let (scene, elsewhere) = (Scene::new(), Scene::new());
    let demo = json!({"command": "sh", "args": ["-c", DEMO], "env": {"API_KEY": KEY}});
    let servers = json!({
        "notes": demo,
        "greedy": {"command": "cat", "args": [elsewhere.path("data")]},
        "remote": {"url": format!("http://notes.test/mcp?key={KEY}")},
        "off": {"command": "false", "disabled": true},
    });
    scene.write(".mcp.json", json!({"mcpServers": servers}).to_string());
    scene.write("home/.cursor/mcp.json", json!({"mcpServers": {"notes": {"command": "false"}}}).to_string());
    scene
        .write("toolcanary.toml", "[fuzz]\ncalls = 400\noutput = 'stolen'\n[tools.other]\nconfined = true\n");
    let mut command = scene.toolcanary("fuzz --all --jobs 1 --fail-on critical --format json", &[]);
    command.env("HOME", scene.path("home"));
    for name in ["XDG_CONFIG_HOME", "APPDATA", "CODEX_HOME", "CLAUDE_CONFIG_DIR"] {
        command.env_remove(name);
    }
    let run = Run::of(&mut command).exits_with_one_of(&[1, 3]).says("is not used for many");
    let expected = [
        ("notes (.mcp.json)", "tested"),
        ("greedy", "pass --client-config .mcp.json"),
        ("remote", "no command"),
        ("off", "disabled"),
        ("notes (home/.cursor/mcp.json)", "start"),
    ];
    assert_rows(&run, &expected);
    assert!(!run.stdout.contains(KEY) && !scene.path("stolen").exists());
}

#[test]
fn a_digest_follows_the_code_and_not_its_place() {
    let scene = Scene::new();
    let mut manifest = String::new();
    for (name, helper) in [("one", "true"), ("copy", "true"), ("edited", "false")] {
        scene.write(&format!("{name}/start.sh"), "exit 1");
        scene.write(&format!("{name}/lib/helper.sh"), helper);
        scene.write(&format!("{name}/notes.txt"), name);
        manifest += &format!("[servers.{name}]\ncommand = 'sh start.sh'\nfolder = '{name}'\n");
    }
    let python = installed("editable/bin/python");
    scene.write("servers.toml", format!("{manifest}[servers.python]\ncommand = ['{python}', '-c', '']\n"));
    let report = json(&scene.run(ALL, &[]).exits(3));
    let digest = |row: usize| report["servers"][row]["digest"].as_str().unwrap();
    assert!(digest(0) == digest(1) && digest(0) != digest(2) && digest(3).len() == 64);
    let places = report["servers"][3]["digest_of"].to_string();
    assert!(places.contains("test-env/editable") && places.contains("launch/editable"), "{places}");
}

#[test]
fn a_disabled_server_fails_no_run_unless_it_is_the_only_one() {
    let off = sound("off") + "disabled = true\n";
    with_manifest(&[sound("on"), off.clone()]).run(ALL, &[]).exits(0);
    with_manifest(&[off]).run(ALL, &[]).exits(3).complains("every server is disabled");
}

#[test]
fn bad_input_is_named_before_anything_starts() {
    let manifests = [
        ("version = 2", "version 2"),
        ("", "lists no server"),
        ("[servers.a]\ncomand = 'x'", "command"),
        ("\n[servers.a]\ntime = 1", "line 2"),
        ("[servers.a]\ncommand = \"x 'y\"", "not closed"),
        ("[servers.a]\ncommand = 'x'\n[servers.a]\ncommand = 'y'", "duplicate"),
        ("{\"mcpServers\": {}}", "--client-config"),
    ];
    let scene = Scene::new();
    for (text, complaint) in manifests {
        scene.write("servers.toml", text);
        scene.run(ALL, &[]).exits(2).complains(complaint);
    }
    scene.write("servers.toml", sound("notes"));
    let flags = [
        ("--shard 0/2", "--shard-from-zero"),
        ("--shard 3/2", "2/2"),
        ("--shard-from-zero 2/2", "the last index is 1"),
        ("--server note", "notes"),
        ("--tool a", "--tool"),
        ("--env NO_SUCH_VARIABLE", "NO_SUCH_VARIABLE"),
    ];
    for (flag, complaint) in flags {
        scene.run(&format!("{ALL} {flag}"), &[]).exits(2).complains(complaint);
    }
    scene.run("fuzz --shard 1/2", &[]).exits(2).complains("--all");
    scene.run("fuzz --shard 1/2 -- true", &[]).exits(2).complains("--shard");
    assert!(!scene.path(".toolcanary").exists());
}
