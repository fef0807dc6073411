//! Anthropic's messages.

use std::collections::BTreeMap;

use serde_json::{Value, json};
use toolcanary_protocol::exact;

use super::content::{overwrite, text_in};
use super::{Api, ClientApi, Completion, Thread, ToolCall, Turn, is_authors, items, named_events, text_of};

/// The Messages API.
pub struct Messages;

/// The calls that the provider has made already.
const HOSTED_CALLS: &[&str] = &["server_tool_use", "mcp_tool_use"];
/// Blocks that hold the model's own words, a setting, or tools, which are judged as definitions.
const OTHER_BLOCKS: &[&str] =
    &["compaction", "fallback", "tool_addition", "tool_removal", "mcp_tool_listing"];

/// A block of a new kind counts as a call if it looks like one.
fn call_of(block: &Value) -> Option<ToolCall> {
    let kind = block["type"].as_str().filter(|kind| !HOSTED_CALLS.contains(kind))?;
    let is_call = kind.ends_with("_use") || block.get("name").is_some() && block.get("input").is_some();
    let name = block.get("name").unwrap_or(&block["type"]);
    is_call.then(|| ToolCall::new(block, &block["id"], name, block.get("input").unwrap_or(block)))
}

fn turn_of(block: &Value, role: &Value, pointer: String) -> Option<(String, Turn)> {
    let kind = block["type"].as_str().unwrap_or_default();
    if kind.ends_with("tool_result") {
        let text = text_in(&block["content"]);
        return Some((pointer, Turn::Result { id: text_of(&block["tool_use_id"]), text }));
    }
    if let Some(call) = call_of(block).filter(|_| kind == "tool_use" || role == "assistant") {
        return Some((pointer, Turn::Call(call)));
    }
    if HOSTED_CALLS.contains(&kind) || OTHER_BLOCKS.contains(&kind) {
        return None;
    }
    if !is_authors(block) {
        return Turn::other(&block["type"], pointer, block);
    }
    match block.get("text") {
        Some(text) => said_by(role, format!("{pointer}/text"), text),
        None => said_by(role, pointer, block).filter(|_| block.is_string()),
    }
}

fn said_by(role: &Value, pointer: String, text: &Value) -> Option<(String, Turn)> {
    match role.as_str() {
        Some("user") => Some((pointer, Turn::User(text_of(text)))),
        Some("system") => Some((pointer, Turn::System(text_of(text)))),
        Some("assistant") => None,
        _ => Turn::other(role, pointer, text),
    }
}

fn result_block((call, text): &(ToolCall, String)) -> Value {
    json!({"type": "tool_result", "tool_use_id": call.id, "content": text})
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
            let role = &message["role"];
            let Some(blocks) = message["content"].as_array() else {
                turns.extend(
                    said_by(role, pointer, &message["content"]).filter(|_| !message["content"].is_null()),
                );
                continue;
            };
            let blocks = blocks.iter().enumerate();
            turns.extend(
                blocks.filter_map(|(index, block)| turn_of(block, role, format!("{pointer}/{index}"))),
            );
        }
        turns
    }

    fn replace(&self, turn: &mut Value, text: &str) {
        match turn["type"].as_str().unwrap_or_default() {
            "tool_result" | "mcp_tool_result" => turn["content"] = text.into(),
            // Its pages are encrypted, and have no field that could take a text.
            "web_search_tool_result" => {
                turn["content"] =
                    json!({"type": "web_search_tool_result_error", "error_code": "unavailable"});
            }
            _ => overwrite(turn, text),
        }
    }

    fn thread<'a>(&self, request: &'a Value) -> Option<Thread<'a>> {
        let thread = &request["thread"];
        thread.is_object().then(|| Thread { previous: thread["previous_message_id"].as_str(), id: None })
    }

    /// Messages of one role in a row count as one.
    fn add_results(&self, request: &mut Value, results: &[(ToolCall, String)]) {
        if let Some(messages) = request["messages"].as_array_mut() {
            let content = Value::from_iter(results.iter().map(result_block));
            messages.insert(0, json!({"role": "user", "content": content}));
        }
    }

    /// They go last, since the request has to start with the results that are due.
    fn add_calls(&self, request: &mut Value, results: &[(ToolCall, String)]) {
        let block = |(call, _): &(ToolCall, String)| {
            let input = exact::parse(&call.arguments).filter(Value::is_object).unwrap_or(json!({}));
            json!({"type": "tool_use", "id": call.id, "name": call.name, "input": input})
        };
        if let Some(messages) = request["messages"].as_array_mut() {
            messages
                .push(json!({"role": "assistant", "content": Value::from_iter(results.iter().map(block))}));
            messages
                .push(json!({"role": "user", "content": Value::from_iter(results.iter().map(result_block))}));
        }
    }

    fn ping(&self) -> &'static str {
        "event: ping\ndata: {\"type\": \"ping\"}\n\n"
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
