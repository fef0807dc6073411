//! Ways in which a message that can be read still breaks JSON-RPC.

use serde_json::Value;

/// The client drops this one under the revision that has batches.
pub(crate) const BATCH: &str = "The server sent a batch, which only revision 2025-03-26 allows.";
pub(super) const STRAY: &str = "The server wrote something other than messages to its standard output.";

pub(super) fn of_message(message: &Value) -> Option<&'static str> {
    let result = message.get("result");
    let error = message.get("error");
    Some(match (result, error) {
        _ if message["jsonrpc"] != "2.0" => "A message lacks `\"jsonrpc\": \"2.0\"`.",
        (Some(_), Some(_)) => "A response has both a `result` and an `error`.",
        (Some(result), None) if !result.is_object() => "A response's `result` is not an object.",
        (None, Some(error)) if !(error["code"].is_i64() && error["message"].is_string()) => {
            "A response's `error` lacks an integer `code` or a string `message`."
        }
        _ => return None,
    })
}
