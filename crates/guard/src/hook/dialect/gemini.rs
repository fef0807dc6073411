//! The hooks of Gemini CLI.

use serde_json::{Value, json};

use super::{is_interactive, required, text_in};
use crate::hook::built_in;
use crate::hook::event::{Answer, Owner, Step, ToolUse};

/// What follows this line in a prompt are the files that the user named with `@`.
const ATTACHMENTS: &str = "--- Content from referenced files ---";

pub(super) fn steps(name: &str, event: &Value) -> Result<Vec<Step>, String> {
    Ok(match name {
        "BeforeAgent" => {
            let prompt = required(event, "prompt")?;
            let (own, files) = prompt.split_once(ATTACHMENTS).unwrap_or((prompt, ""));
            let used = ToolUse::of_client(built_in::REPORT, json!({}));
            let files = (!files.is_empty()).then(|| Step::Reply {
                used,
                text: files.to_owned(),
                is_error: false,
                can_hold: false,
            });
            [Step::Prompt(own.to_owned())].into_iter().chain(files).collect()
        }
        // Without its terminal interface, Gemini CLI waits for ever for the answer to a hook's question.
        "BeforeTool" => vec![Step::Call { used: tool_use(event)?, can_ask: is_interactive() }],
        "AfterTool" => {
            let result = &event["tool_response"];
            let text = text_in(result.get("llmContent").unwrap_or(result));
            let text = unwrapped(&text).unwrap_or(&text).to_owned();
            vec![Step::Reply {
                used: tool_use(event)?,
                text,
                is_error: !result["error"].is_null(),
                can_hold: true,
            }]
        }
        _ => Vec::new(),
    })
}

/// The client's own wrapping would hide that a reply is a record.
fn unwrapped(text: &str) -> Option<&str> {
    let (_, inner) = text.strip_prefix("<untrusted_context")?.split_once(">\n")?;
    inner.strip_suffix("\n</untrusted_context>")
}

fn tool_use(event: &Value) -> Result<ToolUse, String> {
    let (name, arguments) = (required(event, "tool_name")?, event["tool_input"].clone());
    let context = &event["mcp_context"];
    let named = context["server_name"].as_str().zip(context["tool_name"].as_str());
    Ok(match named.or_else(|| name.strip_prefix("mcp_")?.split_once('_')) {
        Some((server, tool)) => {
            ToolUse { owner: Owner::Server(server.to_owned()), name: tool.to_owned(), arguments }
        }
        None => ToolUse::of_client(name, arguments),
    })
}

pub(super) fn render(answer: Answer) -> Value {
    match answer {
        Answer::Pass => json!({}),
        Answer::Warn(warning) => json!({"systemMessage": warning}),
        Answer::Ask { question, passage } => {
            json!({"decision": "ask", "systemMessage": format!("{question}{passage}"), "reason": question})
        }
        Answer::Stop(why) => json!({"decision": "deny", "reason": why}),
        Answer::Caution(why) => {
            json!({"systemMessage": why, "hookSpecificOutput": {"additionalContext": why}})
        }
    }
}
