//! What the transport sends.

use serde_json::json;
use toolcanary_protocol::Revision;

use crate::mock::{LONG, Mock, Request, SESSION, TOKEN, call};

#[test]
fn a_session_is_named_in_each_later_request_and_ended() {
    let mock = Mock::new(|request, wire| wire.as_usual(request));
    call(&mut mock.client()).unwrap();
    // The client does not wait long for its farewell to be heard.
    for _ in 0..1000 {
        if mock.requests().iter().all(|request| request.method != "DELETE") {
            std::thread::sleep(LONG / 6000);
        }
    }
    let requests = mock.requests();
    let mut methods: Vec<_> = requests.iter().map(|request| request.method.as_str()).collect();
    methods.sort();
    assert_eq!(methods, ["DELETE", "GET", "POST", "POST", "POST"]);
    assert!(requests.iter().all(|request| request.header("authorization").unwrap().ends_with(TOKEN)));
    assert_eq!(requests[0].header("mcp-session-id"), None);
    for request in &requests[1..] {
        assert_eq!(request.header("mcp-session-id"), Some(SESSION));
        assert_eq!(request.header("mcp-protocol-version"), Some("2025-11-25"));
    }
}

#[test]
fn a_2026_request_repeats_its_method_name_and_marked_arguments_in_headers() {
    let mock = Mock::new(|request, wire| {
        let marked = |kind| json!({"properties": {"region": {"type": kind, "x-mcp-header": "Region"}}});
        let result = match request.body["method"].as_str().unwrap() {
            "initialize" => {
                let error = json!({"code": -32022, "message": "no", "data": {"supported": ["2026-07-28"]}});
                return wire.json(400, &json!({"jsonrpc": "2.0", "id": request.body["id"], "error": error}));
            }
            "server/discover" => json!({"supportedVersions": ["2026-07-28"], "capabilities": {"tools": {}}}),
            "tools/list" => json!({"tools": [
                {"name": "t", "inputSchema": marked("string")},
                {"name": "invalid", "inputSchema": marked("object")},
            ]}),
            _ => json!({"resultType": "complete", "content": []}),
        };
        wire.json(200, &request.result(result));
    });
    let mut client = mock.client();
    assert_eq!(client.revision(), Revision::V2026_07_28);
    for (region, header) in [("north", "north"), ("a\r\nb", "=?base64?YQ0KYg==?=")] {
        client.call_tool("t", &json!({"region": region}), LONG).unwrap();
        let request = mock.requests().into_iter().rfind(Request::is_call).unwrap();
        assert_eq!(request.header("mcp-protocol-version"), Some("2026-07-28"));
        assert_eq!(request.header("mcp-method"), Some("tools/call"));
        assert_eq!(request.header("mcp-name"), Some("t"));
        assert_eq!(request.header("mcp-param-region"), Some(header));
    }
    let list = client.list_tools(LONG).unwrap();
    assert_eq!(list.tools.len(), 1);
    assert!(list.left_out[0].starts_with("\"invalid\" is left out"));
}

#[test]
fn a_raw_message_returns_what_the_server_says_to_it() {
    let refusal = json!({"jsonrpc": "2.0", "id": null, "error": {"code": -32700, "message": "Parse error"}});
    let sent = refusal.clone();
    let mock = Mock::new(move |request, wire| match request.body.as_i64() {
        Some(400) => wire.json(400, &sent),
        Some(status) => wire.respond(status as u16, "", ""),
        None => wire.as_usual(request),
    });
    let mut client = mock.client();
    assert_eq!(client.send_raw(b"400", LONG).unwrap(), [refusal]);
    for status in ["202", "404", "500"] {
        assert!(client.send_raw(status.as_bytes(), LONG).unwrap().is_empty());
    }
    assert_eq!(call(&mut client).unwrap().text, "done");
}

#[test]
fn an_event_that_is_no_message_is_a_violation() {
    let mock = Mock::on_call(|request, wire| {
        wire.open_stream();
        wire.write("data: hello\n\n");
        wire.event(&request.usual_response());
    });
    let mut client = mock.client();
    assert_eq!(call(&mut client).unwrap().text, "done");
    assert_eq!(client.take_violations(), ["The server sent an event that is not a JSON-RPC message."]);
}
