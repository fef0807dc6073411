//! Anthropic's messages.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::{Api, ClientApi, Completion, ToolCall, Turn, items, named_events, text_of};

/// The Messages API.
pub struct Messages;

fn call_of(block: &Value) -> Option<ToolCall> {
    (block["type"] == "tool_use").then(|| ToolCall::new(&block["id"], &block["name"], &block["input"]))
}

impl Api for Messages {
    fn path(&self) -> &'static str {
        "/messages"
    }

    fn tool(&self, name: &str, description: &str, schema: &Value) -> Value {
        json!({"name": name, "description": description, "input_schema": schema})
    }

    fn turns(&self, request: &Value) -> Vec<(String, Turn)> {
        let mut turns = vec![("/system".to_owned(), Turn::System(text_of(&request["system"])))];
        for (index, message) in items(&request["messages"]).iter().enumerate() {
            let pointer = format!("/messages/{index}/content");
            let is_users = message["role"] == "user";
            if is_users && let Some(text) = message["content"].as_str() {
                turns.push((pointer.clone(), Turn::User(text.to_owned())));
            }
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
        response["content"] = kept.chain([json!({"type": "text", "text": text})]).collect();
        response["stop_reason"] = "end_turn".into();
    }

    fn starts_a_call(&self, event: &Value) -> bool {
        call_of(&event["content_block"]).is_some() || !self.calls(&event["message"]).is_empty()
    }

    fn streamed_calls(&self, held: &[Value]) -> Vec<ToolCall> {
        let mut calls: BTreeMap<Option<u64>, (ToolCall, String)> = BTreeMap::new();
        for event in held {
            if let Some(call) = call_of(&event["content_block"]) {
                calls.insert(event["index"].as_u64(), (call, String::new()));
            }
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
        let no_usage = json!({"output_tokens": 0});
        let usage = held.iter().find_map(|event| event.get("usage")).unwrap_or(&no_usage);
        let block = json!({"type": "text", "text": ""});
        let piece = json!({"type": "text_delta", "text": text});
        let end = json!({"stop_reason": "end_turn", "stop_sequence": null});
        named_events([
            json!({"type": "content_block_start", "index": index, "content_block": block}),
            json!({"type": "content_block_delta", "index": index, "delta": piece}),
            json!({"type": "content_block_stop", "index": index}),
            json!({"type": "message_delta", "delta": end, "usage": usage}),
            json!({"type": "message_stop"}),
        ])
    }
}

impl ClientApi for Messages {
    fn headers(&self) -> Vec<(String, String)> {
        let mut headers = super::json_headers();
        headers.push(("anthropic-version".to_owned(), "2026-10-21".to_owned()));
        headers
    }

    fn request(&self, model: &str, system: &str, messages: &[Value]) -> Value {
        json!({"model": model, "system": system, "messages": messages})
    }

    /// Servers that imitate this API may ignore the format, so the system prompt has the schema too.
    fn require_schema(&self, request: &mut Value, _: &str, schema: &Value) {
        let system = text_of(&request["system"]);
        request["system"] = format!("{system}\n\nAnswer with JSON alone, in this schema: {schema}").into();
        let format = json!({"type": "json_schema", "schema": without_limits(schema)});
        request["output_config"] = json!({"format": format});
    }

    fn completion(&self, response: &Value) -> Completion {
        let texts = items(&response["content"]).iter().filter_map(|block| block["text"].as_str());
        let count = |key: &str| response["usage"][key].as_u64();
        let cached = ["cache_read_input_tokens", "cache_creation_input_tokens"].into_iter().filter_map(count);
        let input = count("input_tokens").map(|own| cached.fold(own, u64::saturating_add));
        let text = texts.map(str::to_owned).reduce(|all, next| all + &next);
        let stop_reason = response["stop_reason"].as_str().unwrap_or_default().to_owned();
        Completion { text, stop_reason, tokens: input.zip(count("output_tokens")) }
    }

    fn follow_up(&self, response: &Value, results: &[(String, String)]) -> Vec<Value> {
        let block = |(id, text): &(_, _)| json!({"type": "tool_result", "tool_use_id": id, "content": text});
        vec![
            json!({"role": "assistant", "content": response["content"]}),
            json!({"role": "user", "content": Value::from_iter(results.iter().map(block))}),
        ]
    }
}

/// This API refuses a schema that limits lengths.
fn without_limits(schema: &Value) -> Value {
    let Value::Object(fields) = schema else { return schema.clone() };
    let kept = fields.iter().filter(|(key, _)| !["maxItems", "maxLength"].contains(&key.as_str()));
    kept.map(|(key, field)| (key.clone(), without_limits(field))).collect()
}
