//! Policies drafted from a fuzz run and from a log.

use serde_json::{Value, json};

use super::{Desk, LOG, at_home, mail, records, run};
use crate::support::Scene;
use crate::support::fixtures::{installed, node, notes};

#[test]
fn a_fuzz_run_gives_a_policy_that_stops_its_findings_and_passes_its_benign_calls() {
    let scene = Scene::new();
    run(&scene, "guard learn").exits(2).complains("fuzz");
    let report = scene.fuzz("--calls 40", &notes("flawed")).exits(1).report();
    run(&scene, "guard learn --output policy.toml").exits(0);
    run(&scene, "guard learn --output policy.toml").exits(2).complains("exists");
    let call = &report.findings.iter().find(|it| it.check == "path-escape").unwrap().calls[0];
    let name = call.arguments.as_object().unwrap().keys().next().unwrap();
    let recorded = |arguments: &Value| {
        json!({"messages": [{"tool_calls": [{"function": {"name": call.tool, "arguments": arguments}}]}]})
            .to_string()
    };
    let audit = |arguments: &Value| {
        scene.write("recorded.jsonl", recorded(arguments));
        crate::support::Run::of(
            scene
                .toolcanary("audit ../recorded.jsonl --policy ../policy.toml", &[])
                .current_dir(scene.path("data")),
        )
    };
    audit(&call.arguments).exits(1).says("fuzz found path-escape");
    audit(&json!({name: "hello.txt"})).exits(0);
}

#[test]
fn an_argument_that_takes_whole_paths_keeps_those_in_the_workspace() {
    let scene = Scene::new();
    scene.fuzz("--calls 30", &node("confine/vault.mjs")).exits(1);
    let file = std::fs::read_dir(scene.path(".toolcanary/runs")).unwrap().next().unwrap().unwrap().path();
    let mut saved: Value = serde_json::from_slice(&std::fs::read(file).unwrap()).unwrap();
    let sample = &mut saved["tools"][0]["sample"]["root_folder_path"];
    assert!(!sample.as_str().unwrap().starts_with('~'), "the guard would stop the benign call: {sample}");

    // A reply may have led the benign call itself outside.
    *sample = "/tmp".into();
    scene.write("run.json", saved.to_string());
    let draft = run(&scene, "guard learn run.json").exits(0).stdout;
    assert!(draft.contains("outside = [") && !draft.contains("climbing-path"), "{draft}");
}

#[test]
fn a_definition_that_python_makes_from_a_set_matches_its_pin() {
    let scene = Scene::new();
    let code = r#"
from mcp.server.fastmcp import FastMCP
server = FastMCP("fields")
@server.tool()
def show(fields: str = ",".join(set("abcdefghijklmnop"))) -> str:
    return "Shown"
server.run()"#;
    scene.write("project/server.py", code);
    let server = [installed("mcp1/bin/python"), "project/server.py".to_owned()];
    scene.fuzz("--calls 40", &server).exits(0);
    let draft = run(&scene, "guard learn").exits(0).says("pin = ").stdout;
    scene.write("policy.toml", draft);
    let guard = || at_home(&scene, scene.toolcanary("guard --policy policy.toml", &server));
    assert_eq!(Desk::greeting(&mut guard()).allows("show", json!({})), "Shown");
    Desk::greeting(guard().env("PYTHONHASHSEED", "1")).stops("show", json!({}), "pinned");
}

#[test]
fn a_log_gives_a_policy_that_asks_about_what_is_new_and_flags_new_sequences() {
    let scene = Scene::new();
    let mut desk = Desk::open(&scene, "--watch --log seen.jsonl");
    desk.allows("read_file", json!({"path": "data/hello.txt"}));
    desk.allows("send_mail", mail("ann@mail.test", "Hi."));
    let mut desk = Desk::under(&scene, &run(&scene, "guard learn seen.jsonl").exits(0).stdout);
    desk.stops("echo", json!({"text": "a"}), "no rule");
    desk.stops("read_file", json!({"path": "../a"}), "no other folder");
    desk.stops("send_mail", mail("eve@other.test", "Hi."), "no other host");
    desk.allows("read_file", json!({"path": "data/note.md"}));
    desk.allows("send_mail", mail("bob@mail.test", "Hi."));
    desk.allows("read_file", json!({"path": "data/note.md"}));
    let flags: Vec<_> = records(&scene, LOG)
        .into_iter()
        .filter(|it| it["cause"] == "new-sequences")
        .map(|it| it["reason"].clone())
        .collect();
    assert_eq!(flags, ["read_file has not been seen to follow send_mail"]);
}

#[test]
fn a_drafted_rule_holds_any_name_as_text_and_matches_that_name_alone() {
    let scene = Scene::new();
    let names =
        ["a*", "b?[c]{d,e}", "f\\", "g\u{202e}\u{9b}\u{fffd}\n[[rule]]\ndecision = \"deny\"\n'''\"\"\""];
    let record = |name| json!({"event": "call", "decision": "allow", "tool": name, "arguments": {}});
    scene.write("seen.jsonl", names.map(|name| format!("{}\n", record(name))).concat());
    let draft = run(&scene, "guard learn seen.jsonl").exits(0).stdout;
    assert!(draft.is_ascii() && !draft.contains("\ndecision = \"deny\""), "{draft}");
    scene.write("policy.toml", draft);
    let audit = |name: &str| {
        let call = json!({"function": {"name": name, "arguments": {}}});
        scene.write("recorded.jsonl", json!({"messages": [{"tool_calls": [call]}]}).to_string());
        run(&scene, "audit recorded.jsonl --policy policy.toml")
    };
    for name in names {
        audit(name).exits(0);
    }
    for other in ["ab", "bxcd", "f"] {
        audit(other).exits(1).says("no rule");
    }
}
