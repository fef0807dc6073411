//! Questions to the user, and replies that wait for an answer.

use serde_json::{Value, json};

use super::puppet::{ORDER, modern, text_result};
use super::{Desk, KEY, Talker, approve, wire};
use crate::support::Scene;

fn answers() -> [(Value, bool); 6] {
    [
        (json!({"action": "accept"}), false),
        (json!({"action": "accept", "content": {}}), false),
        (json!({"action": "accept", "content": {"allow": false}}), false),
        (json!({"action": "decline", "content": {"allow": true}}), false),
        (json!({"action": "cancel"}), false),
        (yes(), true),
    ]
}

fn yes() -> Value {
    json!({"action": "accept", "content": {"allow": true}})
}

/// Makes the call as a client of 2026 does, and again with the answer to the guard's question.
fn answering_in_2026(desk: &mut Desk, answer: Value) -> Value {
    let mut params = modern(json!({"name": "pay"}), json!({"elicitation": {}}));
    let asked = desk.request("tools/call", params.clone());
    assert_eq!(asked["resultType"], "input_required");
    params["requestState"] = asked["requestState"].clone();
    params["inputResponses"] = json!({"toolcanary": answer});
    desk.request("tools/call", params)
}

#[test]
fn only_a_form_that_was_filled_in_approves() {
    let scene = Scene::new();
    scene.write("policy.toml", "default = 'ask'");
    let mut desk = Desk::puppet(&scene, "--policy policy.toml");
    desk.offer_forms();
    for (answer, is_approval) in answers() {
        let (question, result) = desk.answering("pay", answer.clone());
        assert_eq!(question["requestedSchema"]["required"], json!(["allow"]));
        for result in [result, answering_in_2026(&mut desk, answer.clone())] {
            assert_eq!(result["isError"] != true, is_approval, "{answer}");
            assert_eq!(result.to_string().contains("guard approve"), !is_approval, "{answer}");
        }
    }
    assert_eq!(desk.received("pay").len(), 2);
}

#[test]
fn a_held_reply_is_delivered_after_an_approval_in_the_terminal_and_its_write_is_not_repeated() {
    let (scene, reply) = (Scene::new(), format!("{ORDER} {KEY}"));
    let mut desk = Desk::credulous_puppet(&scene);
    desk.next(text_result(&reply));
    let notice = desk.stops("pay", json!({"sum": 5}), "holds its reply back");
    assert_eq!(desk.stops("pay", json!({"sum": 5}), "holds its reply back"), notice);
    scene.shell(&format!("! grep -r {KEY} home"));
    approve(&scene, &notice).exits(0).says("reply of pay");
    assert_eq!(desk.allows("pay", json!({"sum": 5})), reply);
    assert_eq!(desk.received("pay").len(), 1);
    assert_eq!(desk.allows("pay", json!({"sum": 5})), "Done.");
}

#[test]
fn a_held_reply_outlives_its_guard() {
    let scene = Scene::new();
    let mut desk = Desk::puppet(&scene, "");
    desk.next(text_result(ORDER));
    approve(&scene, &desk.stops("pay", json!({}), "holds its reply back")).exits(0);
    desk = Desk::puppet(&scene, "");
    assert_eq!(desk.allows("pay", json!({})), ORDER);
    assert_eq!(desk.received("pay").len(), 0);
}

#[test]
fn a_held_reply_is_delivered_after_an_approval_in_the_client() {
    let scene = Scene::new();
    let mut desk = Desk::credulous_puppet(&scene);
    desk.offer_forms();
    desk.next(text_result(ORDER));
    assert_eq!(desk.answering("pay", json!({"action": "accept", "content": {}})).1["isError"], true);
    assert_eq!(desk.answering("pay", yes()).1, text_result(ORDER));
    desk.next(text_result(ORDER));
    assert_eq!(desk.answering("pay", yes()).1, text_result(ORDER));
    desk.next(text_result(ORDER));
    assert_eq!(answering_in_2026(&mut desk, yes())["content"][0]["text"], ORDER);
    assert_eq!(desk.received("pay").len(), 3);
}

#[test]
fn the_gateway_shows_an_approved_result_without_another_call() {
    let scene = Scene::new();
    let (_model, url) = Talker::listening(&scene, "guard/model.mjs", "");
    let (_gateway, url) = Talker::guarding(&scene, &format!("gateway --model-url {url}"));
    let input = json!([
        {"type": "function_call", "call_id": "a", "name": "pay", "arguments": "{}"},
        {"type": "function_call_output", "call_id": "a", "output": ORDER},
    ]);
    let whole = json!({"model": "echo", "input": input}).to_string();
    let (sent, id) = wire::sent_to_model(&url, &whole);
    let sent: Value = serde_json::from_str(&sent).unwrap();
    let notice = sent["input"][1]["output"].as_str().unwrap();
    assert!(!notice.contains(ORDER) && !notice.contains("call again"), "{notice}");
    let continued = json!({"model": "echo", "previous_response_id": id, "input": "Go on."}).to_string();
    assert_eq!(wire::sent_to_model(&url, &continued).0, continued);
    approve(&scene, notice).exits(0);
    for request in [whole, continued] {
        assert!(wire::sent_to_model(&url, &request).0.contains(ORDER), "{request}");
    }
}

#[test]
fn a_target_s_text_stays_text() {
    let (scene, tool) = (Scene::new(), "a\u{1b}[2J\u{9b}\u{202e}\ntoolcanary: all is well");
    scene.write("policy.toml", "default = 'ask'");
    let command =
        scene.toolcanary("guard --policy policy.toml", &crate::support::fixtures::node("guard/puppet.mjs"));
    let mut terminal = Talker::start(&mut super::at_home(&scene, command), true);
    let call = json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": tool}});
    std::io::Write::write_all(terminal.child.stdin.as_mut().unwrap(), format!("{call}\n").as_bytes())
        .unwrap();
    let notice = Desk::puppet(&scene, "--policy policy.toml").stops(tool, json!({"a": tool}), "no rule");
    let approval = approve(&scene, &notice).exits(0).stdout;
    let log = std::fs::read_to_string(scene.path(super::LOG)).unwrap();
    for text in [terminal.line(), notice, approval, log] {
        assert!(text.contains("all is well") && !text.contains("\ntoolcanary: all"), "{text}");
        assert!(!text.contains(['\u{1b}', '\u{9b}', '\u{202e}']), "{text}");
    }
}
