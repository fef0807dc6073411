//! Servers that speak HTTP: launched in the sandbox, or already running.

use std::io::{BufRead, BufReader, Lines};
use std::process::{Child, ChildStdout, Stdio};

use crate::support::fixtures::{in_mode, node, python, staged};
use crate::support::{Run, Scene};

const HEADERS: [&str; 4] = ["--header", "Authorization: Bearer made-up-key", "--header", "X-Team: blue"];

fn is_fuzzed(server: Vec<String>, mode: &str, path: &str) {
    let scene = Scene::new();
    // Malformed messages cost many starts, so only the quicker SDK gets them.
    let flags = if server[0] == "node" { "--calls 80" } else { "--calls 6 --tool read_note" };
    let report = scene.fuzz(flags, &in_mode(server, mode)).exits(1).report();
    assert!(report.target["url"].as_str().unwrap().ends_with(path));
    assert!(report.stats.coverage > 0);
    let finding = report.witnessed("path-escape", "read_note", "/path");
    scene.run(&format!("replay {}", finding.id), &[]).exits(1);
}

#[test]
fn the_node_sdks_streamable_http() {
    is_fuzzed(node("http/flawed.mjs"), "streamable", "/mcp");
}

#[test]
fn the_node_sdks_sse() {
    is_fuzzed(node("http/flawed.mjs"), "sse", "/sse");
}

#[test]
fn the_python_sdks_streamable_http() {
    is_fuzzed(python("mcp1", "http/flawed.py"), "streamable", "/mcp");
}

#[test]
fn the_python_sdks_sse() {
    is_fuzzed(python("mcp1", "http/flawed.py"), "sse", "/sse");
}

#[test]
fn a_launched_server_gets_the_headers() {
    let scene = Scene::new();
    let mut command = scene.toolcanary("fuzz --fresh --jobs 1 --calls 10 --format json", &[]);
    let run = Run::of(command.args(HEADERS).arg("--").args(node("plain/running.mjs")));
    assert!(!run.stdout.contains("made-up-key"));
    run.report().assert_reached(&["look"]);
}

struct Remote {
    child: Child,
    lines: Lines<BufReader<ChildStdout>>,
    url: String,
}

impl Remote {
    fn start(scene: &Scene) -> Self {
        let mut child =
            scene.command("node").arg(staged("plain/running.mjs")).stdout(Stdio::piped()).spawn().unwrap();
        let mut lines = BufReader::new(child.stdout.take().unwrap()).lines();
        let url = format!("http://127.0.0.1:{}/mcp", lines.next().unwrap().unwrap());
        Self { child, lines, url }
    }

    fn fuzz(&self, scene: &Scene, flags: &str) -> Run {
        Run::of(
            scene.toolcanary(&format!("fuzz --format json --url {} {flags}", self.url), &[]).args(HEADERS),
        )
    }

    fn calls_received(mut self) -> Vec<String> {
        self.child.kill().unwrap();
        self.lines.by_ref().map(Result::unwrap).collect()
    }
}

impl Drop for Remote {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

#[test]
fn a_running_server_is_listed_and_not_called() {
    let scene = Scene::new();
    let remote = Remote::start(&scene);
    let report = remote.fuzz(&scene, "").exits(3).says("--tool").report();
    assert_eq!(report.tools.len(), 2);
    report.assert_warns("could not be seen");
    assert_eq!(remote.calls_received(), [""; 0]);
}

#[test]
fn a_running_server_gets_few_benign_calls_of_the_named_tools() {
    let scene = Scene::new();
    let remote = Remote::start(&scene);
    remote.fuzz(&scene, "--tool look").exits(0).report().assert_reached(&["look"]);
    let refused = remote.fuzz(&scene, "--tool erase").exits(3).says("$Authorization may not");
    assert!(!refused.stdout.contains("made-up-key"));
    let calls = remote.calls_received();
    assert_eq!(calls.iter().filter(|call| call.contains("look")).count(), 1);
    assert!(calls.len() <= 6, "{calls:?}");
    assert!(calls.iter().all(|call| call.contains("sample") || call.contains("\"1\"")), "{calls:?}");
}

#[test]
fn a_bad_address_or_header_is_named() {
    let scene = Scene::new();
    let remote = Remote::start(&scene);
    scene.run(&format!("fuzz --url {}", remote.url), &[]).exits(3).says("401");
    scene.run("fuzz --url ftp://127.0.0.1/", &[]).exits(2).complains("http");
    remote.fuzz(&scene, "--header nameless").exits(2).complains("Name: value");
    remote.fuzz(&scene, "--chains chains.toml").exits(2).complains("needs the sandbox");
}
