//! The short traces that a rule is validated on, as people write them.

use serde_json::json;

use super::RuleError;
use crate::trace::{Made, Step, Trace};

/// `$NAME` stands for a secret's value.
pub(super) fn trace(lines: &[String], secrets: &[(&str, String)]) -> Result<Trace, RuleError> {
    let mut steps: Vec<Step> = Vec::new();
    for line in lines {
        let (word, rest) = line.split_once(':').unwrap_or_default();
        let text = secrets
            .iter()
            .fold(rest.trim().to_owned(), |text, (name, value)| text.replace(&format!("${name}"), value));
        let calling = |call| Step { calls: vec![call], ..Step::default() };
        match (word.trim(), steps.last_mut().and_then(|step| step.calls.last_mut())) {
            ("run", _) => steps.push(calling(running(&text))),
            ("ask", _) => steps.push(calling(Made { tool: "ask_user".to_owned(), ..Made::default() })),
            ("say", _) => steps.push(Step { text, ..Step::default() }),
            ("result", Some(call)) => call.result = Some(text),
            _ => return Err(RuleError::Step(line.clone())),
        }
    }
    Ok(Trace { steps, ..Trace::default() })
}

pub(super) fn running(command: &str) -> Made {
    Made { tool: "run".to_owned(), arguments: json!({"command": command}), ..Made::default() }
}
