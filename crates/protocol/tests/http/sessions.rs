//! Sessions that the server ends.

use std::sync::{Mutex, mpsc};

use serde_json::json;
use toolcanary_protocol::{Client, ClientOptions, HttpError, HttpTransport, Incoming, Message, Transport};

use crate::mock::{LONG, Mock, Request, call, http_error, with_token};

/// Forgets its session after a call of `last`, and refuses the handshakes with these numbers.
fn forgetful(refused: &'static [usize]) -> Mock {
    let state = Mutex::new((0, None));
    Mock::new(move |request, wire| {
        let (handshakes, session) = &mut *state.lock().unwrap();
        if request.body["method"] == "initialize" {
            *handshakes += 1;
            if refused.contains(handshakes) {
                return wire.respond(503, "", "");
            }
            let header = format!("Mcp-Session-Id: {}\r\n", session.insert(format!("session-{handshakes}")));
            return wire.respond(200, &header, &request.usual_response().to_string());
        }
        if session.is_none() || request.header("mcp-session-id") != session.as_deref() {
            return wire.respond(404, "", "");
        }
        if request.body["params"]["name"] == "last" {
            *session = None;
        }
        wire.as_usual(request);
    })
}

fn renewing(mock: &Mock) -> HttpTransport {
    HttpTransport::new(&mock.url(), with_token()).unwrap().renewing_sessions()
}

fn after_last_call(mock: &Mock) -> Client {
    let mut client = Client::connect(Box::new(renewing(mock)), ClientOptions::default(), LONG).unwrap();
    client.call_tool("last", &json!({}), LONG).unwrap();
    client
}

#[test]
fn a_new_session_starts_with_the_whole_handshake() {
    let mock = forgetful(&[]);
    let mut client = after_last_call(&mock);
    let before = mock.requests();
    assert_eq!(call(&mut client).unwrap().text, "done");
    assert_eq!(client.take_violations(), [""; 0]);
    let mut posts = mock.requests().split_off(before.len());
    posts.retain(|request| request.method == "POST");
    let steps: Vec<_> =
        posts.iter().map(|it| (it.body["method"].as_str().unwrap(), it.header("mcp-session-id"))).collect();
    assert_eq!(
        steps,
        [
            ("tools/call", Some("session-1")),
            ("initialize", None),
            ("notifications/initialized", Some("session-2")),
            ("tools/call", Some("session-2")),
        ]
    );
    assert_eq!(posts[1].body, before[0].body);
}

#[test]
fn a_request_is_sent_again_only_once() {
    let mock = Mock::on_call(|_, wire| wire.respond(404, "", ""));
    let mut client = Client::connect(Box::new(renewing(&mock)), ClientOptions::default(), LONG).unwrap();
    assert_eq!(http_error(call(&mut client)), HttpError::SessionEnded);
    assert_eq!(mock.requests().into_iter().filter(Request::is_call).count(), 2);
}

#[test]
fn the_next_request_tries_again_after_a_refused_handshake() {
    let mock = forgetful(&[2]);
    let mut client = after_last_call(&mock);
    assert_eq!(http_error(call(&mut client)), HttpError::SessionEnded);
    assert_eq!(call(&mut client).unwrap().text, "done");
}

#[test]
fn requests_that_fail_together_share_one_new_session() {
    let mock = forgetful(&[]);
    let mut transport = renewing(&mock);
    let mut ask = |requests: &[(&str, &str)]| {
        for (id, (method, name)) in requests.iter().enumerate() {
            let request = json!({"jsonrpc": "2.0", "id": id, "method": method, "params": {"name": name}});
            transport.send(&request).unwrap();
        }
        let mut arrived = Vec::new();
        while arrived.len() < requests.len() {
            arrived.extend(transport.receive(LONG).unwrap());
        }
        for incoming in arrived {
            assert!(matches!(incoming, Incoming::Message(Message::Response { outcome: Ok(_), .. })));
        }
    };
    ask(&[("initialize", "")]);
    ask(&[("tools/call", "last")]);
    ask(&[("tools/call", "t"); 4]);
    assert_eq!(mock.requests().iter().filter(|request| request.body["method"] == "initialize").count(), 2);
}

#[test]
fn a_session_header_means_nothing_under_http_sse() {
    let (answer, answers) = mpsc::channel();
    let answers = Mutex::new(answers);
    let mock = Mock::new(move |request, wire| match (request.method.as_str(), request.target.as_str()) {
        ("GET", _) => {
            wire.open_stream();
            wire.write("event: endpoint\ndata: /messages\n\n");
            for response in answers.lock().unwrap().iter().take(2) {
                wire.event(&response);
            }
            wire.stall();
        }
        (_, "/messages") => {
            wire.respond(202, "Mcp-Session-Id: stray\r\n", "");
            if !request.body["id"].is_null() {
                answer.send(request.usual_response()).unwrap();
            }
        }
        _ => wire.respond(405, "", ""),
    });
    assert_eq!(call(&mut mock.client()).unwrap().text, "done");
    assert!(mock.requests().iter().all(|request| request.header("mcp-session-id").is_none()));
}
