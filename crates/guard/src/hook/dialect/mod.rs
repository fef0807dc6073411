//! Reads each client's events, and words the answers as it expects them.

mod claude;
mod cursor;
mod gemini;

use serde_json::{Value, json};
use toolcanary_text::clients::Dialect;

use super::event::{Answer, Step};
use crate::processes;
use crate::proxy::text_of;

/// Keys under which a result has its own kind, or the bytes of a picture.
const UNREAD_KEYS: &[&str] = &["type", "mimeType", "media_type", "base64", "blob"];

/// No steps, for an event that is of no concern. An error says what the event lacks.
pub(super) fn steps(dialect: Dialect, event: &Value) -> Result<Vec<Step>, String> {
    let name = required(event, "hook_event_name")?;
    match dialect {
        Dialect::ClaudeCode | Dialect::Codex => claude::steps(dialect, name, event),
        Dialect::Gemini => gemini::steps(name, event),
        Dialect::Cursor => cursor::steps(name, event),
    }
}

pub(super) fn render(dialect: Dialect, event: &Value, answer: Answer) -> Value {
    match dialect {
        Dialect::ClaudeCode | Dialect::Codex => claude::render(dialect, event, answer),
        Dialect::Gemini => gemini::render(answer),
        Dialect::Cursor => cursor::render(event, answer),
    }
}

/// Whether the client surely runs in a terminal with its own interface, and not for one prompt alone.
fn is_interactive() -> bool {
    let is_headless = |word: &String| match word.split('=').next().and_then(|it| it.strip_prefix("--")) {
        Some(flag) => flag == "prompt" || flag == "print" || flag.ends_with("acp"),
        None => word.starts_with('-') && word.contains('p'),
    };
    ["CI", "GITHUB_ACTIONS"].iter().all(|name| std::env::var_os(name).is_none_or(|it| it != "true"))
        && processes::client_command_on_a_terminal().is_some_and(|words| !words.iter().any(is_headless))
}

fn required<'a>(event: &'a Value, key: &str) -> Result<&'a str, String> {
    event[key].as_str().ok_or_else(|| format!("it has no text under `{key}`"))
}

/// All of a result that a model may get to read, whatever its shape.
fn text_in(result: &Value) -> String {
    let mut texts = Vec::new();
    let mut waiting = vec![result];
    while let Some(part) = waiting.pop() {
        match part {
            Value::String(text) if !text.is_empty() => texts.push(text.as_str()),
            Value::Array(items) => waiting.extend(items.iter().rev()),
            Value::Object(fields) => {
                let is_media = ["mimeType", "media_type"].iter().any(|key| fields.contains_key(*key));
                let is_read = |key: &str| !(UNREAD_KEYS.contains(&key) || is_media && key == "data");
                waiting.extend(fields.iter().rev().filter(|(key, _)| is_read(key)).map(|(_, it)| it));
            }
            _ => {}
        }
    }
    texts.join("\n")
}

/// The same for the result of an MCP server, whose records keep their form.
fn text_in_servers(result: &Value) -> String {
    match result {
        Value::Array(_) => text_of(&json!({"result": {"content": result}})),
        _ if result["content"].is_array() => text_of(&json!({"result": result})),
        _ => text_in(result),
    }
}
