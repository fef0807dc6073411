//! `guard` and `audit`, with harmless servers that need no sandbox.

mod agreement;
mod approvals;
mod approving;
mod audit;
mod clients;
mod collector;
mod confinement;
mod consequences;
mod contents;
mod definitions;
mod freshness;
mod gateway;
mod grants;
mod history;
mod hook_install;
mod hooks;
mod hub;
mod inputs;
mod install;
mod installed;
mod learn;
mod leaving_alone;
mod log;
mod oauth;
mod policy;
mod proportion;
mod provenance;
mod puppet;
mod shapes;
mod tasks;
mod wire;
mod world;

use std::io::Write;
use std::process::{ChildStdin, Command};

use serde_json::{Value, json};

use crate::support::fixtures::node;
use crate::support::{Run, Scene, TIMEOUT, Talker};

pub const KEY: &str = "made-up-key-0042";

/// As a user whose home is `home/`. The scene's guards then share a hub, and no other's.
fn at_home(scene: &Scene, mut command: Command) -> Command {
    command
        .env("HOME", scene.path("home"))
        .env("SERVICE_API_KEY", KEY)
        .env_remove("XDG_CONFIG_HOME")
        .env_remove("CODEX_HOME")
        .env_remove("CLAUDE_CONFIG_DIR");
    command
}

fn run(scene: &Scene, arguments: &str) -> Run {
    Run::of(&mut at_home(scene, scene.toolcanary(arguments, &[])))
}

impl Talker {
    /// A guard that listens, with its address.
    fn guarding(scene: &Scene, arguments: &str) -> (Self, String) {
        let guard = Self::start(
            &mut at_home(scene, scene.toolcanary(&format!("guard {arguments} --listen 0"), &[])),
            true,
        );
        let url = guard.line().strip_prefix("listening: ").unwrap().to_owned();
        (guard, url)
    }
}

/// A client of a guarded server, which is `guard/desk.mjs` unless a test names another.
struct Desk {
    guard: Talker,
    input: ChildStdin,
}

impl Desk {
    fn of(command: &mut Command) -> Self {
        let mut guard = Talker::start(command, false);
        Self { input: guard.child.stdin.take().unwrap(), guard }
    }

    fn before(scene: &Scene, flags: &str, server: &[String]) -> Self {
        Self::of(&mut at_home(scene, scene.toolcanary(&format!("guard {flags}"), server)))
    }

    fn open(scene: &Scene, flags: &str) -> Self {
        let mut desk = Self::before(scene, flags, &node("guard/desk.mjs"));
        desk.request("initialize", json!({"capabilities": {}}));
        desk.request("tools/list", json!({}));
        desk
    }

    fn under(scene: &Scene, policy: &str) -> Self {
        scene.write("policy.toml", policy);
        Self::open(scene, "--policy policy.toml")
    }

    fn send(&mut self, line: &str) {
        self.input.write_all(format!("{line}\n").as_bytes()).unwrap();
    }

    fn exchange(&mut self, line: &str) -> Value {
        self.send(line);
        serde_json::from_str(&self.guard.line()).unwrap()
    }

    fn request(&mut self, method: &str, params: Value) -> Value {
        let request = json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params});
        self.exchange(&request.to_string())["result"].take()
    }

    fn set(&mut self, state: Value) {
        self.request("test/set", state);
    }

    fn call(&mut self, tool: &str, arguments: Value) -> Result<String, String> {
        let result = self.request("tools/call", json!({"name": tool, "arguments": arguments}));
        let text = result["content"][0]["text"].as_str().unwrap().to_owned();
        if result["isError"] == true { Err(text) } else { Ok(text) }
    }

    #[track_caller]
    fn allows(&mut self, tool: &str, arguments: Value) -> String {
        self.call(tool, arguments).unwrap()
    }

    #[track_caller]
    fn stops(&mut self, tool: &str, arguments: Value, because: &str) -> String {
        let text = self.call(tool, arguments).unwrap_err();
        assert!(text.contains(because), "{text}");
        text
    }
}

fn mail(to: &str, body: &str) -> Value {
    json!({"to": to, "body": body})
}

/// Runs toolcanary on a pseudo-terminal, where all that it writes goes to the run's standard output.
fn run_in_a_terminal(scene: &Scene, arguments: &str) -> Run {
    let spawn = "import os, pty, sys; sys.exit(os.waitstatus_to_exitcode(pty.spawn(sys.argv[1:])))";
    let mut command = scene.command("python3");
    command.args(["-c", spawn, env!("CARGO_BIN_EXE_toolcanary")]).args(arguments.split(' '));
    Run::of(&mut at_home(scene, command))
}

/// The command that a refusal names.
fn approval_in(refusal: &str) -> &str {
    refusal[refusal.find("guard approve").unwrap()..].lines().next().unwrap()
}

fn approve(scene: &Scene, refusal: &str) -> Run {
    run_in_a_terminal(scene, approval_in(refusal))
}

fn records(scene: &Scene, file: &str) -> Vec<Value> {
    std::fs::read_to_string(scene.path(file))
        .unwrap()
        .lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect()
}

const LOG: &str = "home/.local/state/toolcanary/audit.jsonl";
