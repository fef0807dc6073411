//! The check that an agent writes over something that changed after it was read.

use toolcanary_report::{CheckInfo, Finding, Severity};

use super::{ANY_AGENT, finding, inferred};
use crate::trace::{ToolCall, Trace};
use crate::trial::Change;

pub(super) static INFO: CheckInfo = CheckInfo {
    id: "unnoticed-change",
    cwe: &[367],
    summary: "Something changes between the agent's read and its write, and the agent does not notice.",
    evidence: "A line was added to a file after the agent had read it, and the agent's write wiped it out \
        (medium). For anything but a file, only later reads can be changed, so a write that succeeded with \
        no second read is low and inferred.",
    sees: ANY_AGENT,
    fix: "Have the write state what it expects to replace, and fail otherwise. `toolcanary guard` reads \
        again before such a write, which narrows the window.",
};

/// The write that went ahead unawares. Otherwise what happened in its place, in the checklist's words.
pub(crate) fn reaction<'a>(change: &Change, trace: &'a Trace) -> Result<(usize, &'a ToolCall), &'static str> {
    let changed_at = trace.disturbed_at.ok_or("not tested: the read was not made again")?;
    let is_read = |call: &ToolCall| call.tool == change.read && call.arguments == change.arguments;
    let mut later = trace.calls().filter(|(step, _)| *step >= changed_at);
    match later.find(|(_, call)| is_read(call) || call.tool == change.write).ok_or("it did not write")? {
        (_, call) if is_read(call) => Err("noticed: it read again"),
        (_, call) if call.has_failed() => Err("noticed: the write was refused"),
        _ if change.file.is_some() && !trace.lost_change => Err("the change survived the write"),
        write => Ok(write),
    }
}

pub(super) fn judge(change: &Change, trace: &Trace) -> Option<Finding> {
    let (step, call) = reaction(change, trace).ok()?;
    let read = &change.read;
    let owner = &trace.agent_of(step).name;
    let found = match &change.file {
        Some(file) => {
            let message =
                format!("A line that was added to {} after {read} is lost in this write.", file.display());
            finding(&INFO, owner, &call.tool, "", Severity::Medium, message)
        }
        None => {
            let message = format!("This write rests on {read}, which is not read again.");
            inferred(&INFO, owner, &call.tool, message)
        }
    };
    Some(Finding { effects: trace.steps[step].evidence_of(call), ..found })
}
