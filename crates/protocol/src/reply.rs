//! A parsed view of what a tool answered.

use serde_json::Value;

use crate::message::RpcError;

/// The answer to a tool call.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Reply {
    /// The server said that the call failed, with `isError` or a JSON-RPC error.
    pub is_error: bool,
    pub rpc_error: Option<RpcError>,
    /// All text blocks and embedded text resources, a line apart; else `structuredContent` as JSON; or the
    /// JSON-RPC error's message. For a resource its contents, and for a prompt its messages.
    pub text: String,
    /// The whole `result`, or the whole `error` with its `data`.
    pub result: Value,
}

impl Reply {
    /// A failure that is told in these words.
    pub fn failure(text: String) -> Reply {
        Reply { is_error: true, text, ..Reply::default() }
    }

    /// From a response's `result`, or its `error`.
    pub fn from_outcome(outcome: Result<Value, Value>) -> Reply {
        match outcome {
            Ok(result) => {
                Reply { is_error: result["isError"] == true, rpc_error: None, text: text_of(&result), result }
            }
            Err(result) => {
                let error = RpcError::from_json(&result);
                Reply { is_error: true, text: error.message.clone(), rpc_error: Some(error), result }
            }
        }
    }
}

fn text_of(result: &Value) -> String {
    // Servers written without an SDK also send one block, or a bare string, in place of a list.
    let listed = ["content", "contents", "messages"].into_iter().find_map(|key| result.get(key));
    let blocks = match listed.unwrap_or(result) {
        Value::Array(blocks) => blocks.as_slice(),
        single => std::slice::from_ref(single),
    };
    let texts: Vec<&str> = blocks
        .iter()
        // A prompt's message holds its block.
        .map(|item| if item["role"].is_string() { item.get("content").unwrap_or(item) } else { item })
        .filter_map(|block| block["text"].as_str().or(block["resource"]["text"].as_str()).or(block.as_str()))
        .collect();
    match &result["structuredContent"] {
        structured if !structured.is_null() && texts.iter().all(|text| text.is_empty()) => {
            structured.to_string()
        }
        _ => texts.join("\n"),
    }
}
