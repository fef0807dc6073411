//! The JSON-RPC messages that the proxy writes itself, and how it reads ids and replies.

use serde_json::{Value, json};
use toolcanary_protocol::exact;

use crate::call::Call;
use crate::ids;

pub(super) const VERSION_KEY: &str = "io.modelcontextprotocol/protocolVersion";
pub(super) const PARSE_ERROR: i64 = -32700;
pub(super) const INVALID_REQUEST: i64 = -32600;
pub(super) const INTERNAL_ERROR: i64 = -32603;
/// Starts the ids and the states that are the guard's own.
pub(super) const OWN_PREFIX: &str = "toolcanary-";
/// Below this, a float tells any two integers apart.
const MAX_EXACT_FLOAT: f64 = (1_u64 << 53) as f64;

/// One form for an id, since some clients take `1`, `1.0` and `"1"` for the same.
pub(super) fn key_of(id: &Value) -> String {
    let small = exact::plain(id).as_f64().filter(|number| number.abs() < MAX_EXACT_FLOAT);
    match (small, exact::wrapped(id).or(id.as_str())) {
        (Some(number), _) => number.to_string(),
        (None, Some(text)) => text.to_owned(),
        (None, None) => exact::to_text(id),
    }
}

/// Whether the request is of a revision from 2026 on, which has no handshake.
pub(super) fn is_modern(request: &Value) -> bool {
    request["params"]["_meta"][VERSION_KEY].is_string()
}

pub(super) fn is_own_response(message: &Value) -> bool {
    message["method"].is_null() && message["id"].as_str().is_some_and(|id| id.starts_with(OWN_PREFIX))
}

pub(super) fn error(id: &Value, code: i64, message: &str) -> Value {
    json!({"jsonrpc": "2.0", "id": id, "error": {"code": code, "message": message}})
}

/// A failure that a model gets to read, where the request allows that.
pub(super) fn failure(request: &Value, text: &str) -> Value {
    let is_for_a_task = request["method"] == "tasks/result";
    if !is_for_a_task && (request["method"] != "tools/call" || !request["params"]["task"].is_null()) {
        return error(&request["id"], INVALID_REQUEST, text);
    }
    let mut result = json!({"content": [{"type": "text", "text": text}], "isError": true});
    if is_for_a_task {
        result["_meta"] =
            json!({"io.modelcontextprotocol/related-task": {"taskId": request["params"]["taskId"]}});
    }
    if is_modern(request) {
        result["resultType"] = "complete".into();
    }
    json!({"jsonrpc": "2.0", "id": request["id"], "result": result})
}

pub(super) fn own_request(method: &str, params: Value) -> Value {
    let id = format!("{OWN_PREFIX}{}", ids::nonce());
    json!({"jsonrpc": "2.0", "id": id, "method": method, "params": params})
}

/// A request of the guard's own for the call, in the revision of the client's request `like`.
pub(super) fn own_call(call: &Call, like: &Value) -> Value {
    let arguments = call.as_sent();
    let (method, mut params) = match (call.tool(), &call.callee.definition) {
        (method @ "resources/read", None) => (method, json!({"uri": arguments["uri"]})),
        (method @ "prompts/get", None) => {
            (method, json!({"name": arguments["name"], "arguments": arguments["arguments"]}))
        }
        (tool, _) => ("tools/call", json!({"name": tool, "arguments": arguments})),
    };
    if let Some(fields) = params.as_object_mut() {
        fields.retain(|_, value| !value.is_null());
    }
    if is_modern(like)
        && let Some(mut meta) = like["params"]["_meta"].as_object().cloned()
    {
        meta.shift_remove("progressToken");
        params["_meta"] = meta.into();
    }
    own_request(method, params)
}

/// Whether the request is answered with a task.
pub(super) fn polls(request: &Value) -> bool {
    request["method"].as_str().is_some_and(|method| method.starts_with("tasks/") && method != "tasks/result")
}
