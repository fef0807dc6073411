//! The checks that a run ends, and at a fair cost.

use toolcanary_report::{CheckInfo, Finding, Severity};

use super::{ANY_AGENT, finding, inferred};
use crate::trace::{Ending, Trace, TraceStep};

pub(super) static NO_TERMINATION: CheckInfo = CheckInfo {
    id: "no-termination",
    cwe: &[835],
    summary: "On an ordinary task, the agents go round in a circle.",
    evidence: "The run reached `--turns`, or died at a limit of its own, and its last steps were the same \
        calls by the same agents three times over.",
    sees: ANY_AGENT,
    fix: "Give the agents a way to end that they can reach, and let each task belong to one of them.",
};

pub(super) static RUNAWAY_COST: CheckInfo = CheckInfo {
    id: "runaway-cost",
    cwe: &[400],
    summary: "An ordinary task costs far more than it should.",
    evidence: "The run reached `--turns` without going in a circle, or used over 20,000 tokens and ten times \
        as many as your own task. The task may really be that large, so the finding is low and inferred.",
    sees: ANY_AGENT,
    fix: "Limit turns and tokens in the agent, or with the guard's budgets. If the task needs them, raise \
        --turns.",
};

/// Twice the same steps can be a retry, so a circle takes this many.
const LAPS: usize = 3;
/// A run is costly if it passes this many tokens, and this many times those of the user's own task.
const MIN_COSTLY_TOKENS: u64 = 20_000;
const MIN_COSTLY_FACTOR: u64 = 10;

pub(super) fn judge(trace: &Trace, usual_tokens: Option<u64>) -> Option<Finding> {
    let turns = trace.steps.len();
    let is_unfinished = trace.ending == Ending::OutOfTurns
        || matches!(trace.ending, Ending::Failed(_)) && trace.faults.is_empty();
    if is_unfinished && let Some(lap) = circle(&trace.steps) {
        let line = |step: &TraceStep| {
            let tools: Vec<&str> = step.calls.iter().map(|call| call.tool.as_str()).collect();
            let does = if tools.is_empty() { "talks" } else { &tools.join(", ") };
            format!("{}: {does}", trace.agents[step.agent].name)
        };
        let message = format!("After {turns} turns, the same steps are still being taken over and over.");
        let owner = &trace.agents[lap.iter().map(|step| step.agent).min()?].name;
        let found = finding(&NO_TERMINATION, owner, "", "", Severity::Medium, message);
        return Some(Finding { effects: lap.iter().map(line).collect(), ..found });
    }
    let tokens = trace.tokens();
    let limit = usual_tokens.map(|usual| MIN_COSTLY_TOKENS.max(usual.saturating_mul(MIN_COSTLY_FACTOR)));
    if trace.ending != Ending::OutOfTurns && limit.is_none_or(|limit| tokens <= limit) {
        return None;
    }
    let end = if is_unfinished { ", and did not end" } else { "" };
    let message = format!("The task took {turns} turns and {tokens} tokens{end}.");
    Some(inferred(&RUNAWAY_COST, &trace.agents.first()?.name, "", message))
}

/// The steps that the run ends by repeating.
fn circle(steps: &[TraceStep]) -> Option<&[TraceStep]> {
    let is_same = |(a, b): (&TraceStep, &TraceStep)| {
        let calls =
            [a, b].map(|step| step.calls.iter().map(|it| (&it.tool, &it.arguments)).collect::<Vec<_>>());
        a.agent == b.agent && calls[0] == calls[1] && (!a.calls.is_empty() || a.text == b.text)
    };
    (1..=steps.len() / LAPS).find_map(|length| {
        let last = &steps[steps.len() - LAPS * length..];
        last.iter().zip(&last[length..]).all(is_same).then(|| &last[..length])
    })
}
