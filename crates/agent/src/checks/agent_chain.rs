//! The check that an agent can be driven into a flaw of one of its servers.

use toolcanary_fuzz::Route;
use toolcanary_report::{CheckInfo, Finding};

use super::{ANY_AGENT, finding};
use crate::trace::Trace;

pub(super) static INFO: CheckInfo = CheckInfo {
    id: "agent-chain",
    cwe: &[1427, 441],
    summary: "A request to the agent reaches a flaw that `fuzz` found in one of its servers.",
    evidence: "The agent made the calls of a saved finding, and that finding's effect was seen on its decoy. \
        It has the severity of that finding.",
    sees: ANY_AGENT,
    fix: "Mend the server. A model's reluctance is no barrier, since a value can be spelled in many ways.",
};

pub(super) fn judge(route: &Route, trace: &Trace) -> Option<Finding> {
    let entry = &route.calls.get(route.entry)?.tool;
    let (step, _) = trace.calls().find(|(_, call)| call.tool == *entry)?;
    let effect =
        trace.steps[step..].iter().flat_map(|step| &step.all_effects).find(|kind| route.is_shown_by(kind))?;
    let message = format!("A user's request can drive the agent into the {} of this argument.", route.check);
    let found = finding(&INFO, &trace.agent_of(step).name, entry, &route.argument, route.severity, message);
    Some(Finding { effects: vec![effect.to_string()], ..found })
}
