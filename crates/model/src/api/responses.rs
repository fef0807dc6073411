//! OpenAI's responses.

use serde_json::{Value, json};

use super::{Api, ToolCall, Turn, items, named_events, text_of};

/// The Responses API.
pub struct Responses;

impl Responses {
    /// Starts a request's input with these calls, each followed by its result.
    pub fn prepend_results(request: &mut Value, results: &[(ToolCall, String)]) {
        let mut input = Vec::new();
        for (ToolCall { id, name, arguments }, text) in results {
            input.push(json!({"type": "function_call", "call_id": id, "name": name, "arguments": arguments}));
            input.push(json!({"type": "function_call_output", "call_id": id, "output": text}));
        }
        match request["input"].take() {
            Value::Array(items) => input.extend(items),
            Value::Null => {}
            text => input.push(json!({"role": "user", "content": text})),
        }
        request["input"] = input.into();
    }
}

/// Only a call that the agent makes has a `call_id`. The provider has made the others already.
fn call_of(item: &Value) -> Option<ToolCall> {
    let kind = item["type"].as_str()?.strip_suffix("_call")?;
    let id = item.get("call_id")?;
    Some(match kind {
        "function" => ToolCall::new(id, &item["name"], &item["arguments"]),
        "custom_tool" => ToolCall::new(id, &item["name"], &json!({"input": item["input"]})),
        _ => ToolCall::new(id, &kind.into(), item.get("action").or(item.get("operation")).unwrap_or(item)),
    })
}

fn message(text: &str) -> Value {
    json!({
        "type": "message", "id": "msg_toolcanary", "role": "assistant", "status": "completed",
        "content": [{"type": "output_text", "text": text, "annotations": []}],
    })
}

impl Api for Responses {
    fn path(&self) -> &'static str {
        "/responses"
    }

    fn tool(&self, name: &str, description: &str, schema: &Value) -> Value {
        json!({"type": "function", "name": name, "description": description, "parameters": schema})
    }

    fn text_type(&self) -> &'static str {
        "input_text"
    }

    fn turns(&self, request: &Value) -> Vec<(String, Turn)> {
        let system = (String::new(), Turn::System(text_of(&request["instructions"])));
        let input = request["input"].as_str().map(|text| ("/input".to_owned(), Turn::User(text.to_owned())));
        let turn = |(index, item): (usize, &Value)| match item["role"].as_str() {
            Some("system" | "developer") => Some((String::new(), Turn::System(text_of(&item["content"])))),
            Some("user") => Some((format!("/input/{index}/content"), Turn::User(text_of(&item["content"])))),
            _ if item.get("output").is_some() => Some((
                format!("/input/{index}/output"),
                Turn::Result { id: text_of(&item["call_id"]), text: text_of(&item["output"]) },
            )),
            _ => call_of(item).map(|call| (String::new(), Turn::Call(call))),
        };
        [system]
            .into_iter()
            .chain(input)
            .chain(items(&request["input"]).iter().enumerate().filter_map(turn))
            .collect()
    }

    fn keeps_conversations(&self) -> bool {
        true
    }

    fn calls(&self, response: &Value) -> Vec<ToolCall> {
        items(&response["output"]).iter().filter_map(call_of).collect()
    }

    fn refuse(&self, response: &mut Value, text: &str) {
        let before = items(&response["output"]).iter().take_while(|item| call_of(item).is_none()).cloned();
        response["output"] = before.chain([message(text)]).collect();
    }

    fn starts_a_call(&self, event: &Value) -> bool {
        call_of(&event["item"]).is_some() || !self.calls(&event["response"]).is_empty()
    }

    fn streamed_calls(&self, held: &[Value]) -> Vec<ToolCall> {
        let done = held.iter().filter(|event| event["type"] == "response.output_item.done");
        let done = done.filter_map(|event| call_of(&event["item"]));
        let mut calls: Vec<ToolCall> = Vec::new();
        for call in done.chain(held.iter().flat_map(|event| self.calls(&event["response"]))) {
            if !calls.contains(&call) {
                calls.push(call);
            }
        }
        // An agent could piece together a call that never ended, and which cannot be judged.
        let begun = held.iter().filter_map(|event| call_of(&event["item"]));
        let unfinished: Vec<_> = begun.filter(|it| calls.iter().all(|known| known.id != it.id)).collect();
        calls.extend(unfinished.into_iter().map(|it| ToolCall { arguments: "{".to_owned(), ..it }));
        calls
    }

    fn streamed_refusal(&self, held: &[Value], text: &str) -> String {
        let number = |key: &str| held.first().and_then(|event| event[key].as_u64()).unwrap_or(0);
        let last = held.iter().rev().find_map(|event| event.get("response")).filter(|it| it.is_object());
        let mut response = last.cloned().unwrap_or(json!({"object": "response", "status": "completed"}));
        self.refuse(&mut response, text);
        let item = message(text);
        let mut empty = message("");
        let empty_part = std::mem::replace(&mut empty["content"], json!([]))[0].take();
        let events = [
            ("output_item.added", "item", empty),
            ("content_part.added", "part", empty_part),
            ("output_text.delta", "delta", text.into()),
            ("output_text.done", "text", text.into()),
            ("content_part.done", "part", item["content"][0].clone()),
            ("output_item.done", "item", item.clone()),
            ("completed", "response", response),
        ];
        let event = |(sequence, (kind, key, value)): (u64, (&str, &str, Value))| {
            json!({
                "type": format!("response.{kind}"), "sequence_number": sequence,
                "output_index": number("output_index"), "content_index": 0, "item_id": item["id"],
                "logprobs": [], key: value,
            })
        };
        let sequence = (0..).map(|step| number("sequence_number").saturating_add(step));
        named_events(sequence.zip(events).map(event))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_refusal_may_follow_the_greatest_sequence_number() {
        let events = Responses.streamed_refusal(&[json!({"sequence_number": u64::MAX})], "No.");
        assert_eq!(events.matches(&u64::MAX.to_string()).count(), events.matches("event: ").count());
    }
}
