//! Malformed and out-of-order messages. None names a real tool or asks for any work.

use serde_json::{Value, json};

use crate::message::VERSION_KEY;
use crate::revision::Revision;

/// Past the recursion limits of common parsers, and still a small message.
const DEPTH: usize = 5000;

/// A message that a server should refuse or ignore, and survive.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct MalformedMessage {
    /// In kebab case, and the same in every release.
    pub name: &'static str,
    /// A noun phrase.
    pub what: &'static str,
    /// Never holds a line break.
    pub bytes: Vec<u8>,
    /// To be sent as [`ClientOptions::opening`](crate::ClientOptions::opening).
    pub before_handshake: bool,
}

/// The malformed messages for a server that speaks `revision`, always in the same order.
pub fn malformed_messages(revision: Revision) -> Vec<MalformedMessage> {
    let request = |method: &str, mut params: Value| {
        if !revision.has_handshake() {
            params["_meta"] =
                json!({VERSION_KEY: revision.as_str(), "io.modelcontextprotocol/clientCapabilities": {}});
        }
        json!({"jsonrpc": "2.0", "id": "odd", "method": method, "params": params})
    };
    let list = request("tools/list", json!({}));
    let with = |key: &str, value: Value| {
        let mut message = list.clone();
        message[key] = value;
        message
    };
    let notice = |method: &str, params: Value| json!({"jsonrpc": "2.0", "method": method, "params": params});
    let cancel = |id: Value| notice("notifications/cancelled", json!({"requestId": id}));
    let initialize = |version: Value| {
        let client = json!({"name": "toolcanary", "version": "0"});
        let params = json!({"protocolVersion": version, "capabilities": {}, "clientInfo": client});
        json!({"jsonrpc": "2.0", "id": "odd", "method": "initialize", "params": params})
    };
    // JSON that no `Value` can hold goes where a cursor would be.
    let spliced = |raw: &[u8]| {
        let text = request("tools/list", json!({"cursor": "@"})).to_string();
        let (before, after) = text.split_once("\"@\"").unwrap_or_default();
        [before.as_bytes(), raw, after.as_bytes()].concat()
    };
    let cut = br#"{"jsonrpc":"2.0","id":"odd","method":"tools/li"#.to_vec();
    let stray_result = json!({"jsonrpc": "2.0", "id": "odd", "result": {}});
    let stray_error = json!({"jsonrpc": "2.0", "id": null, "error": {"code": -32603, "message": "odd"}});
    let no_tool = "toolcanary-no-such-tool";
    let handshake_revision = revision.min(Revision::V2025_11_25).as_str();
    let deep = "[".repeat(DEPTH) + &"]".repeat(DEPTH);
    let bare = |method: &str| json!({"jsonrpc": "2.0", "id": "odd", "method": method});

    let raw_after = [
        ("cut-json", "JSON that ends in the middle", cut.clone()),
        ("not-json", "plain text", b"hello".to_vec()),
        ("empty-message", "an empty message", Vec::new()),
        ("invalid-utf8", "a string that is not UTF-8", spliced(b"\"\xff\xfe\"")),
        ("lone-surrogate", "a string with half of a surrogate pair", spliced(br#""\ud800""#)),
        ("huge-number", "a number too large for a float", spliced(b"1e999")),
        ("deep-nesting", "arrays nested 5,000 deep", spliced(deep.as_bytes())),
    ];
    let after = [
        ("null-message", "`null` in place of a message", Value::Null),
        ("empty-object", "an object with no members", json!({})),
        ("wrong-jsonrpc-version", "a request of JSON-RPC 1.0", with("jsonrpc", json!("1.0"))),
        ("null-id", "a request whose id is null", with("id", Value::Null)),
        ("object-id", "a request whose id is an object", with("id", json!({"odd": 1}))),
        ("numeric-method", "a request whose method is a number", with("method", json!(7))),
        ("unknown-method", "a request for an unknown method", request("toolcanary/unknown", json!({}))),
        ("string-params", "a request whose params are a string", with("params", json!("odd"))),
        ("string-meta", "a request whose `_meta` is a string", with("params", json!({"_meta": "odd"}))),
        ("call-without-params", "a `tools/call` with no params", bare("tools/call")),
        (
            "call-with-wrong-types",
            "a `tools/call` whose name is a number and whose arguments are a list",
            request("tools/call", json!({"name": 7, "arguments": []})),
        ),
        (
            "unknown-tool",
            "a call of a tool that does not exist",
            request("tools/call", json!({"name": no_tool, "arguments": {}})),
        ),
        (
            "bad-cursor",
            "a page cursor that the server never gave",
            request("tools/list", json!({"cursor": "toolcanary-no-such-page"})),
        ),
        ("empty-batch", "a batch of nothing", json!([])),
        ("mixed-batch", "a batch of a request, a number and null", json!([list, 7, null])),
        ("response-to-nothing", "a response to a request that was never made", stray_result.clone()),
        ("error-to-nothing", "an error with no id", stray_error),
        (
            "cancel-nothing",
            "the cancellation of a request that was never made",
            cancel(json!("toolcanary-no-such-request")),
        ),
        ("cancel-with-wrong-type", "a cancellation whose request id is a list", cancel(json!([]))),
        (
            "unknown-notification",
            "a notification of an unknown kind",
            notice("notifications/toolcanary", json!({})),
        ),
        (
            "second-initialize",
            "an `initialize` in the middle of a conversation",
            initialize(handshake_revision.into()),
        ),
    ];
    let raw_before = ("cut-json-first", "JSON that ends in the middle, as the first message", cut);
    let before = [
        ("response-first", "a response as the first message", stray_result),
        ("request-before-initialize", "a `tools/list` before any handshake", bare("tools/list")),
        ("initialize-with-wrong-types", "an `initialize` whose revision is a number", initialize(7.into())),
    ];
    let sent = |before_handshake| {
        move |(name, what, bytes)| MalformedMessage { name, what, bytes, before_handshake }
    };
    let written = |(name, what, message): (_, _, Value)| (name, what, message.to_string().into_bytes());
    let after = raw_after.into_iter().chain(after.map(written));
    let before = [raw_before].into_iter().chain(before.map(written));
    after.map(sent(false)).chain(before.map(sent(true))).collect()
}
