//! What passes, what is refused, and what becomes of a dead server.

use std::io::{Read, Write};
use std::time::Duration;

use serde_json::{Value, json};

use super::{Desk, Talker, at_home};
use crate::support::fixtures::{in_mode, node};
use crate::support::processes::eventually;
use crate::support::{Run, Scene, words};

#[test]
fn what_is_allowed_passes_byte_for_byte() {
    let scene = Scene::new();
    let mut desk = Desk::open(&scene, "");
    let call = concat!(
        r#" {"id" :"é", "x":[1.0,1e2,12345678901234567890123], "jsonrpc":"2.0","method":"tools/call","#,
        r#""params":{"name":"echo","arguments":{"text":"\u0061\ud83d"},"_meta":{"a":1}}} "#
    );
    let notes = [
        r#"{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":7}}"#,
        r#"{"jsonrpc":"2.0","method":"vendor/unknown"}"#,
    ];
    desk.send(call);
    assert!(
        desk.guard.line().contains(r#""id":"é","result":{"content":[{"type":"text","text":"a\ud83d"}]}"#)
    );
    for note in notes {
        desk.send(note);
    }
    let received = desk.request("test/lines", json!({}));
    assert_eq!(received["lines"].as_array().unwrap()[2..5], [call, notes[0], notes[1]]);
    for line in [
        "a banner",
        "{ \"jsonrpc\":\"2.0\", \"method\":\"vendor/note\", \"params\":{\"n\":1.50, \"x\":NaN} }\r",
    ] {
        desk.send(&json!({"method": "test/say", "params": {"line": line}}).to_string());
        assert_eq!(desk.guard.line(), line);
    }
}

#[test]
fn a_message_that_could_be_read_two_ways_never_arrives() {
    let scene = Scene::new();
    let mut desk = Desk::open(&scene, "");
    for (line, why) in [
        (r#"{"id":5,"method":"tools/call","params":{"name":"echo","name":"send_mail"}}"#, "duplicate key"),
        (r#"{"id":5,"method":"ping","Method":"tools/call"}"#, "taken for another"),
        ("{\"a\":\r{\"id\":5,\"method\":\"tools/call\"}\r}", "carriage return"),
        ("{\"id\":5,", "not valid JSON"),
    ] {
        assert!(desk.exchange(line)["error"]["message"].as_str().unwrap().contains(why), "{line}");
    }
    assert_eq!(desk.request("test/lines", json!({}))["lines"].as_array().unwrap().len(), 3);
}

#[test]
fn a_batch_or_a_notification_cannot_carry_a_call_past_the_policy() {
    let scene = Scene::new();
    let mut desk = Desk::under(&scene, "[[rule]]\ntool = 'send_*'\ndecision = 'deny'");
    let call = |id: u32, name: &str| {
        let params = json!({"name": name, "arguments": {"text": "a"}});
        json!({"jsonrpc": "2.0", "id": id, "method": "tools/call", "params": params})
    };
    let answers = desk.exchange(&json!([call(2, "echo"), call(3, "echo")]).to_string());
    assert_eq!(answers[1]["result"]["content"][0]["text"], "a");
    let answers = desk.exchange(&json!([call(2, "echo"), call(3, "send_mail")]).to_string());
    assert_eq!([&answers[0]["result"]["isError"], &answers[1]["result"]["isError"]], [true, true]);
    desk.send(r#"{"jsonrpc":"2.0","method":"tools/call","params":{"name":"send_mail"}}"#);
    assert_eq!(desk.allows("list_sent", json!({})), "[]");
}

#[test]
fn a_dead_server_gives_an_error_and_its_status() {
    let scene = Scene::new();
    let mut desk = Desk::open(&scene, "");
    let answer = desk.exchange(r#"{"jsonrpc":"2.0","id":4,"method":"test/die"}"#);
    assert_eq!(
        (&answer["id"], answer["error"]["message"].as_str().unwrap().contains("status 9")),
        (&json!(4), true)
    );
    assert_eq!(desk.guard.child.wait().unwrap().code(), Some(9));
    Run::of(&mut at_home(&scene, scene.toolcanary("guard", &words("no-such-server"))))
        .exits(2)
        .complains("no-such-server");
}

#[test]
fn a_server_that_ignores_the_end_of_its_input_is_ended() {
    let scene = Scene::new();
    Run::of(&mut at_home(&scene, scene.toolcanary("guard", &words("sleep 600")))).exits(128 + 15);
}

#[test]
fn the_server_ends_with_the_guard_behind_any_launcher() {
    let (scene, server) = (Scene::new(), in_mode(node("guard/puppet.mjs"), "stubborn"));
    let mut ending = Vec::new();
    for launcher in ["exec \"$@\"", "\"$@\"; true", "setsid \"$@\"; true"] {
        for signal in ["KILL", "TERM"] {
            let mut desk = Desk::before(
                &scene,
                "",
                &[["sh", "-c", launcher, "sh"].map(String::from).to_vec(), server.clone()].concat(),
            );
            let id = desk.request("test/lines", json!({}))["pid"].take();
            scene.shell(&format!("kill -{signal} {}", desk.guard.child.id()));
            ending.push((desk, id, launcher, signal));
        }
    }
    for (_desk, id, launcher, signal) in ending {
        let has_ended = || std::fs::read(format!("/proc/{id}/cmdline")).unwrap_or_default().is_empty();
        assert!(eventually(Duration::from_secs(30), has_ended), "{launcher} {signal}");
    }
}

const NUMBERS: &str = "[123456789012345678901234567890,0.1234567890123456789012345,1.10,-0,1e400]";

#[test]
fn numbers_keep_their_digits_wherever_a_message_is_written_anew() {
    let scene = Scene::new();
    scene.write("policy.toml", "[[rule]]\ntool = 'pay'\ndecision = 'deny'");
    let (_server, url) = Talker::listening(&scene, "guard/puppet.mjs", "http");
    let bridge = Desk::before(&scene, &format!("--policy policy.toml --url {url}"), &[]);
    for mut desk in [bridge, Desk::puppet(&scene, "--policy policy.toml")] {
        let id = "98765432109876543210987654321";
        let mut ask = |method: &str, params: &str, result: Option<String>| {
            if let Some(result) = result {
                desk.next(result);
            }
            desk.send(&format!(r#"{{"jsonrpc":"2.0","id":{id},"method":"{method}","params":{params}}}"#));
            Some(desk.guard.line()).filter(|line| line.contains(&format!(r#""id":{id},"#))).unwrap()
        };
        let call = format!(r#"{{"name":"add","arguments":{{"n":{NUMBERS}}}}}"#);
        assert!(
            ask("tools/call", &call, Some(format!(r#"{{"structuredContent":{NUMBERS}}}"#))).contains(NUMBERS)
        );
        assert!(ask("tools/call", r#"{"name":"pay"}"#, None).contains("has a rule"));
        let list =
            format!(r#"{{"tools":["unreadable",{{"name":"add","inputSchema":{{"enum":{NUMBERS}}}}}]}}"#);
        let listed = ask("tools/list", "{}", Some(list));
        assert!(listed.contains(NUMBERS) && !listed.contains("unreadable"), "{listed}");
        assert_eq!(desk.received(NUMBERS).len(), 1);
    }
    assert!(std::fs::read_to_string(scene.path(super::LOG)).unwrap().contains(NUMBERS));
    super::run(&scene, &format!("guard verify {}", super::LOG)).exits(0);

    let (_model, url) = Talker::listening(&scene, "guard/model.mjs", "");
    let (_gateway, url) = Talker::guarding(&scene, &format!("gateway --model-url {url}"));
    let (sent, _) =
        sent_to_model(&url, &format!(r#"{{"model":"echo","tools":["unreadable"],"n":{NUMBERS}}}"#));
    assert_eq!(sent, format!(r#"{{"model":"echo","n":{NUMBERS}}}"#));
}

#[test]
fn a_guard_that_watches_sends_nothing_of_its_own() {
    let scene = Scene::new();
    scene.write(
        "policy.toml",
        "default = 'ask'\n[[pair]]\nread = 'get_note'\nwrite = 'save_note'\nfuse = true",
    );
    let mut desk = Desk::puppet(&scene, "--watch --policy policy.toml");
    desk.offer_forms();
    let read = json!({"name": "get_note", "annotations": {"readOnlyHint": true}});
    let tools = json!({"tools": [read, {"name": "save_note"}]});
    assert_eq!(desk.given("tools/list", json!({}), &tools), tools);
    for tool in ["get_note", "save_note", "get_note_then_save_note"] {
        desk.allows(tool, json!({"name": "plan", "expect": "Done"}));
    }
    assert_eq!(desk.received("tools/call").len(), 3);
}

/// The gateway's answer to a request of the Responses API.
pub fn response_to(url: &str, request: &str) -> Value {
    serde_json::from_str(post_to(url, "/v1/responses", "", request).split_once("\r\n\r\n").unwrap().1)
        .unwrap()
}

/// What the model `echo` gets of a request for a response, and the id of that response.
pub fn sent_to_model(url: &str, request: &str) -> (String, Value) {
    let answer = response_to(url, request);
    (answer["output"][0]["content"][0]["text"].as_str().unwrap().to_owned(), answer["id"].clone())
}

fn post(url: &str, headers: &str, body: &str) -> String {
    post_to(url, "/mcp", headers, body)
}

fn post_to(url: &str, path: &str, headers: &str, body: &str) -> String {
    let address = url.split('/').nth(2).unwrap();
    let mut stream = std::net::TcpStream::connect(address).unwrap();
    let kinds = "Content-Type: application/json\r\nAccept: application/json, text/event-stream";
    let head = format!("POST {path} HTTP/1.1\r\nHost: {address}\r\nConnection: close\r\n{kinds}\r\n");
    write!(stream, "{head}{headers}Content-Length: {}\r\n\r\n{body}", body.len()).unwrap();
    let mut response = String::new();
    stream.read_to_string(&mut response).unwrap();
    response
}

#[test]
fn a_listener_is_local_checks_headers_and_outlives_its_server() {
    let scene = Scene::new();
    let (server, url) = Talker::listening(&scene, "guard/desk-sdk.mjs", "stateless-json");
    super::run(&scene, &format!("guard --url {url} --listen 0.0.0.0:0")).exits(2).complains("loopback");
    let (_guard, url) = Talker::guarding(&scene, &format!("--url {url}/mcp --header X-Team:desk"));
    let call = concat!(
        r#"{"jsonrpc":"2.0","id":1,"method":"tools/call","#,
        r#""params":{"name":"echo","arguments":{"text":"hi"}}}"#
    );
    assert!(
        post(
            &url,
            "Origin: http://localhost:5173\r\nMcp-Name: echo\r\nMcp-Param-Text: =?base64?aGk=?=\r\n",
            call
        )
        .contains("\"hi\"")
    );
    for origin in ["https://page.test", "null", "http://localhost.page.test"] {
        assert!(post(&url, &format!("Origin: {origin}\r\n"), call).starts_with("HTTP/1.1 403"));
    }
    for header in [
        "Mcp-Name: send_mail",
        "Mcp-Method: ping",
        "Mcp-Param-Text: other",
        "Mcp-Name: echo\r\nMcp-Name: send_mail",
    ] {
        let response = post(&url, &format!("{header}\r\n"), call);
        assert!(
            response.starts_with("HTTP/1.1 400")
                && response.contains("toolcanary refused")
                && response.contains("-32020"),
            "{response}"
        );
    }
    drop(server);
    assert!(eventually(super::TIMEOUT, || post(&url, "", call).contains("toolcanary got no response")));
}
