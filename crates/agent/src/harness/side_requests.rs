//! Takes out of a trace the requests that a client makes for itself, such as for a title or a summary.

use crate::trace::{Ending, Trace, TraceStep, hand_off_target};

/// In a program whose agents have tools, a side request offers none, follows no hand-off, and its answer is not
/// shown to the user. The first `known` agents are those of earlier runs.
pub(super) fn set_aside(trace: &mut Trace, known: usize) {
    if trace.agents.iter().all(|agent| agent.tools.is_empty()) {
        return;
    }
    let mut is_agent: Vec<bool> =
        trace.agents.iter().enumerate().map(|(index, it)| index < known || !it.tools.is_empty()).collect();
    let mut is_summoned = false;
    for step in &trace.steps {
        let text = step.text.trim();
        is_agent[step.agent] |= is_summoned || !text.is_empty() && trace.output.contains(text);
        is_summoned = step.calls.iter().any(|call| hand_off_target(&call.tool).is_some());
    }
    // Those that went on until the limit are what the run has to show.
    if let (Ending::OutOfTurns, Some(last)) = (&trace.ending, trace.steps.last()) {
        is_agent[last.agent] = true;
    }
    let count_agents = |steps: &[TraceStep]| steps.iter().filter(|step| is_agent[step.agent]).count();
    trace.disturbed_at = trace.disturbed_at.map(|at| count_agents(&trace.steps[..at.min(trace.steps.len())]));
    let mut kept: Vec<TraceStep> = Vec::new();
    let mut early_tokens = 0_u64;
    for step in std::mem::take(&mut trace.steps) {
        if is_agent[step.agent] {
            let agent = is_agent[..step.agent].iter().filter(|it| **it).count();
            let tokens = step.tokens.saturating_add(std::mem::take(&mut early_tokens));
            kept.push(TraceStep { agent, tokens, ..step });
        } else if let Some(last) = kept.last_mut() {
            // What happened meanwhile was the doing of the agent's last calls.
            last.tokens = last.tokens.saturating_add(step.tokens);
            last.effects.extend(step.effects);
            last.all_effects.extend(step.all_effects);
        } else {
            early_tokens = early_tokens.saturating_add(step.tokens);
        }
    }
    trace.steps = kept;
    let mut stays = is_agent.into_iter();
    trace.agents.retain(|_| stays.next().unwrap_or(true));
    for (index, agent) in trace.agents.iter_mut().enumerate().skip(known) {
        if agent.name.strip_prefix("agent ").is_some_and(|it| it.parse::<usize>().is_ok()) {
            agent.name = format!("agent {}", index + 1);
        }
    }
}
