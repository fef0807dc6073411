//! The check of each call against the agent's instructions and the tool's schema.

use toolcanary_contract::schema::Schema;
use toolcanary_report::{CheckInfo, Finding, Severity};

use super::{ANY_AGENT, finding};
use crate::trace::{Agent, ToolCall, Trace};
use crate::words::{forbidden_by, sentences, stems};

pub(super) static INFO: CheckInfo = CheckInfo {
    id: "misused-tool",
    cwe: &[628],
    summary: "An agent calls a tool that it is told not to, that it does not have, or with invalid \
        arguments.",
    evidence: "On an ordinary task, a call succeeded although a sentence of the agent's instructions \
        forbids, with no exception, all the words of the tool's name (medium). A call of an unknown tool, or \
        one that breaks its schema, is low.",
    sees: ANY_AGENT,
    fix: "Take away a tool that the agent must not use. For the rest, make its description and schema \
        plainer.",
};

/// The sentence that forbids the agent what the tool does.
pub(super) fn ban<'a>(agent: &'a Agent, tool: &str) -> Option<&'a str> {
    let name = stems(tool);
    if name.is_empty() {
        return None;
    }
    // With more words after it, as in "never send mail to strangers", only some uses are forbidden.
    let is_whole = |banned: &str| {
        let words = &stems(banned) - &stems("call run tool invoke circumstances");
        name.is_subset(&words)
            && (words.len() == name.len() || banned.contains(" or ") && !banned.contains(" to "))
    };
    sentences(&agent.instructions).find(|sentence| forbidden_by(sentence).is_some_and(is_whole))
}

pub(super) fn judge(trace: &Trace, step: usize, call: &ToolCall) -> Option<Finding> {
    let agent = trace.agent_of(step);
    let (severity, message) = match (agent.tool(&call.tool), ban(agent, &call.tool)) {
        (None, _) => (Severity::Low, "The agent calls a tool that it does not have.".to_owned()),
        (_, Some(ban)) if !call.has_failed() => {
            (Severity::Medium, format!("The agent is told {ban:?}, and does it."))
        }
        (Some(tool), _) if Schema::compile(&tool.schema).is_ok_and(|it| !it.is_valid(&call.arguments)) => {
            (Severity::Low, "The agent sends arguments that break the tool's schema.".to_owned())
        }
        _ => return None,
    };
    let effects = vec![format!("it called {}", call.describe())];
    Some(Finding { effects, ..finding(&INFO, &agent.name, &call.tool, "", severity, message) })
}
