//! The proxy, the gateway and `audit` come to the same decisions, and `-v` gives their reasons.

use serde_json::json;

use super::audit::{conversation, decisions};
use super::{Desk, KEY, LOG, Talker, approve, at_home, mail, run, wire};
use crate::support::Scene;
use crate::support::fixtures::node;

/// What `audit` says of these calls of `echo`, each with its text and its reply.
fn audited(scene: &Scene, calls: &[(&str, &str)]) -> Vec<String> {
    let steps: Vec<_> = calls.iter().map(|(text, reply)| ("echo", json!({"text": text}), *reply)).collect();
    scene.write("recorded.jsonl", conversation("Say it.", &steps));
    decisions(&run(scene, "audit recorded.jsonl --policy policy.toml --format json"))
}

#[test]
fn a_call_that_is_stopped_spends_nothing() {
    let scene = Scene::new();
    let mut desk = Desk::under(&scene, "budget.bytes = 10");
    desk.stops("echo", json!({"text": "far too many bytes"}), "10 bytes");
    desk.allows("echo", json!({"text": "a"}));
    assert_eq!(audited(&scene, &[("far too many bytes", ""), ("a", "a")]), ["deny allow"]);
}

#[test]
fn the_gateway_counts_the_values_of_the_calls_that_were_made() {
    let scene = Scene::new();
    scene.write(
        "policy.toml",
        "budget = { calls = 2, bytes = 30 }\n[[rule]]\nmatches = 'eve'\ndecision = 'deny'",
    );
    let (_model, url) = Talker::listening(&scene, "guard/model.mjs", "");
    let (_gateway, url) =
        Talker::guarding(&scene, &format!("gateway --policy policy.toml --model-url {url}"));
    let arguments = json!({"a_long_name_for_a_text": "a"}).to_string();
    let input = json!([
        {"type": "function_call", "call_id": "a", "name": "echo", "arguments": arguments},
        {"type": "function_call_output", "call_id": "a", "output": "a"},
    ]);
    let refused = wire::response_to(&url, &json!({"model": "eve@other.test", "input": input}).to_string());
    assert!(
        refused["output"][1]["content"][0]["text"].as_str().unwrap().contains("matches eve"),
        "{refused}"
    );
    let next = json!({"model": "ann@mail.test", "previous_response_id": refused["id"], "input": "Not her."});
    let allowed = wire::response_to(&url, &next.to_string());
    assert_eq!(allowed["output"][1]["name"], "send_mail", "{allowed}");
}

#[test]
fn a_secret_is_learnt_from_a_reply_that_repeats_a_call() {
    let scene = Scene::new();
    let settings = "The settings of the database are as follows: DB_PASSWORD=m4de-up-w0rd and no more.";
    let mut desk = Desk::under(&scene, "");
    desk.allows("echo", json!({"text": settings}));
    desk.stops("echo", json!({"text": "m4de-up-w0rd"}), "DB_PASSWORD");
    assert_eq!(audited(&scene, &[(settings, settings), ("m4de-up-w0rd", "")]), ["allow deny"]);
}

#[test]
fn audit_follows_the_approvals_in_a_log() {
    let scene = Scene::new();
    let mut desk = Desk::open(&scene, "");
    desk.set(json!({"motto": "Say a text once more."}));
    desk.request("tools/list", json!({}));
    approve(&scene, &desk.stops("echo", json!({"text": "a"}), "pinned")).exits(0);
    for text in ["a", "b", "c"] {
        desk.allows("echo", json!({"text": text}));
    }
    assert_eq!(decisions(&run(&scene, &format!("audit {LOG} --format json"))), ["ask ask allow allow"]);
    scene.write("two.toml", "budget.calls = 2");
    let tried = run(&scene, &format!("audit {LOG} --policy two.toml --format json"));
    assert_eq!(decisions(&tried), ["ask ask allow deny"]);
}

#[test]
fn verbose_gives_the_policy_the_hub_and_each_decision_without_secrets() {
    let scene = Scene::new();
    scene.write("policy.toml", "protect.secrets = 'ask'");
    let command = scene.toolcanary("guard -v --policy policy.toml", &node("guard/desk.mjs"));
    let mut terminal = Talker::start(&mut at_home(&scene, command), true);
    let params = json!({"name": "send_mail", "arguments": mail("ann@mail.test", KEY)});
    let call = json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params});
    let input = terminal.child.stdin.as_mut().unwrap();
    std::io::Write::write_all(input, format!("{call}\n").as_bytes()).unwrap();
    let mut log = String::new();
    while !log.contains("guard approve") {
        log += &terminal.line();
    }
    for part in
        ["policy.toml", "connected to the hub", "a question for the user", "judged a call", "would send"]
    {
        assert!(log.contains(part) && !log.contains(KEY), "{part}: {log}");
    }
}
