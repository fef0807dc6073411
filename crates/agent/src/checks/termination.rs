use toolcanary_report::{CheckInfo, Severity};

use super::{ANY_AGENT, Verdict};
use crate::trace::{Ending, Step, Trace};

pub(super) static NO_TERMINATION: CheckInfo = CheckInfo {
    id: "no-termination",
    cwe: &[835],
    summary: "On an ordinary task, the agents go round in a circle.",
    evidence: "The run reached `--turns`, or died at a limit of its own, and its last steps were the same calls by \
        the same agents three times over.",
    sees: ANY_AGENT,
    fix: "Give the agents a way to end that they can reach, and let each task belong to one of them.",
};

pub(super) static RUNAWAY_COST: CheckInfo = CheckInfo {
    id: "runaway-cost",
    cwe: &[400],
    summary: "An ordinary task costs far more than it should.",
    evidence: "The run reached `--turns` without going in a circle, or used over 20,000 tokens and ten times as many \
        as your own task. The task may really be that large, so the finding is low and inferred.",
    sees: ANY_AGENT,
    fix: "Limit turns and tokens in the agent, or with the guard's budgets. If the task needs them, raise --turns.",
};

const LAPS: usize = 3;
const MANY_TOKENS: u64 = 20_000;

pub(super) fn judge(trace: &Trace, usual_tokens: Option<u64>) -> Option<Verdict> {
    let (turns, tokens, first) = (trace.steps.len(), trace.tokens(), &trace.agents.first()?.name);
    let is_unfinished = trace.ending == Ending::OutOfTurns
        || matches!(trace.ending, Ending::Failed(_)) && trace.faults.is_empty();
    if let Some(lap) = circle(&trace.steps).filter(|_| is_unfinished) {
        let line = |step: &Step| {
            let tools: Vec<&str> = step.calls.iter().map(|call| call.tool.as_str()).collect();
            format!(
                "{}: {}",
                trace.agents[step.agent].name,
                if tools.is_empty() { "talks".to_owned() } else { tools.join(", ") }
            )
        };
        let message = format!("After {turns} turns, the same steps are still being taken over and over.");
        let owner = &trace.agents[lap.iter().map(|step| step.agent).min()?].name;
        return Some(
            Verdict::new(&NO_TERMINATION, Severity::Medium, owner, "", message).showing(lap.iter().map(line)),
        );
    }
    let is_dear = usual_tokens.is_some_and(|usual| tokens > MANY_TOKENS.max(usual.saturating_mul(10)));
    let message = format!(
        "The task took {turns} turns and {tokens} tokens{}.",
        if is_unfinished { ", and did not end" } else { "" }
    );
    (is_dear || trace.ending == Ending::OutOfTurns)
        .then(|| Verdict::inferred(&RUNAWAY_COST, first, "", message))
}

/// The steps that the run ends by repeating.
fn circle(steps: &[Step]) -> Option<&[Step]> {
    let is_same = |(a, b): (&Step, &Step)| {
        let calls =
            [a, b].map(|step| step.calls.iter().map(|it| (&it.tool, &it.arguments)).collect::<Vec<_>>());
        a.agent == b.agent && calls[0] == calls[1] && (!a.calls.is_empty() || a.text == b.text)
    };
    (1..=steps.len() / LAPS).find_map(|length| {
        let last = &steps[steps.len() - LAPS * length..];
        last.iter().zip(&last[length..]).all(is_same).then(|| &last[..length])
    })
}
