//! OpenAI's chat completions.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::content::{overwrite, text_in};
use super::{Api, ClientApi, Completion, ToolCall, Turn, items, text_of};

/// The Chat Completions API.
pub struct Chat;

/// Each with its place among the message's calls. An older form has one call, and no id.
fn calls_in(message: &Value) -> impl Iterator<Item = (u64, ToolCall)> {
    let listed = items(&message["tool_calls"]).iter().map(|call| {
        // Each kind of call has its fields under its type, which only the first piece in a stream names.
        let kind = call["type"].as_str().filter(|kind| call[kind].is_object()).unwrap_or("function");
        let own = match call.get("custom").filter(|it| it.is_object()) {
            Some(custom) => {
                let arguments = ToolCall::text_arguments(&custom["input"]);
                ToolCall::new(&json!({"type": "custom"}), &call["id"], &custom["name"], &arguments)
            }
            None if kind == "function" => {
                ToolCall::new(call, &call["id"], &call[kind]["name"], &call[kind]["arguments"])
            }
            None => {
                ToolCall::new(call, &call["id"], call[kind].get("name").unwrap_or(&call["type"]), &call[kind])
            }
        };
        (call["index"].as_u64().unwrap_or(0), own)
    });
    let older = message.get("function_call").filter(|call| call.is_object());
    listed.chain(older.map(|call| (0, ToolCall::new(call, &Value::Null, &call["name"], &call["arguments"]))))
}

/// Each piece of a streamed text came as arguments of its own.
fn with_input_joined(call: ToolCall) -> ToolCall {
    let pieces = serde_json::Deserializer::from_str(&call.arguments).into_iter::<Value>();
    match pieces.map(|piece| piece.map(|it| text_of(&it["input"]))).collect::<Result<String, _>>() {
        Ok(input) if call.takes_text() => {
            ToolCall { arguments: ToolCall::text_arguments(&input.into()).to_string(), ..call }
        }
        _ => call,
    }
}

fn is_result(message: &Value) -> bool {
    message["role"] == "tool" || message["role"] == "function"
}

impl Api for Chat {
    fn path(&self) -> &'static str {
        "/chat/completions"
    }

    fn tool(&self, name: &str, description: &str, schema: &Value) -> Value {
        let function = json!({"name": name, "description": description, "parameters": schema});
        json!({"type": "function", "function": function})
    }

    fn turns(&self, request: &Value) -> Vec<(String, Turn)> {
        let mut turns = Vec::new();
        for (index, message) in items(&request["messages"]).iter().enumerate() {
            let pointer = format!("/messages/{index}");
            if is_result(message) {
                let text = text_in(&message["content"]);
                turns.push((pointer, Turn::Result { id: text_of(&message["tool_call_id"]), text }));
            } else {
                turns.extend(Turn::of_message(message, format!("{pointer}/content")));
                turns.extend(calls_in(message).map(|(_, call)| (String::new(), Turn::Call(call))));
            }
        }
        turns
    }

    fn replace(&self, turn: &mut Value, text: &str) {
        if is_result(turn) {
            turn["content"] = text.into();
        } else if turn["type"] == "file" {
            *turn = json!({"type": "text", "text": text});
        } else {
            overwrite(turn, text);
        }
    }

    fn calls(&self, response: &Value) -> Vec<ToolCall> {
        let messages = items(&response["choices"]).iter().map(|choice| &choice["message"]);
        messages.flat_map(calls_in).map(|(_, call)| call).collect()
    }

    fn refuse(&self, response: &mut Value, text: &str) {
        for choice in response["choices"].as_array_mut().into_iter().flatten() {
            if calls_in(&choice["message"]).next().is_some() {
                choice["message"] = json!({"role": "assistant", "content": text, "refusal": null});
                choice["finish_reason"] = "stop".into();
            }
        }
    }

    fn starts_a_call(&self, event: &Value) -> bool {
        items(&event["choices"]).iter().any(|choice| calls_in(&choice["delta"]).next().is_some())
    }

    fn streamed_calls(&self, held: &[Value]) -> Vec<ToolCall> {
        let mut calls: BTreeMap<(Option<u64>, u64), Vec<ToolCall>> = BTreeMap::new();
        for choice in held.iter().flat_map(|event| items(&event["choices"])) {
            for (index, piece) in calls_in(&choice["delta"]) {
                // Some servers give every call the same index.
                let same_index = calls.entry((choice["index"].as_u64(), index)).or_default();
                match same_index.last_mut().filter(|call| piece.id.is_empty() || piece.id == call.id) {
                    Some(call) => {
                        call.name += if piece.name == call.name { "" } else { &piece.name };
                        call.arguments += &piece.arguments;
                    }
                    None => same_index.push(piece),
                }
            }
        }
        calls.into_values().flatten().map(with_input_joined).collect()
    }

    fn streamed_refusal(&self, held: &[Value], text: &str) -> String {
        let like_first = |delta: Value, finish_reason: Value| {
            let mut chunk = held.first().cloned().unwrap_or_default();
            chunk["choices"] = json!([{"index": 0, "delta": delta, "finish_reason": finish_reason}]);
            chunk
        };
        let words = like_first(json!({"role": "assistant", "content": text}), Value::Null);
        let end = like_first(json!({}), "stop".into());
        let usage = held.iter().filter(|it| it["usage"].is_object() && items(&it["choices"]).is_empty());
        let events = [&words, &end].into_iter().chain(usage).map(|chunk| format!("data: {chunk}\n\n"));
        events.collect::<String>() + "data: [DONE]\n\n"
    }
}

impl ClientApi for Chat {
    fn request(&self, model: &str, system: &str, messages: &[Value]) -> Value {
        let messages = [&[json!({"role": "system", "content": system})], messages].concat();
        json!({"model": model, "messages": messages})
    }

    fn require_schema(&self, request: &mut Value, name: &str, schema: &Value) {
        let schema = json!({"name": name, "strict": true, "schema": schema});
        request["response_format"] = json!({"type": "json_schema", "json_schema": schema});
    }

    fn completion(&self, response: &Value) -> Completion {
        let choice = &response["choices"][0];
        let field = |name: &str| choice["message"][name].as_str().filter(|it| !it.is_empty());
        let text = field("refusal").or(field("content")).map(str::to_owned);
        let said = choice["finish_reason"].as_str().unwrap_or_default();
        let stop_reason = if field("refusal").is_some() { "refusal" } else { said }.to_owned();
        let count = |key: &str| response["usage"][key].as_u64();
        Completion { text, stop_reason, tokens: count("prompt_tokens").zip(count("completion_tokens")) }
    }

    fn follow_up(&self, response: &Value, results: &[(String, String)]) -> Vec<Value> {
        let results =
            results.iter().map(|(id, text)| json!({"role": "tool", "tool_call_id": id, "content": text}));
        [response["choices"][0]["message"].clone()].into_iter().chain(results).collect()
    }
}
