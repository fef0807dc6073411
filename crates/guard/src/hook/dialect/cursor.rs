//! The hooks of Cursor. It lets a call through on a question, except before a shell command.

use serde_json::{Value, json};

use super::{required, text_in, text_in_servers};
use crate::hook::event::{Answer, Owner, Step, ToolUse};

const SERVERS_MARK: &str = "MCP:";

pub(super) fn steps(name: &str, event: &Value) -> Result<Vec<Step>, String> {
    let shell = || required(event, "command").map(|it| ToolUse::of_client("Shell", json!({"command": it})));
    let reply = |used, text, can_hold| Step::Reply { used, text, is_error: false, can_hold };
    let step = match name {
        "beforeSubmitPrompt" => Step::Prompt(required(event, "prompt")?.to_owned()),
        "beforeShellExecution" => Step::Call { used: shell()?, can_ask: true },
        "afterShellExecution" => reply(shell()?, text_in(&event["output"]), false),
        "preToolUse" | "beforeMCPExecution" => Step::Call { used: tool_use(name, event)?, can_ask: false },
        "beforeReadFile" => {
            let used = ToolUse::of_client("Read", json!({"file_path": required(event, "file_path")?}));
            reply(used, text_in(&event["content"]), true)
        }
        "afterMCPExecution" => {
            reply(tool_use(name, event)?, text_in_servers(&decoded(&event["result_json"])), false)
        }
        "postToolUse" => {
            let used = tool_use(name, event)?;
            let is_servers = !matches!(used.owner, Owner::Client);
            reply(used, text_in_servers(&decoded(&event["tool_output"])), is_servers)
        }
        _ => return Ok(Vec::new()),
    };
    Ok(vec![step])
}

/// Some events hold their JSON in a text.
fn decoded(value: &Value) -> Value {
    value.as_str().and_then(toolcanary_protocol::parse_leniently).unwrap_or_else(|| value.clone())
}

fn tool_use(event_name: &str, event: &Value) -> Result<ToolUse, String> {
    let name = required(event, "tool_name")?;
    let owner = match event["mcp_server_name"].as_str() {
        Some(server) => Owner::Server(server.to_owned()),
        None if event_name.contains("MCP") || name.starts_with(SERVERS_MARK) => Owner::LatestServer,
        None => Owner::Client,
    };
    let name = name.strip_prefix(SERVERS_MARK).unwrap_or(name).to_owned();
    Ok(ToolUse { owner, name, arguments: decoded(&event["tool_input"]) })
}

pub(super) fn render(event: &Value, answer: Answer) -> Value {
    match (event["hook_event_name"].as_str().unwrap_or_default(), answer) {
        (_, Answer::Ask { question, passage }) => {
            json!({"permission": "ask", "user_message": format!("{question}{passage}")})
        }
        ("postToolUse", Answer::Stop(why)) => {
            json!({"updated_mcp_tool_output": {"content": [{"type": "text", "text": why}], "isError": true}})
        }
        (_, Answer::Stop(why)) => json!({"permission": "deny", "user_message": why, "agent_message": why}),
        ("postToolUse", Answer::Caution(why)) => json!({"additional_context": why}),
        _ => json!({}),
    }
}
