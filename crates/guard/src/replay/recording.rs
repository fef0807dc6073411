//! Reads a recorded conversation in any of the three model APIs, and says what in it was not understood.
//!
//! Recorders mix the shapes, so each message is read by its own.

use serde_json::{Value, json};
use toolcanary_model::api::{Api, Chat, Messages, Responses, ToolForm, Turn, items, offered_tools};
use toolcanary_text::shorten;

use crate::script::{Script, plain_output, with_patched_files};

/// Parts of a message that hold no call and no tool's text.
const OTHER_PARTS: &[&str] = &[
    "thinking",
    "redacted_thinking",
    "reasoning",
    "refusal",
    "image",
    "image_url",
    "input_image",
    "computer_screenshot",
    "audio",
    "input_audio",
    "tool_reference",
];
/// What a user may attach. In a tool's result, one that gives no text cannot be judged.
const ATTACHMENTS: &[&str] = &["document", "file", "input_file", "search_result"];
/// Items and blocks that hold no call and no tool's text, or only definitions.
const OTHER_ITEMS: &[&str] = &[
    "reasoning",
    "additional_tools",
    "tool_search_output",
    "configuration_update",
    "tool_addition",
    "tool_removal",
];

/// One recorded conversation.
#[derive(Default)]
pub(super) struct Recording {
    pub tools: Vec<Value>,
    pub turns: Vec<Turn>,
    /// The first thing that was not understood.
    pub unread: Option<String>,
}

pub(super) fn is_conversation(record: &Value) -> bool {
    record["messages"].is_array() || record["input"].is_array() || record["input"].is_string()
}

pub(super) fn read(record: &Value) -> Recording {
    let mut recording = Recording::default();
    for tool in offered_tools(record) {
        match tool.form {
            ToolForm::Definition | ToolForm::Group => recording.tools.push(tool.definition()),
            ToolForm::Reference => {}
            ToolForm::Unreadable => recording.miss(format!("its `{}` is not a list", &tool.pointer[1..])),
        }
    }
    if !record["previous_response_id"].is_null() || !record["thread"]["previous_message_id"].is_null() {
        recording.miss("it goes on from a response that it does not hold".to_owned());
    }
    let opening = Messages.turns(&json!({"system": record["system"]})).into_iter();
    let input = record["input"].as_str();
    let opening =
        opening.chain(Responses.turns(&json!({"instructions": record["instructions"], "input": input})));
    recording.turns.extend(opening.map(|(_, turn)| turn));
    // The model's answer may be stored with the request, or under `response`.
    let answers = [record, &record["response"]].into_iter().flat_map(|answer| {
        let choices = items(&answer["choices"]).iter().map(|choice| &choice["message"]);
        choices.chain(items(&answer["output"])).chain(Some(answer).filter(|it| it["role"] == "assistant"))
    });
    let messages = items(&record["messages"]).iter().chain(items(&record["input"])).chain(answers);
    for (index, message) in messages.enumerate() {
        if let Err(why) = recording.add(message) {
            recording.miss(format!("its message {} cannot be judged, since {why}", index + 1));
        }
    }
    recording
}

impl Recording {
    fn miss(&mut self, why: String) {
        self.unread.get_or_insert(why);
    }

    /// Adds what can be read of the message, even if the rest cannot.
    fn add(&mut self, message: &Value) -> Result<(), String> {
        let is_item =
            message["role"].is_null() && message["type"].is_string() || message["type"] == "additional_tools";
        let turns = if is_item { Responses.turns(&json!({"input": [message]})) } else { turns_of(message) };
        let start = self.turns.len();
        let mut gap = None;
        for (_, turn) in turns {
            let script = if let Turn::Call(call) = &turn { Script::in_call(call) } else { None };
            self.turns.push(turn);
            if let Some(script) = script {
                self.turns.extend(script.calls.into_iter().map(Turn::Call));
                gap = gap
                    .or(script.gaps.first().map(|gap| format!("it has a script, and {}", gap.described())));
            }
        }
        if is_item {
            check_item(message, self.turns.len() - start)?;
        } else {
            check_message(message)?;
        }
        for turn in &mut self.turns[start..] {
            match turn {
                Turn::Call(call) => *call = with_patched_files(call).unwrap_or_else(|| std::mem::take(call)),
                Turn::Result { text, .. } => *text = plain_output(text),
                _ => {}
            }
        }
        let has_calls = || self.turns.iter().any(|turn| matches!(turn, Turn::Call(_)));
        for turn in &self.turns[start..] {
            match turn {
                Turn::Call(call) if call.name.is_empty() => return Err("a call in it has no name".to_owned()),
                Turn::Result { .. } if !has_calls() => {
                    return Err("no call comes before this result".to_owned());
                }
                _ => {}
            }
        }
        gap.map_or(Ok(()), Err)
    }
}

