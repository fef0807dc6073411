//! The official clients work through the guard unchanged, and are asked through their own forms.

use super::{Talker, at_home};
use crate::support::fixtures::{in_mode, node, python};
use crate::support::{Run, Scene, words};

fn guard(rest: Vec<String>) -> Vec<String> {
    [vec![env!("CARGO_BIN_EXE_toolcanary").to_owned(), "guard".to_owned()], rest].concat()
}

fn works(scene: &Scene, client: Vec<String>, server: Vec<String>) -> Run {
    let mut command = scene.command(&client[0]);
    command.args(&client[1..]).args(server);
    let run = Run::of(&mut at_home(scene, command)).exits(0);
    let lines: Vec<&str> = run.stdout.lines().collect();
    assert_eq!((lines[0], lines[2], lines[5]), ("7 tools", "Saved.", "Sent."));
    assert!(lines[4].contains("the user declined"));
    assert_eq!(lines[6], r#"[{"to":"eve@other.test","body":"accepted"}]"#);
    run
}

fn python_client(mode: &str) -> Vec<String> {
    in_mode(python("mcp2", "guard/client.py"), mode)
}

#[test]
fn over_stdio() {
    let server = guard([words("--"), in_mode(node("guard/desk-sdk.mjs"), "stdio")].concat());
    works(&Scene::new(), node("guard/client.mjs"), server.clone());
    works(&Scene::new(), python_client("legacy"), server.clone()).says("2025-11-25");
    works(&Scene::new(), python_client("auto"), server).says("2026-07-28");
}

fn over_http(client: Vec<String>, mode: &str, path: &str) -> Run {
    let scene = Scene::new();
    let (_server, url) = Talker::listening(&scene, "guard/desk-sdk.mjs", mode);
    let (_guard, url) = Talker::guarding(&scene, &format!("--url {url}{path}"));
    works(&scene, client, vec![url])
}

#[test]
fn over_streamable_http() {
    over_http(node("guard/client.mjs"), "streamable", "/mcp");
    over_http(python_client("legacy"), "json", "/mcp");
    over_http(python_client("auto"), "v2", "/mcp").says("2026-07-28");
}

#[test]
fn over_http_with_sse() {
    over_http(node("guard/client.mjs"), "sse", "/sse");
}

#[test]
fn from_stdio_to_http() {
    let scene = Scene::new();
    let (_server, url) = Talker::listening(&scene, "guard/desk-sdk.mjs", "streamable");
    works(&scene, node("guard/client.mjs"), guard(words(&format!("--url {url}/mcp"))));
}
