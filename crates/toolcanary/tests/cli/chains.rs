//! Flaws that take several calls, and the chains that users write.

use crate::support::fixtures::{in_mode, node, python};
use crate::support::{Run, Scene, fuzz_arguments};

fn sessions(mode: &str) -> Vec<String> {
    in_mode(node("chains/sessions.mjs"), mode)
}

fn projects(mode: &str) -> Vec<String> {
    in_mode(python("mcp1", "chains/projects.py"), mode)
}

fn pipelines(mode: &str) -> Vec<String> {
    in_mode(node("chains/pipelines.mjs"), mode)
}

fn two_servers(scene: &Scene, mode: &str) -> Run {
    let mut command = scene.toolcanary(&fuzz_arguments("--calls 600 --format json"), &[]);
    command.arg("--with").arg(in_mode(node("chains/digest.mjs"), mode).join(" "));
    Run::of(command.arg("--").args(node("chains/bookmarks.mjs")))
}

#[test]
fn two_calls_through_a_made_up_id_replay_with_a_fresh_one() {
    let scene = Scene::new();
    let report = scene.fuzz("--calls 500", &sessions("flawed")).exits(1).report();
    let finding = report.witnessed("path-escape", "read_document", "/path");
    assert_eq!(finding.tools_called(), ["sign_in", "read_document"]);
    let again = scene.run(&format!("replay {} --format json", finding.id), &[]).exits(1).report();
    assert_ne!(again.findings[0].calls[1].arguments["session"], finding.calls[1].arguments["session"]);
    scene.run(&format!("replay {}", finding.id), &sessions("safe")).exits(0);
}

#[test]
fn three_calls_through_a_stored_value() {
    let report = Scene::new().fuzz("--calls 900", &projects("flawed")).exits(1).report();
    let finding = report.witnessed("shell-injection", "set_greeting", "/greeting");
    assert_eq!(finding.tools_called(), ["create_project", "set_greeting", "announce"]);
    let trail = finding.trail.join("\n");
    assert!(trail.contains("enters at /greeting of call 2") && trail.contains("sink in call 3"), "{trail}");
}

#[test]
fn four_calls() {
    let report = Scene::new().fuzz("--calls 2000", &pipelines("flawed")).exits(1).report();
    let finding = report.witnessed("shell-injection", "add_step", "/label");
    assert_eq!(finding.tools_called(), ["create_pipeline", "add_step", "approve", "launch"]);
}

#[test]
fn a_chain_crosses_two_servers() {
    let scene = Scene::new();
    let report = two_servers(&scene, "flawed").exits(1).report();
    let finding = report.witnessed("shell-injection", "save_bookmark", "/title");
    assert_eq!(finding.tools_called(), ["save_bookmark", "print_digest"]);
    assert!(finding.trail.iter().any(|step| step.contains("bookmarks.jsonl")), "{:?}", finding.trail);
    report.assert_reached(&["status", "status@2"]);
    scene.run(&format!("replay {}", finding.id), &[]).exits(1);
}

#[test]
fn the_safe_twins_are_clean() {
    let scene = Scene::new();
    scene.fuzz("--calls 500", &sessions("safe")).exits(0).report().assert_reached(&["read_document"]);
    scene.fuzz("--calls 900", &projects("safe")).exits(0).report().assert_reached(&["announce"]);
    scene.fuzz("--calls 2000", &pipelines("safe")).exits(0).report().assert_reached(&["launch"]);
    two_servers(&scene, "safe").exits(0).report().assert_reached(&["save_bookmark", "print_digest"]);
}

const SCRIPT: &str = r#"
version = 1

[[chain]]
name = "a session ends"

[[chain.call]]
tool = "sign_in"
arguments = { user = "someone" }

[[chain.call]]
tool = "who_am_i"
arguments = { session = "${1 after session}" }
contains = "someone"

[[chain.call]]
tool = "sign_out"
arguments = { session = "${1 after session}" }

[[chain.call]]
tool = "who_am_i"
arguments = { session = "${1 after session}" }
expect = "error"
"#;

#[test]
fn a_scripted_chain_is_a_regression_test() {
    let scene = Scene::new();
    scene.write("chains.toml", format!("\u{feff}{}", SCRIPT.replace('\n', "\r\n")));
    scene.fuzz("--calls 1000 --chains chains.toml", &sessions("safe")).exits(0);
    scene.write("chains.toml", SCRIPT.replace("\"error\"", "\"success\""));
    let report = scene.fuzz("--calls 30 --chains chains.toml", &sessions("safe")).exits(1).report();
    let finding = report.witnessed_in("failed-chain", "who_am_i");
    assert!(finding.message.contains("Call 4 of the chain \"a session ends\" should succeed"));
}

#[test]
fn a_scripted_chain_is_a_seed() {
    let scene = Scene::new();
    let calls = [
        ("create_pipeline", r#"title = "a""#),
        ("add_step", r#"pipeline_id = "${1/pipeline/id}", label = "b""#),
        ("approve", r#"pipeline_id = "${1/pipeline/id}""#),
        ("launch", r#"ticket = "${3 after ticket}""#),
    ];
    let calls = calls
        .map(|(tool, arguments)| format!("[[chain.call]]\ntool = '{tool}'\narguments = {{ {arguments} }}\n"));
    scene.write("chains.toml", format!("[[chain]]\nname = 'release'\n{}", calls.concat()));
    // With one tool named, the search cannot build that chain by itself.
    let run = scene.fuzz("--calls 200 --tool add_step --chains chains.toml", &pipelines("flawed"));
    run.exits(1).report().witnessed("shell-injection", "add_step", "/label");
}

#[test]
fn a_bad_script_is_named_with_its_cause() {
    let scene = Scene::new();
    for (script, complaint) in [
        (SCRIPT.replace("${1 after", "${9 after"), "line 5: in call 2"),
        (SCRIPT.replace("contains", "includes"), "unknown field `includes`"),
        (SCRIPT.replace("sign_out", "log_out"), "no tool named `log_out`"),
        (SCRIPT.replace("version = 1", "version = 2"), "version 2"),
        (String::new(), "no [[chain]]"),
    ] {
        scene.write("chains.toml", script);
        scene.fuzz("--calls 30 --chains chains.toml", &sessions("safe")).exits(2).complains(complaint);
    }
}
