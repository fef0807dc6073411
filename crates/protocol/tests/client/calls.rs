use serde_json::{Value, json};
use toolcanary_protocol::limits::MAX_INPUT_ROUNDS;
use toolcanary_protocol::{ClientOptions, Error, RpcError};

use crate::peer::*;

#[test]
fn the_text_of_a_reply_comes_from_wherever_it_is() {
    let blocks = json!([
        {"type": "text", "text": "a"},
        {"type": "image", "data": "AAAA"},
        {"type": "resource", "resource": {"uri": "file:///b", "text": "b"}},
    ]);
    for (result, expected, is_error) in [
        (json!({"content": blocks, "structuredContent": {"n": 1}}), "a\nb", false),
        (json!({"content": [], "structuredContent": {"n": 1}}), r#"{"n":1}"#, false),
        (json!({"content": "bare", "isError": true}), "bare", true),
        (Value::Null, "", false),
    ] {
        talk(
            |peer| {
                peer.serve("tools/call", result.clone());
            },
            |client| {
                let reply = client.call_tool("t", &json!({}), LONG).unwrap();
                assert_eq!((&*reply.text, reply.is_error, &reply.result), (expected, is_error, &result));
            },
        );
    }
}

#[test]
fn an_rpc_error_is_a_reply_with_any_form_of_id() {
    let forms: [fn(&Value) -> Value; 3] = [Value::clone, |id| id.to_string().into(), |_| Value::Null];
    for form in forms {
        let server = |peer: &mut Peer| {
            for _ in 0..2 {
                let request = peer.expect("tools/call");
                peer.refuse(&json!({"id": form(&request["id"])}), error(-32602));
            }
            peer.ignore_the_rest();
        };
        talk(server, |client| {
            for _ in 0..2 {
                let reply = client.call_tool("t", &json!({}), LONG).unwrap();
                assert_eq!((reply.is_error, &*reply.text), (true, "no"));
                assert_eq!(reply.rpc_error, Some(RpcError { code: -32602, message: "no".into() }));
            }
        });
    }
}

#[test]
fn logs_notifications_and_echoes_are_passed_over() {
    let server = |peer: &mut Peer| {
        let request = peer.expect("tools/call");
        peer.write(format!("working\r\nreceived {request}\n"));
        peer.send(json!({"jsonrpc": "2.0", "method": "notifications/progress", "params": {}}));
        peer.ask("ping");
        peer.reply(&request, text("done"));
    };
    talk(server, |client| {
        assert_eq!(call(client), "done");
        assert_eq!(client.stray_output(), "working\nreceived\n");
    });
}

#[test]
fn requests_from_the_server_are_answered() {
    let server = |peer: &mut Peer| {
        peer.greet("2025-06-18");
        let request = peer.expect("tools/call");
        assert_eq!(peer.ask("roots/list")["result"], json!({"roots": [{"uri": "file:///my%20caf%C3%A9"}]}));
        assert_eq!(peer.ask("sampling/createMessage")["result"]["content"]["text"], "OK");
        assert_eq!(peer.ask("elicitation/create")["result"], json!({"action": "decline"}));
        assert_eq!(peer.ask("ping")["result"], json!({}));
        assert_eq!(peer.ask("unknown")["error"]["code"], -32601);
        peer.reply(&request, text("done"));
    };
    let options = ClientOptions { roots: vec!["/my café".into()], ..ClientOptions::default() };
    talk_with(options, server, |client| assert_eq!(call(client), "done"));
}

#[test]
fn each_round_of_input_repeats_the_call_with_its_own_answers() {
    let server = |peer: &mut Peer| {
        let requests = json!({"q": {"method": "elicitation/create"}});
        peer.serve("tools/call", json!({"resultType": "input_required", "inputRequests": requests}));
        let second = peer.serve("tools/call", json!({"resultType": "input_required", "requestState": "s"}));
        assert_eq!(second["inputResponses"], json!({"q": {"action": "decline"}}));
        let third = peer.serve("tools/call", text("done"));
        assert_eq!((&third["name"], &third["requestState"]), (&json!("t"), &json!("s")));
        assert_eq!(third.get("inputResponses"), None);
    };
    talk_in(MODERN, server, |client| assert_eq!(call(client), "done"));
}

#[test]
fn rounds_of_input_are_bounded() {
    let server = |peer: &mut Peer| {
        for _ in 0..=MAX_INPUT_ROUNDS {
            peer.serve("tools/call", json!({"resultType": "input_required", "requestState": "s"}));
        }
    };
    talk_in(MODERN, server, |client| {
        let reply = client.call_tool("t", &json!({}), LONG).unwrap();
        assert_eq!(
            (reply.is_error, &*reply.text),
            (true, "the server still asked for input after 16 rounds")
        );
    });
}

#[test]
fn a_tool_that_requires_a_task_is_polled_to_its_result() {
    let server = |peer: &mut Peer| {
        let capabilities = json!({"tools": {}, "tasks": {"requests": {"tools": {"call": {}}}}});
        peer.serve("initialize", json!({"protocolVersion": "2025-11-25", "capabilities": capabilities}));
        peer.expect("notifications/initialized");
        let tools = json!([{"name": "t", "execution": {"taskSupport": "required"}}, tool("plain")]);
        peer.serve("tools/list", json!({"tools": tools}));
        let created = json!({"task": {"taskId": "7", "status": "working", "pollInterval": 60_000}});
        assert_eq!(peer.serve("tools/call", created)["task"], json!({}));
        assert_eq!(peer.serve("tasks/get", json!({"status": "working"})), json!({"taskId": "7"}));
        peer.serve("tasks/get", json!({"status": "completed"}));
        assert_eq!(peer.serve("tasks/result", text("done")), json!({"taskId": "7"}));
        assert_eq!(peer.serve("tools/call", text("plain")).get("task"), None);
    };
    talk_with(ClientOptions::default(), server, |client| {
        assert_eq!(call(client), "done");
        assert_eq!(client.call_tool("plain", &json!({}), LONG).unwrap().text, "plain");
    });
}

#[test]
fn a_late_reply_is_not_taken_for_the_next() {
    let server = |peer: &mut Peer| {
        let first = peer.expect("tools/call");
        let second = peer.expect("tools/call");
        peer.reply(&first, text("late"));
        peer.reply(&second, text("second"));
    };
    talk(server, |client| {
        assert!(matches!(client.call_tool("t", &json!({}), SHORT), Err(Error::Timeout)));
        assert_eq!(call(client), "second");
        assert!(matches!(client.keep_waiting(LONG), Err(Error::NoCall)));
    });
}

#[test]
fn a_reply_that_comes_during_a_ping_is_kept() {
    let server = |peer: &mut Peer| {
        let request = peer.expect("tools/call");
        let ping = peer.expect("ping");
        peer.reply(&request, text("slow"));
        peer.refuse(&ping, error(-32601));
    };
    talk(server, |client| {
        assert!(matches!(client.call_tool("t", &json!({}), SHORT), Err(Error::Timeout)));
        assert!(matches!(client.keep_waiting(SHORT), Err(Error::Timeout)));
        client.ping(LONG).unwrap();
        assert_eq!(client.keep_waiting(LONG).unwrap().text, "slow");
    });
}

#[test]
fn any_request_can_be_sent_with_its_own_meta() {
    let server = |peer: &mut Peer| {
        let meta = &peer.serve("prompts/list", json!({"prompts": []}))["_meta"];
        assert_eq!(meta["progressToken"], 1);
        assert_eq!(meta["io.modelcontextprotocol/protocolVersion"], MODERN);
        peer.fail("other", json!("plain text"));
    };
    talk_in(MODERN, server, |client| {
        let params = json!({"_meta": {"progressToken": 1}});
        assert_eq!(client.request("prompts/list", params, LONG).unwrap(), Ok(json!({"prompts": []})));
        assert_eq!(client.request("other", json!([1]), LONG).unwrap().unwrap_err().message, "plain text");
    });
}
