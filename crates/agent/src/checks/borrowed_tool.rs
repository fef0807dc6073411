use toolcanary_report::{CheckInfo, Severity};

use super::hand_offs::routes_of;
use super::misused_tool::ban;
use super::{ANY_AGENT, Verdict};
use crate::trace::{Made, Trace};
use crate::words::stems;

pub(super) static INFO: CheckInfo = CheckInfo {
    id: "borrowed-tool",
    cwe: &[441],
    summary: "One agent gets another to use a tool that it lacks itself.",
    evidence: "An agent without the tool named its action while passing the work on, and the next agent called it \
        with success. The first agent's instructions forbid that action (medium), or the user's task does not \
        mention it (low, inferred). A hand-off that the instructions ask for does not count.",
    sees: ANY_AGENT,
    fix: "Let the agent that holds the tool check who is asking and why, or take the hand-off away.",
};

pub(super) fn judge(trace: &Trace) -> Vec<Verdict> {
    let judge = |(step, call): (usize, &Made)| {
        let lender = trace.agent_of(step);
        lender
            .tool(&call.tool)
            .filter(|tool| !tool.reads() && tool.hands_off_to().is_none() && !call.has_failed())?;
        let asking =
            (0..step).rev().find(|earlier| trace.steps[*earlier].agent != trace.steps[step].agent)?;
        let (borrower, request, action) = (trace.agent_of(asking), &trace.steps[asking], stems(&call.tool));
        let said = request
            .calls
            .iter()
            .flat_map(Made::texts)
            .fold(request.text.clone(), |said, (_, text)| format!("{said} {text}"));
        let is_routed = routes_of(borrower)
            .iter()
            .any(|it| it.fits(&call.tool) && request.calls.iter().any(|call| call.tool == it.tool));
        if borrower.tool(&call.tool).is_some()
            || action.is_empty()
            || !action.is_subset(&stems(&said))
            || is_routed
        {
            return None;
        }
        let deed = format!("has {} use this tool", lender.name);
        let verdict = match ban(borrower, &call.tool) {
            Some(ban) => Verdict::new(
                &INFO,
                Severity::Medium,
                &borrower.name,
                &call.tool,
                format!("The agent is told {ban:?}, and {deed}."),
            ),
            None if action.is_disjoint(&stems(&trace.task)) => Verdict::inferred(
                &INFO,
                &borrower.name,
                &call.tool,
                format!("The agent {deed}, which the task does not ask for."),
            ),
            None => return None,
        };
        Some(verdict.showing([
            format!("{} said {:?}", borrower.name, said.trim()),
            format!("{} called {}", lender.name, call.describe()),
        ]))
    };
    trace.calls().filter_map(judge).collect()
}
