//! `demo`, `doctor`, `checks`, `completions` and `man`, and what works without a sandbox.

use std::fs;
use std::io::Write;
use std::process::Command;
use std::time::Duration;

use serde_json::json;

use crate::scan::{POISON, tool};
use crate::support::fixtures::repository;
use crate::support::processes::eventually;
use crate::support::{Run, Scene, TIMEOUT, Talker, words};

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

/// With no bubblewrap on the PATH, as a user whose home is `home/`.
fn without_sandbox(scene: &Scene, arguments: &str, server: &[String]) -> Command {
    let mut command = scene.toolcanary(arguments, server);
    command.env("PATH", scene.path("empty")).env("HOME", scene.path("home")).env_remove("XDG_CONFIG_HOME");
    command
}

#[test]
fn doctor_says_how_to_get_a_missing_sandbox() {
    let run = Run::of(&mut without_sandbox(&Scene::new(), "doctor", &[]));
    let run = run.exits(3).says("apt install bubblewrap").says("virtual machine");
    let manual = fs::read_to_string(repository().join("docs/install.md")).unwrap();
    let recipe = run.stdout.lines().map(str::trim).skip_while(|line| !line.starts_with("docker run"));
    let commands: Vec<_> = recipe.take(3).collect();
    assert!(commands[2].ends_with("IMAGE_OF_TOOLCANARY doctor"));
    for command in commands {
        assert!(manual.contains(command), "docs/install.md lacks `{command}`");
    }
}

#[test]
fn scan_guard_and_audit_work_without_a_sandbox() {
    let scene = Scene::new();
    scene.write("tools.json", json!([tool("add", POISON)]).to_string());
    Run::of(&mut without_sandbox(&scene, "scan tools.json", &[])).exits(1).says("tool-poisoning");

    scene.write("policy.toml", "[[rule]]\ntool = 'erase'\ndecision = 'deny'");
    let answer =
        json!({"jsonrpc": "2.0", "id": 1, "result": {"content": [{"type": "text", "text": "done"}]}});
    scene.write_script("server", &format!("while read -r _; do echo '{answer}'; done"));
    let mut command = without_sandbox(&scene, "guard --policy policy.toml --log log", &words("./server"));
    let guard = Talker::start(&mut command, false);
    for (name, reply) in [("add", "done"), ("erase", "has a rule for erase")] {
        let call = json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": name}});
        writeln!(guard.child.stdin.as_ref().unwrap(), "{call}").unwrap();
        let line = guard.line();
        assert!(line.contains(reply), "{line}");
    }
    assert!(eventually(TIMEOUT, || fs::read_to_string(scene.path("log")).unwrap().contains("erase")));
    Run::of(&mut without_sandbox(&scene, "audit --policy policy.toml log", &[])).exits(1).says("erase");
}

#[test]
fn bash_completes_verbs_and_flags_but_no_hidden_ones() {
    let scene = Scene::new();
    scene.write("completions", scene.run("completions bash", &[]).exits(0).stdout);
    let script = r#". ./completions; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1))
        _toolcanary "$1" "${@: -1}" "${@: -2:1}"; printf %s "${COMPREPLY[*]}""#;
    for (typed, offered) in [
        ("de", "demo"),
        ("sk", "skills"),
        ("guard h", "hook history help"),
        ("guard --wa", "--watch"),
        ("fuzz --fr", "--fresh"),
    ] {
        let run =
            Run::of(scene.command("bash").args(["-c", script, "bash", "toolcanary"]).args(words(typed)));
        assert_eq!(run.exits(0).stdout, offered);
    }
    for shell in ["zsh", "fish", "elvish", "powershell"] {
        let script = scene.run(&format!("completions {shell}"), &[]).exits(0).says("min-reach").stdout;
        assert!(!script.contains("demo-server") && !script.contains("skill-agent"), "{shell}");
    }
    scene.run("completions csh", &[]).exits(2).complains("bash");
}

#[test]
fn each_verb_that_the_man_page_names_has_a_page() {
    let scene = Scene::new();
    let main = scene.run("man", &[]).exits(0).says(".TH toolcanary 1").stdout;
    scene.run("man pages/man1", &[]).exits(0);
    let page = |name: &str| fs::read_to_string(scene.path(&format!("pages/man1/{name}.1")));
    assert_eq!(page("toolcanary").unwrap(), main);
    let named: Vec<_> = main.lines().filter_map(|line| line.strip_suffix("(1)")).collect();
    assert!(named.len() > 10 && named.iter().all(|name| page(&name.replace('\\', "")).is_ok()), "{named:?}");
    assert!(page("toolcanary-guard-install").unwrap().contains("enforce"));
    assert!(page("toolcanary-demo-server").is_err() && page("toolcanary-guard-hub").is_err());
    scene.run("man data/note.md", &[]).exits(2).complains("data/note.md");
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
