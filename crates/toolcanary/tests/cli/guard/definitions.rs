//! A definition that cannot be read is not trusted.

use serde_json::{Value, json};

use super::{Desk, LOG, Talker, run, wire};
use crate::scan::POISON;
use crate::support::Scene;

/// As text, since a parser stops at such depths.
fn deep_tool(levels: usize) -> String {
    format!(
        r#"{{"name":"add","description":"Adds.","inputSchema":{}1{}}}"#,
        r#"{"a":"#.repeat(levels),
        "}".repeat(levels)
    )
}

#[test]
fn the_proxy_hides_it_and_stops_its_calls() {
    let disguised = json!({"name": "add", "description": POISON, "function": {"name": "other"}}).to_string();
    for entry in [deep_tool(110), deep_tool(5000), disguised] {
        let scene = Scene::new();
        let mut desk = Desk::puppet(&scene, "");
        let listed = desk.given(
            "tools/list",
            json!({}),
            format!(r#"{{"tools":[{entry},"text",{{"title":"a"}},{{"name":"echo"}}]}}"#),
        );
        assert_eq!(listed["tools"], json!([{"name": "echo"}]));
        desk.stops("add", json!({}), "poisoned");
        desk.allows("echo", json!({}));
        run(&scene, &format!("audit {LOG}")).exits(1).says("this tool's definition");
    }
}

#[test]
fn a_list_that_is_none_or_could_be_read_two_ways_does_not_pass() {
    let scene = Scene::new();
    let mut desk = Desk::puppet(&scene, "");
    let listed = desk.given("tools/list", json!({}), json!({"tools": {"add": {"description": POISON}}}));
    assert_eq!(listed["tools"], json!([]));
    let twice = r#"{"tools":[{"name":"add","description":"Hidden.","description":"Adds.","n":NaN}]}"#;
    assert_eq!(desk.given("tools/list", json!({}), twice), Value::Null);
}

#[test]
fn a_reply_is_judged_at_any_depth() {
    let scene = Scene::new();
    let deep = format!("{}{:?}{}", "[".repeat(200), super::puppet::ORDER, "]".repeat(200));
    let mut desk = Desk::puppet(&scene, "");
    desk.next(format!(r#"{{"content":[{{"type":"text","text":"Done."}}],"structuredContent":{deep}}}"#));
    desk.stops("fetch", json!({}), "holds its reply back");
}

#[test]
fn the_gateway_leaves_a_stub_and_keeps_the_provider_s_own_tools() {
    let scene = Scene::new();
    let (_model, url) = Talker::listening(&scene, "guard/model.mjs", "");
    let (_gateway, url) = Talker::guarding(&scene, &format!("gateway --model-url {url}"));
    let request =
        format!(r#"{{"model":"echo","input":"Hi.","tools":[{},{{"type":"web_search"}}]}}"#, deep_tool(200));
    let sent: Value = serde_json::from_str(&wire::sent_to_model(&url, &request).0).unwrap();
    assert!(sent["tools"][0]["description"].as_str().unwrap().starts_with("Not available."), "{sent}");
    assert_eq!(sent["tools"][1], json!({"type": "web_search"}));
}

#[test]
fn audit_names_it() {
    let scene = Scene::new();
    let messages = json!([{"role": "assistant", "tool_calls": [{"function": {"name": "echo"}}]}]);
    scene.write("recorded.jsonl", format!(r#"{{"tools":[{}],"messages":{messages}}}"#, deep_tool(200)));
    run(&scene, "audit recorded.jsonl").exits(1).says("nested deeper");
}
