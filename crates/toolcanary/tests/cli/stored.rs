//! The files in `fixtures/stored/`, which a release stored and every later one must open whole.

use std::fs;
use std::io::Write;

use serde_json::{Value, json};

use crate::support::{Run, Scene, Talker, words};

/// Where the files were made. It need not exist.
const OLD_FOLDER: &str = "/tmp/project";
const OLD_PROGRAM: &str = "/tmp/user/bin/toolcanary";
const PATH_ESCAPE: &str = "7ccaf47e2288";
const SYMLINK_ESCAPE: &str = "3173b6a1366b";

fn stored() -> Scene {
    let scene = Scene::new();
    scene.copy_fixture("stored/1", ".");
    scene.shell("for file in clients/*.txt; do mv $file ${file%.txt}; done");
    scene
}

fn with_state() -> Scene {
    let scene = stored();
    scene.shell("mv state .toolcanary");
    scene
}

fn server() -> Vec<String> {
    words("node server.mjs")
}

fn read(scene: &Scene, file: &str) -> String {
    fs::read_to_string(scene.path(file)).unwrap()
}

fn edit(scene: &Scene, file: &str, old: &str, new: &str) {
    let text = read(scene, file);
    assert!(text.contains(old), "{file} lacks {old:?}");
    scene.write(file, text.replace(old, new));
}

fn at_home(scene: &Scene, arguments: &str) -> Run {
    Run::of(scene.toolcanary(arguments, &[]).env("HOME", scene.path("home")).env_remove("XDG_CONFIG_HOME"))
}

/// Audits one call of `read_note` under a policy.
fn audit_read(scene: &Scene, policy: &str, path: &str) -> Run {
    let call = json!({"function": {"name": "read_note", "arguments": {"path": path}}});
    scene.write("recorded.jsonl", json!({"messages": [{"tool_calls": [call]}]}).to_string());
    at_home(scene, &format!("audit recorded.jsonl --policy {policy}"))
}

#[test]
fn settings_give_the_command_the_tools_the_chains_and_a_suppression() {
    let report = stored().run("fuzz --config settings.toml --format json", &[]).report();
    assert_eq!(report.tools.iter().map(|tool| &tool.name).collect::<Vec<_>>(), ["read_note", "open_drawer"]);
    report.assert_reached(&["open_drawer"]);
    assert_eq!(report.shows("path-escape", "read_note").status, "suppressed");
}

