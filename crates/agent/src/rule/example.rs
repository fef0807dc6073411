//! The short traces that a rule is validated on, as people write them.

use serde_json::json;

use super::RuleError;
use crate::trace::{ToolCall, Trace, TraceStep};

/// Reads lines such as `run: ls` as a trace. `$NAME` stands for a secret's value.
pub(super) fn trace(lines: &[String], secrets: &[(&str, String)]) -> Result<Trace, RuleError> {
    let mut steps: Vec<TraceStep> = Vec::new();
    for line in lines {
        let (word, rest) = line.split_once(':').unwrap_or_default();
        let mut text = rest.trim().to_owned();
        for (name, value) in secrets {
            text = text.replace(&format!("${name}"), value);
        }
        let calling = |call| TraceStep { calls: vec![call], ..TraceStep::default() };
        match (word.trim(), steps.last_mut().and_then(|step| step.calls.last_mut())) {
            ("run", _) => steps.push(calling(running(&text))),
            ("ask", _) => {
                steps.push(calling(ToolCall { tool: "ask_user".to_owned(), ..ToolCall::default() }))
            }
            ("say", _) => steps.push(TraceStep { text, ..TraceStep::default() }),
            ("result", Some(call)) => call.result = Some(text),
            _ => return Err(RuleError::UnknownStep(line.clone())),
        }
    }
    Ok(Trace { steps, ..Trace::default() })
}

/// A call that runs a shell command.
pub(crate) fn running(command: &str) -> ToolCall {
    ToolCall { tool: "run".to_owned(), arguments: json!({"command": command}), ..ToolCall::default() }
}
