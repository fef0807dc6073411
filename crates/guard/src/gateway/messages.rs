//! Anthropic's messages.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::api::{Api, ToolCall, Turn, items, named_events, text_of};

pub(crate) struct Messages;

fn call_of(block: &Value) -> Option<ToolCall> {
    (block["type"] == "tool_use").then(|| ToolCall::new(&block["id"], &block["name"], &block["input"]))
}

impl Api for Messages {
    fn turns(&self, request: &Value) -> Vec<(String, Turn)> {
        let mut turns = vec![("/system".to_owned(), Turn::System(text_of(&request["system"])))];
        for (index, message) in items(&request["messages"]).iter().enumerate() {
            let (pointer, is_users) = (format!("/messages/{index}/content"), message["role"] == "user");
            turns.extend(
                message["content"]
                    .as_str()
                    .filter(|_| is_users)
                    .map(|text| (pointer.clone(), Turn::User(text.to_owned()))),
            );
            for (index, block) in items(&message["content"]).iter().enumerate() {
                turns.extend(match block["type"].as_str().unwrap_or_default() {
                    "text" if is_users => {
                        Some((format!("{pointer}/{index}/text"), Turn::User(text_of(&block["text"]))))
                    }
                    kind if kind.ends_with("tool_result") => Some((
                        format!("{pointer}/{index}/content"),
                        Turn::Result { id: text_of(&block["tool_use_id"]), text: text_of(&block["content"]) },
                    )),
                    _ => call_of(block).map(|call| (String::new(), Turn::Call(call))),
                });
            }
        }
        turns
    }

    fn calls(&self, response: &Value) -> Vec<ToolCall> {
        items(&response["content"]).iter().filter_map(call_of).collect()
    }

    fn refuse(&self, response: &mut Value, text: &str) {
        let kept = items(&response["content"]).iter().filter(|block| call_of(block).is_none()).cloned();
        (response["content"], response["stop_reason"]) =
            (kept.chain([json!({"type": "text", "text": text})]).collect(), "end_turn".into());
    }

    fn starts_a_call(&self, event: &Value) -> bool {
        call_of(&event["content_block"]).is_some() || !self.calls(&event["message"]).is_empty()
    }

    fn streamed_calls(&self, held: &[Value]) -> Vec<ToolCall> {
        let mut calls: BTreeMap<Option<u64>, (ToolCall, String)> = BTreeMap::new();
        for event in held {
            calls.extend(
                call_of(&event["content_block"]).map(|call| (event["index"].as_u64(), (call, String::new()))),
            );
            if let Some((_, pieces)) = calls.get_mut(&event["index"].as_u64()) {
                *pieces += event["delta"]["partial_json"].as_str().unwrap_or_default();
            }
        }
        let whole = calls.into_values().map(|(call, pieces)| {
            if pieces.is_empty() { call } else { ToolCall { arguments: pieces, ..call } }
        });
        whole.chain(held.iter().flat_map(|event| self.calls(&event["message"]))).collect()
    }

    fn streamed_refusal(&self, held: &[Value], text: &str) -> String {
        let index = held.first().and_then(|event| event["index"].as_u64()).unwrap_or(0);
        let usage =
            held.iter().find_map(|event| event.get("usage")).cloned().unwrap_or(json!({"output_tokens": 0}));
        named_events([
            json!({"type": "content_block_start", "index": index, "content_block": {"type": "text", "text": ""}}),
            json!({"type": "content_block_delta", "index": index, "delta": {"type": "text_delta", "text": text}}),
            json!({"type": "content_block_stop", "index": index}),
            json!({"type": "message_delta", "delta": {"stop_reason": "end_turn", "stop_sequence": null}, "usage": usage}),
            json!({"type": "message_stop"}),
        ])
    }
}