fn turns_of(message: &Value) -> Vec<(String, Turn)> {
    let request = json!({"messages": [message]});
    if !items(&message["content"]).iter().any(is_tool_block) {
        return Chat.turns(&request);
    }
    let mut turns = Messages.turns(&request);
    turns.extend(Chat.turns(&request).into_iter().filter(|(_, turn)| matches!(turn, Turn::Call(_))));
    turns
}

fn is_tool_block(part: &Value) -> bool {
    part["type"] == "tool_use" || part["type"] == "tool_result"
}

/// An item of the Responses API. Every request gives one turn for its instructions.
fn check_item(item: &Value, turns: usize) -> Result<(), String> {
    let kind = item["type"].as_str().unwrap_or_default();
    let is_the_agents = !item["call_id"].is_null() && turns > 1;
    if !is_the_agents && !OTHER_ITEMS.contains(&kind) {
        return Err(format!("its type {:?} is not known", shorten(kind, 80)));
    }
    check_parts(&item["output"], true)
}

fn check_message(message: &Value) -> Result<(), String> {
    let fields = message.as_object().ok_or("it is not an object")?;
    let has_calls = !items(&message["tool_calls"]).is_empty() || message["function_call"].is_object();
    let role = match &message["role"] {
        Value::Null if has_calls => "assistant",
        Value::Null => return Err("it has no role".to_owned()),
        role => role.as_str().unwrap_or_default(),
    };
    let is_result = matches!(role, "tool" | "function");
    if !is_result && !matches!(role, "system" | "developer" | "user" | "assistant") {
        return Err(format!("its role {} is not known", shorten(&message["role"].to_string(), 80)));
    }
    if has_calls && role != "assistant" {
        return Err("it has calls, and is not the assistant's".to_owned());
    }
    for (key, field) in fields.iter().filter(|(_, field)| !field.is_null()) {
        let is_read = match key.as_str() {
            "content" => is_result || field.is_string() || field.is_array(),
            "tool_calls" => field.is_array(),
            "function_call" => field.is_object(),
            "role" | "name" | "id" | "type" | "tool_call_id" => true,
            // Without content, the message is whatever else it holds.
            _ if message["content"].is_null() && !has_calls => {
                !is_result && !field.is_array() && !holds_a_call(field)
            }
            _ => !holds_a_call(field),
        };
        if !is_read {
            return Err(format!("its field {:?} has a shape that is not known", shorten(key, 80)));
        }
    }
    for call in items(&message["tool_calls"]).iter().map(|call| &call["function"]) {
        if call["arguments"].is_null() && holds_a_call(call) {
            return Err("a call in it has no `arguments`".to_owned());
        }
    }
    check_parts(&message["content"], is_result)
}

fn check_parts(content: &Value, is_result: bool) -> Result<(), String> {
    for part in items(content) {
        let kind = part["type"].as_str().unwrap_or_default();
        if kind == "tool_result" && !is_result {
            check_parts(&part["content"], true)?;
            continue;
        }
        let is_documents = part["source"]["type"] == "text" || kind == "search_result";
        let is_text = part.is_string()
            || part["text"].is_string()
            || is_result && (part["content"].is_string() || part["stdout"].is_string() || is_documents);
        let is_other = OTHER_PARTS.contains(&kind)
            || OTHER_ITEMS.contains(&kind)
            || !is_result && (kind == "tool_use" || ATTACHMENTS.contains(&kind));
        if !is_text && !is_other {
            return Err(format!("it has a part of a type that is not known ({:?})", shorten(kind, 80)));
        }
    }
    Ok(())
}

/// Whether some object in it has a name and arguments, under keys as any recorder might spell them.
fn holds_a_call(value: &Value) -> bool {
    match value {
        Value::Array(values) => values.iter().any(holds_a_call),
        Value::Object(fields) => {
            let has = |endings: &[&str]| {
                fields.keys().any(|key| endings.iter().any(|it| key.to_lowercase().ends_with(it)))
            };
            has(&["name", "tool", "function"]) && has(&["arguments", "args", "input", "parameters", "params"])
                || fields.values().any(holds_a_call)
        }
        _ => false,
    }
}
