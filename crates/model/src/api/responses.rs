//! OpenAI's responses.

use serde_json::{Value, json};

use super::content::{overwrite, text_in};
use super::{Api, Thread, ToolCall, Turn, items, named_events, text_of};

/// The Responses API.
pub struct Responses;

/// The provider makes these calls itself, though they have a `call_id`.
const HOSTED_CALLS: &[&str] = &["clock_call", "multi_agent_call", "program"];
/// Items that hold the model's own words, a setting, an image, or tools, which are judged as definitions.
const OTHER_ITEMS: &[&str] = &[
    "reasoning",
    "reasoning_deadline",
    "current_time_reminder",
    "compaction",
    "image_generation_call",
    "additional_tools",
    "configuration_update",
    "mcp_approval_response",
];
/// Items of the provider's own tools, and the fields in which those say what they found.
const HOSTED_ITEMS: &[&str] = &[
    "mcp_call",
    "mcp_list_tools",
    "web_search_call",
    "file_search_call",
    "code_interpreter_call",
    "tool_search_call",
    "tool_search_output",
    "program_output",
];
const FINDS: &[&str] = &["output", "outputs", "result", "results", "error"];
/// A call of the computer can only be answered with a picture. This one has a single pixel.
const NO_SCREENSHOT: &str = "data:image/png;base64,\
    iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAAAAAA6fptVAAAACklEQVR4nGP4DwABAQEAsTj2FAAAAABJRU5ErkJggg==";

/// A call that the agent makes or approves. An item of a new kind counts as one if it waits for a result.
fn call_of(item: &Value) -> Option<ToolCall> {
    let kind = item["type"].as_str()?;
    if kind == "mcp_approval_request" {
        return Some(ToolCall::new(item, &item["id"], &item["name"], &item["arguments"]));
    }
    let is_hosted = HOSTED_CALLS.contains(&kind) || item["execution"] == "server";
    if is_hosted || kind.ends_with("_output") || item.get("output").is_some() && !kind.ends_with("_call") {
        return None;
    }
    let is_named = matches!(kind, "function_call" | "custom_tool_call");
    let id = item.get("call_id").or(is_named.then_some(&item["id"]))?;
    let keys = ["arguments", "action", "actions", "operation"];
    let arguments = keys.into_iter().map(|key| &item[key]).find(|it| !it.is_null());
    Some(match kind {
        "function_call" => ToolCall::new(item, id, &item["name"], &item["arguments"]),
        "custom_tool_call" => {
            ToolCall::new(item, id, &item["name"], &ToolCall::text_arguments(&item["input"]))
        }
        _ => {
            let name = item["name"].as_str().unwrap_or(kind.trim_end_matches("_call"));
            ToolCall::new(item, id, &name.into(), arguments.unwrap_or(item))
        }
    })
}

fn turns_of(item: &Value, pointer: String) -> Vec<(String, Turn)> {
    let kind = item["type"].as_str().unwrap_or("message");
    if kind == "message" && item.get("role").is_some() {
        return Turn::of_message(item, format!("{pointer}/content"));
    }
    if let Some(call) = call_of(item) {
        return vec![(pointer, Turn::Call(call))];
    }
    if OTHER_ITEMS.contains(&kind) || HOSTED_CALLS.contains(&kind) {
        return Vec::new();
    }
    if HOSTED_ITEMS.contains(&kind) {
        let tool = ToolCall::new(item, &Value::Null, item.get("name").unwrap_or(&item["type"]), &Value::Null);
        let find =
            |key: &&str| Turn::other(&tool.name.as_str().into(), format!("{pointer}/{key}"), &item[key]);
        return FINDS.iter().filter_map(find).collect();
    }
    match item.get("output") {
        Some(output) => {
            let id = text_of(item.get("call_id").unwrap_or(&item["id"]));
            vec![(pointer, Turn::Result { id, text: text_in(output) })]
        }
        None => Turn::other(&item["type"], pointer, item).into_iter().collect(),
    }
}

/// The item that answers a call that was not made.
fn result_item((call, text): &(ToolCall, String)) -> Value {
    let mut item = json!({"type": format!("{}_output", call.kind), "call_id": call.id, "output": text});
    match call.kind.as_str() {
        "mcp_approval_request" => {
            let kind = "mcp_approval_response";
            item = json!({"type": kind, "approval_request_id": call.id, "approve": false, "reason": text});
        }
        "tool_search_call" => {
            item =
                json!({"type": "tool_search_output", "call_id": call.id, "execution": "client", "tools": []});
        }
        "local_shell_call" => item["id"] = call.id.as_str().into(),
        "apply_patch_call" => item["status"] = "failed".into(),
        "computer_call" => {
            item["output"] = json!({"type": "computer_screenshot", "image_url": NO_SCREENSHOT})
        }
        "shell_call" => {
            item["output"] =
                json!([{"stdout": "", "stderr": text, "outcome": {"type": "exit", "exit_code": 1}}]);
        }
        _ => {}
    }
    item
}

fn prepend(request: &mut Value, mut input: Vec<Value>) {
    match request["input"].take() {
        Value::Array(items) => input.extend(items),
        Value::Null => {}
        text => input.push(json!({"role": "user", "content": text})),
    }
    request["input"] = input.into();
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
        let listed = items(&request["input"]).iter().enumerate();
        let listed = listed.flat_map(|(index, item)| turns_of(item, format!("/input/{index}")));
        [system].into_iter().chain(input).chain(listed).collect()
    }

    fn replace(&self, turn: &mut Value, text: &str) {
        match turn["type"].as_str().unwrap_or_default() {
            "function_call_output" | "custom_tool_call_output" => turn["output"] = text.into(),
            "shell_call_output" => {
                let outcome = turn["output"][0].get("outcome").cloned().unwrap_or(json!({"type": "timeout"}));
                turn["output"] = json!([{"stdout": text, "stderr": "", "outcome": outcome}]);
            }
            "input_file" => *turn = json!({"type": "input_text", "text": text}),
            _ if turn["output"].is_string() => turn["output"] = text.into(),
            _ => overwrite(turn, text),
        }
    }

    fn thread<'a>(&self, request: &'a Value) -> Option<Thread<'a>> {
        let id = request["conversation"].as_str().or(request["conversation"]["id"].as_str());
        Some(Thread { previous: request["previous_response_id"].as_str(), id })
    }

    fn add_results(&self, request: &mut Value, results: &[(ToolCall, String)]) {
        prepend(request, results.iter().map(result_item).collect());
    }

    fn add_calls(&self, request: &mut Value, results: &[(ToolCall, String)]) {
        let pair = |(ToolCall { id, name, arguments, .. }, text): &(ToolCall, String)| {
            [
                json!({"type": "function_call", "call_id": id, "name": name, "arguments": arguments}),
                json!({"type": "function_call_output", "call_id": id, "output": text}),
            ]
        };
        prepend(request, results.iter().flat_map(pair).collect());
    }

    /// Codex counts no comment as a sign of life.
    fn ping(&self) -> &'static str {
        "event: keepalive\ndata: {\"type\": \"keepalive\"}\n\n"
    }

    fn calls(&self, response: &Value) -> Vec<ToolCall> {
        // A compacted conversation repeats calls that have been made.
        let asked = items(&response["output"]).iter().filter(|_| response["object"] != "response.compaction");
        asked.filter_map(call_of).collect()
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