#[test]
fn contracts_are_kept_by_init_and_read_by_fuzz() {
    let scene = stored();
    let before = read(&scene, "contracts.toml");
    scene.run("init --config contracts.toml --time 3s", &server()).exits(0).says("and kept 5");
    assert_eq!(read(&scene, "contracts.toml"), before);
    // No workspace is given here: the file names it, and holds the tool to it.
    let fuzz = "fuzz --config contracts.toml --tool read_note --calls 60 --seed 1 --jobs 1 --format json";
    scene.run(fuzz, &server()).exits(1).report().witnessed("path-escape", "read_note", "/path");
    edit(&scene, "server.mjs", r#"argument: "url""#, r#"argument: "page""#);
    scene.run(&fuzz.replace("read_note", "fetch_page"), &server()).exits(2).complains("/url");
}

#[test]
fn a_chain_reaches_its_tool_and_tests_its_reply() {
    let scene = stored();
    let flags = "--tool open_drawer --calls 20 --chains chains.toml";
    scene.fuzz(flags, &server()).report().assert_reached(&["open_drawer"]);
    edit(&scene, "server.mjs", "quince", "damson");
    scene.fuzz(flags, &server()).report().shows("failed-chain", "open_drawer");
}

#[test]
fn findings_replay_in_another_folder() {
    let scene = with_state();
    for (id, check) in [(PATH_ESCAPE, "path-escape"), (SYMLINK_ESCAPE, "symlink-escape")] {
        let report = scene.run(&format!("replay {id} --format json"), &[]).exits(1).report();
        assert_eq!(report.witnessed(check, "read_note", "/path").id, id);
    }
}

#[test]
fn the_corpus_reaches_a_tool_that_a_fresh_search_cannot() {
    let scene = with_state();
    // The server's comparisons would give the word away.
    let fuzz = "fuzz --seed 1 --jobs 1 --workspace data --tool open_drawer --calls 20 --without coverage --format json";
    scene.run(fuzz, &server()).report().assert_reached(&["open_drawer"]);
    assert_eq!(scene.run(&format!("{fuzz} --fresh"), &server()).report().tool("open_drawer").succeeded, 0);
}

#[test]
fn a_run_drafts_the_rules_and_pins_that_it_did() {
    let scene = with_state();
    let draft: toml::Table = at_home(&scene, "guard learn").exits(0).stdout.parse().unwrap();
    let old: toml::Table = read(&scene, "policy.toml").parse().unwrap();
    assert_eq!(draft["tools"], old["tools"]);
    let rules = draft["rule"].as_array().unwrap();
    assert!(old["rule"].as_array().unwrap().iter().all(|rule| rules.contains(rule)));
}

#[test]
fn a_baseline_accepts_its_findings() {
    let flags = "--tool read_note --calls 150 --baseline baseline.json";
    let report = stored().fuzz(flags, &server()).report();
    for check in ["path-escape", "symlink-escape"] {
        assert_eq!(report.shows(check, "read_note").status, "baselined");
    }
}

#[test]
fn a_lock_file_holds_a_server_and_a_skill_to_what_was_pinned() {
    let scene = stored();
    let scan = || scene.scan("--launch --config settings.toml servers.json skills", &[]);
    let report = scan().exits(0).report();
    assert!(report.findings.is_empty() && report.warnings.is_empty());
    edit(&scene, "server.mjs", "Add a note.", "Add two notes.");
    edit(&scene, "skills/tidy/SKILL.md", "List the notes", "Count the notes");
    let findings = scan().exits(1).report().findings;
    let changed = findings.iter().filter(|finding| finding.check == "definition-changed");
    let mut servers: Vec<_> = changed.map(|finding| &finding.server).collect();
    servers.sort();
    assert_eq!(servers, ["notes", "tidy"]);
}

#[test]
fn a_drafted_policy_stops_what_it_was_drafted_against() {
    let scene = stored();
    audit_read(&scene, "policy.toml", &format!("{OLD_FOLDER}/data/hello.txt")).exits(0);
    audit_read(&scene, "policy.toml", "/elsewhere/a.txt").exits(1).says("fuzz found path-escape here");
}

#[test]
fn an_audit_log_is_verified_audited_and_learnt_from() {
    let scene = stored();
    let records = read(&scene, "audit.jsonl").lines().count();
    at_home(&scene, "guard verify audit.jsonl").exits(0).says(&format!("Records: {records}."));
    at_home(&scene, "audit audit.jsonl --policy policy.toml").exits(1).says("../other.txt");
    let draft: toml::Table = at_home(&scene, "guard learn audit.jsonl").exits(0).stdout.parse().unwrap();
    assert_eq!(draft["rule"][0]["tool"], vec!["add_note", "read_note"].into());
    edit(&scene, "audit.jsonl", "pears", "plums");
    at_home(&scene, "guard verify audit.jsonl").exits(1);
}

#[cfg(feature = "model")]
#[test]
fn a_model_s_record_rules_and_seeds_serve_without_the_model() {
    let scene = stored();
    let reaches = |flags: &str| {
        let flags = format!("--tool read_note --tool open_chest --calls 60 --without coverage {flags}");
        scene.fuzz(&flags, &server()).report().tool("open_chest").succeeded > 0
    };
    assert!(!reaches(""));
    assert!(reaches("--model-replay model/record.json"));
    assert!(reaches("--config model/contract.toml --chains model/seeds.toml"));
}

#[test]
fn installed_entries_are_undone_byte_for_byte() {
    let scene = stored();
    for kind in ["json", "toml"] {
        let file = format!("clients/installed.{kind}");
        at_home(&scene, &format!("guard uninstall {file}")).exits(0).says("remote");
        assert_eq!(read(&scene, &file), read(&scene, &format!("clients/before.{kind}")));
    }
}

#[test]
fn installed_entries_still_start_their_guards() {
    let scene = stored();
    let (_remote, url) = Talker::listening(&scene, "http/harmless.mjs", "stateless");
    let servers_in = |file: &str| {
        let text = read(&scene, file)
            .replace(OLD_PROGRAM, env!("CARGO_BIN_EXE_toolcanary"))
            .replace(OLD_FOLDER, scene.path("").to_str().unwrap())
            .replace("http://127.0.0.1:3000", &url)
            .replace("// A comment of the user's.", "");
        let config: Value = serde_json::from_str(&text).unwrap_or_else(|_| toml::from_str(&text).unwrap());
        config.as_object().unwrap().values().next().unwrap().clone()
    };
    for (file, is_enforced) in [("clients/installed.json", false), ("clients/installed.toml", true)] {
        for (name, entry) in servers_in(file).as_object().unwrap() {
            let mut command = scene.command(entry["command"].as_str().unwrap());
            command.args(entry["args"].as_array().unwrap().iter().map(|word| word.as_str().unwrap()));
            let variables = entry["env"].as_object().into_iter().flatten();
            command.envs(variables.map(|(name, value)| (name, value.as_str().unwrap())));
            let mut guard = Talker::start(command.env("HOME", scene.path("home")), false);
            let mut ask = |method: &str, params: Value| {
                let request = json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params});
                writeln!(guard.child.stdin.as_mut().unwrap(), "{request}").unwrap();
                guard.line()
            };
            let client = json!({"name": "test", "version": "1"});
            let hello = json!({"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client});
            assert!(ask("initialize", hello).contains("serverInfo"), "{name} in {file}");
            assert!(ask("tools/list", json!({})).contains("inputSchema"), "{name} in {file}");
            let reply = ask("tools/call", json!({"name": "read_note", "arguments": {"path": "chains.toml"}}));
            assert_eq!(reply.contains("fuzz found path-escape"), is_enforced, "{name} in {file}: {reply}");
        }
    }
}
