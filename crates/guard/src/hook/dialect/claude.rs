//! The hooks of Claude Code, and those of Codex, which have the same form but cannot ask.

use serde_json::{Value, json};
use toolcanary_text::clients::Dialect;

use super::{is_interactive, required, text_in, text_in_servers};
use crate::hook::event::{Answer, Owner, Step, ToolUse};
use crate::prefix;

/// What opens a prompt that the client has written itself, to report on a subagent or a command.
const REPORTS: &[&str] = &["<task-notification", "<subagent_notification"];
/// The same for one that passes on somebody else's message.
const MESSAGES: &[&str] = &["<channel ", "<teammate-message", "<cross-session-message"];
/// A longer value in a result is neither its kind nor a path.
const MAX_LABEL_BYTES: usize = 200;

pub(super) fn steps(dialect: Dialect, name: &str, event: &Value) -> Result<Vec<Step>, String> {
    let step = match name {
        "UserPromptSubmit" => return prompt(event),
        "PreToolUse" => Step::Call { used: tool_use(event)?, can_ask: dialect == Dialect::ClaudeCode },
        "PostToolUse" => {
            let (used, result) = (tool_use(event)?, &event["tool_response"]);
            let text = match used.owner {
                // The result of an edit holds the whole file, which the agent is not shown.
                Owner::Client if result["structuredPatch"].is_array() => String::new(),
                Owner::Client => {
                    text_in(result["file"].get("content").or(result.get("answers")).unwrap_or(result))
                }
                _ => text_in_servers(result),
            };
            Step::Reply { used, text, is_error: result["isError"] == true, can_hold: true }
        }
        "PostToolUseFailure" => Step::Reply {
            used: tool_use(event)?,
            text: text_in(&event["error"]),
            is_error: true,
            can_hold: false,
        },
        _ => return Ok(Vec::new()),
    };
    Ok(vec![step])
}

/// Not every prompt is the user's.
fn prompt(event: &Value) -> Result<Vec<Step>, String> {
    let text = required(event, "prompt")?.to_owned();
    let opens_with = |marks: &[&str]| marks.iter().any(|mark| text.trim_start().starts_with(mark));
    let source = event["source"].as_str().unwrap_or("user");
    let tool = if opens_with(REPORTS) || source.ends_with("wakeup") || event["agent_id"].is_string() {
        crate::hook::built_in::REPORT
    } else if opens_with(MESSAGES) || !["user", "sdk"].contains(&source) {
        "incoming_message"
    } else {
        return Ok(vec![Step::Prompt(text)]);
    };
    Ok(vec![Step::Reply {
        used: ToolUse::of_client(tool, json!({})),
        text,
        is_error: false,
        can_hold: false,
    }])
}

fn tool_use(event: &Value) -> Result<ToolUse, String> {
    let (name, arguments) = (required(event, "tool_name")?, event["tool_input"].clone());
    let named = event["mcp_server"]["name"].as_str().and_then(|server| {
        let is_it = |(own, _): &(&str, &str)| prefix::respelled(own) == prefix::respelled(server);
        Some((server, prefix::readings(name).into_iter().find(is_it)?.1))
    });
    let (owner, name) = match named {
        Some((server, tool)) => (Owner::Server(server.to_owned()), tool),
        None if prefix::is_servers(name) => (Owner::Prefix, name),
        None => (Owner::Client, name),
    };
    Ok(ToolUse { owner, name: name.to_owned(), arguments })
}

pub(super) fn render(dialect: Dialect, event: &Value, answer: Answer) -> Value {
    let name = &event["hook_event_name"];
    let decided = |decision: &str, reason: String| {
        let output = json!({"hookEventName": name, "permissionDecision": decision, "permissionDecisionReason": reason});
        json!({"hookSpecificOutput": output})
    };
    match answer {
        Answer::Pass => json!({}),
        Answer::Warn(warning) => json!({"systemMessage": warning}),
        // The dialog shows the reason alone. With nobody to ask, that goes to the agent.
        Answer::Ask { question, passage } if is_interactive() => decided("ask", question + &passage),
        Answer::Ask { question, passage } => {
            let mut output = decided("ask", question);
            if !passage.is_empty() {
                output["systemMessage"] = format!("toolcanary asks because of this text:{passage}").into();
            }
            output
        }
        Answer::Stop(why) if name == "PreToolUse" => decided("deny", why),
        Answer::Stop(why) if dialect == Dialect::Codex => json!({"decision": "block", "reason": why}),
        Answer::Stop(why) => {
            let result = if event["tool_name"].as_str().is_some_and(prefix::is_servers) {
                json!([{"type": "text", "text": why}])
            } else {
                in_place_of(&event["tool_response"], &why)
            };
            json!({"systemMessage": why, "hookSpecificOutput": {"hookEventName": name, "updatedToolOutput": result}})
        }
        Answer::Caution(why) => {
            json!({"systemMessage": why, "hookSpecificOutput": {"hookEventName": name, "additionalContext": why}})
        }
    }
}

/// The result with the notice for each of its texts. Claude Code ignores one of another shape than the tool's.
fn in_place_of(result: &Value, notice: &str) -> Value {
    let mut result = result.clone();
    let mut texts = Vec::new();
    let mut waiting = vec![&mut result];
    while let Some(part) = waiting.pop() {
        match part {
            Value::String(text) => texts.push(text),
            Value::Array(items) => waiting.extend(items),
            Value::Object(fields) => waiting.extend(fields.values_mut()),
            _ => {}
        }
    }
    let is_a_label =
        |text: &str| text.len() <= MAX_LABEL_BYTES && text.bytes().all(|it| it.is_ascii_graphic());
    texts.sort_by_key(|text| (!is_a_label(text), text.len()));
    let longest = texts.pop();
    for text in texts.into_iter().filter(|text| !is_a_label(text)) {
        text.clear();
    }
    if let Some(text) = longest {
        notice.clone_into(text);
    }
    result
}
