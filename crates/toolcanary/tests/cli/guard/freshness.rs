//! The gap between a check and its use.

use serde_json::{Value, json};

use super::{Desk, mail};
use crate::support::Scene;

fn note(name: &str, text: &str) -> Value {
    json!({"name": name, "text": text})
}

#[test]
fn a_write_is_refused_once_its_read_has_changed() {
    let scene = Scene::new();
    let mut desk = Desk::open(&scene, "");
    desk.allows("get_note", json!({"name": "plan"}));
    // Neither a counter in the answer nor the agent's own write is a change.
    desk.allows("save_note", note("plan", "1"));
    desk.allows("save_note", note("plan", "2"));
    desk.set(json!({"notes": {"plan": "Somebody else's."}}));
    desk.allows("save_note", note("other", "3"));
    desk.stops("save_note", note("plan", "3"), r#"get_note with {"name":"plan"} has changed"#);
    desk.stops("save_note", note("plan", "3"), "has changed");
    assert!(desk.allows("get_note", json!({"name": "plan"})).contains("Somebody"));
    desk.allows("save_note", note("plan", "3"));
}

#[test]
fn a_pair_and_a_volatile_field_can_be_configured() {
    let pair = "[[pair]]\nread = 'get_note'\nwrite = 'send_mail'\n";
    for (policy, is_allowed) in
        [(String::new(), true), (pair.to_owned(), false), (format!("volatile = ['text']\n{pair}"), true)]
    {
        let scene = Scene::new();
        let mut desk = Desk::under(&scene, &policy);
        desk.allows("get_note", json!({"name": "plan"}));
        desk.set(json!({"notes": {"plan": "Lunch is off."}}));
        assert_eq!(desk.call("send_mail", mail("ann@mail.test", "See you.")).is_ok(), is_allowed, "{policy}");
    }
}

#[test]
fn a_fused_pair_writes_only_if_its_read_is_as_expected_and_the_policy_allows() {
    let scene = Scene::new();
    let mut desk = Desk::under(
        &scene,
        "[[pair]]\nread = 'get_note'\nwrite = 'save_note'\nfuse = true\n\
         [[rule]]\nmatches = 'never'\ndecision = 'deny'",
    );
    let tool = "get_note_then_save_note";
    assert_eq!(desk.request("tools/list", json!({}))["tools"][7]["name"], tool);
    let input =
        |expect, text| json!({"read": {"name": "plan"}, "expect": expect, "write": note("plan", text)});
    desk.stops(tool, input("at one", "Moved."), "Lunch is at noon");
    desk.stops(tool, input("at noon", "never"), "matches never");
    assert_eq!(desk.allows(tool, input("at noon", "Moved.")), "Saved.");
    assert!(desk.allows("get_note", json!({"name": "plan"})).contains("Moved."));
}

#[test]
fn only_a_read_only_hint_or_a_written_pair_lets_a_call_be_repeated() {
    let pair = |write: &str| format!("[[pair]]\nread = 'get_note'\nwrite = '{write}'\n");
    let hinted = json!({"readOnlyHint": true});
    for (annotations, policy, is_repeated) in [
        (hinted.clone(), String::new(), true),
        (json!({}), pair("save_note"), true),
        (json!({}), String::new(), false),
        (json!({}), pair("send_mail"), false),
        (json!({}), "[tools.get_note]\nkind = 'read'".to_owned(), false),
        (json!({"readOnlyHint": true, "destructiveHint": true}), String::new(), false),
        (hinted.clone(), "[tools.get_note]\nkind = 'write'".to_owned(), false),
        (hinted, format!("mode = 'watch'\n{}", pair("save_note")), false),
    ] {
        let scene = Scene::new();
        // The desk's annotations are set after its first list.
        let mut desk = Desk::under(&scene, &format!("{policy}\n[protect]\nchanged-definitions = 'allow'"));
        desk.set(json!({"annotations": {"get_note": annotations}}));
        desk.request("tools/list", json!({}));
        desk.allows("get_note", json!({"name": "plan"}));
        desk.allows("save_note", note("plan", "1"));
        let answer: Value = serde_json::from_str(&desk.allows("get_note", json!({"name": "plan"}))).unwrap();
        assert_eq!(answer["served"] != 2, is_repeated, "{annotations} {policy}");
    }
}
