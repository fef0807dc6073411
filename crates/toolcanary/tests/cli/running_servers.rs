//! Servers that are already running: one that ends its sessions, and one that only a proxy can reach.

use std::io::Write;
use std::process::Command;

use serde_json::{Value, json};

use crate::support::{Run, Scene, Talker};

/// Starts the bridge, makes the handshake as `desk`, calls the tools in turn, and returns what each said.
fn through_the_bridge(scene: &Scene, command: &mut Command, tools: &[&str]) -> Vec<String> {
    let mut guard = Talker::start(command.env("HOME", scene.path("home")), false);
    let mut input = guard.child.stdin.take().unwrap();
    let client = json!({"name": "desk", "version": "1"});
    let params = json!({"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": client});
    writeln!(input, "{}", json!({"jsonrpc": "2.0", "id": 0, "method": "initialize", "params": params}))
        .unwrap();
    assert!(guard.line().contains("forgetful"));
    writeln!(input, "{}", json!({"jsonrpc": "2.0", "method": "notifications/initialized"})).unwrap();
    let mut texts = Vec::new();
    for (id, tool) in (1..).zip(tools) {
        let call = json!({"jsonrpc": "2.0", "id": id, "method": "tools/call", "params": {"name": tool}});
        writeln!(input, "{call}").unwrap();
        let response: Value = serde_json::from_str(&guard.line()).unwrap();
        assert_eq!(response["id"], id, "{response}");
        texts.push(response["result"]["content"][0]["text"].as_str().unwrap().to_owned());
    }
    texts
}

#[test]
fn the_bridge_starts_a_new_session_in_its_clients_name() {
    for mode in ["streamable", "json"] {
        let scene = Scene::new();
        let (_server, url) = Talker::listening(&scene, "http/forgetful.mjs", mode);
        let mut command = scene.toolcanary(&format!("guard --watch --url {url}/mcp"), &[]);
        let texts =
            through_the_bridge(&scene, &mut command, &["forget", "get_client", "forget", "get_client"]);
        assert_eq!(texts, ["Forgotten.", "desk", "Forgotten.", "desk"]);
    }
}

#[test]
fn a_visit_goes_on_in_a_new_session() {
    let scene = Scene::new();
    let (_server, url) = Talker::listening(&scene, "http/forgetful.mjs", "streamable");
    let run = scene.run(&format!("fuzz --format json --url {url}/mcp --tool forget --tool get_client"), &[]);
    run.exits(0).report().assert_reached(&["forget", "get_client"]);
}

/// The server itself stands for the proxy, since it takes a whole URL as a request's target too.
#[test]
fn the_bridge_and_a_visit_go_through_the_proxy() {
    let scene = Scene::new();
    let (_server, proxy) = Talker::listening(&scene, "http/forgetful.mjs", "streamable");
    let behind_proxy = |arguments: &str| {
        let mut command = scene.toolcanary(&format!("{arguments} --url http://notes.test/mcp"), &[]);
        command.env("http_proxy", proxy.replace("//", "//ann:decoy-password@"));
        command.env_remove("no_proxy").env_remove("NO_PROXY");
        command
    };
    assert_eq!(through_the_bridge(&scene, &mut behind_proxy("guard --watch"), &["get_client"]), ["desk"]);
    let run = Run::of(&mut behind_proxy("fuzz -v --tool get_client")).exits(0).complains(&proxy);
    assert!(!run.stderr.contains("decoy-password"));
}
