//! What passes, what is refused, and what becomes of a dead server.

use std::io::{Read, Write};

use serde_json::json;

use super::{Desk, Talker, at_home};
use crate::support::processes::eventually;
use crate::support::{Run, Scene, words};

#[test]
fn what_is_allowed_passes_byte_for_byte() {
    let scene = Scene::new();
    let mut desk = Desk::open(&scene, "");
    let call = r#" {"id" :"é", "x":[1.0,1e2,12345678901234567890123], "jsonrpc":"2.0","method":"tools/call","params":{"name":"echo","arguments":{"text":"\u0061\ud83d"},"_meta":{"a":1}}} "#;
    let notes = [
        r#"{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":7}}"#,
        r#"{"jsonrpc":"2.0","method":"vendor/unknown"}"#,
    ];
    desk.send(call);
    assert!(
        desk.guard.line().contains(r#""id":"é","result":{"content":[{"type":"text","text":"a\ud83d"}]}"#)
    );
    notes.iter().for_each(|note| desk.send(note));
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
    let call = |id: u32, name: &str| json!({"jsonrpc": "2.0", "id": id, "method": "tools/call", "params": {"name": name, "arguments": {"text": "a"}}});
    assert_eq!(
        desk.exchange(&json!([call(2, "echo"), call(3, "echo")]).to_string())[1]["result"]["content"][0]["text"],
        "a"
    );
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

fn post(url: &str, headers: &str, body: &str) -> String {
    let address = url.split('/').nth(2).unwrap();
    let mut stream = std::net::TcpStream::connect(address).unwrap();
    let kinds = "Content-Type: application/json\r\nAccept: application/json, text/event-stream";
    write!(stream, "POST /mcp HTTP/1.1\r\nHost: {address}\r\nConnection: close\r\n{kinds}\r\n{headers}Content-Length: {}\r\n\r\n{body}", body.len()).unwrap();
    let mut response = String::new();
    stream.read_to_string(&mut response).unwrap();
    response
}

#[test]
fn a_listener_is_local_checks_headers_and_outlives_its_server() {
    let scene = Scene::new();
    let (server, url) = Talker::listening(&scene, "guard/desk-sdk.mjs", "stateless-json");
    super::run(&scene, &format!("guard --url {url} --listen 0.0.0.0:0")).exits(2).complains("loopback");
    let (_guard, url) = Talker::guarding(&scene, &format!("--url {url}/mcp"));
    let call = r#"{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"echo","arguments":{"text":"hi"}}}"#;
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
    assert!(eventually(super::PATIENCE, || post(&url, "", call).contains("toolcanary got no response")));
}
