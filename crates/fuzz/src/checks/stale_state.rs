use toolcanary_contract::is_refusal;

use super::prelude::*;
use crate::input::Procedure;
use crate::input::marker::markers_in;

const INFO: CheckInfo = CheckInfo {
    id: "stale-state",
    cwe: &[367],
    summary: "A write replaces a change that its caller has not seen, and there is no way to prevent that.",
    evidence: "After a read, one write stored a marker and a second stored another. A last read showed the \
        second alone. The tool has no argument such as a version, an etag or the expected text.",
    sees: ANY_RUNTIME,
    fix: "Give a version or a hash with each read, take it as an argument of the write, and refuse if it \
        is out of date.",
};

pub(super) static CHECK: Check = Check::new(INFO, judge).of_the_tool();

fn judge(case: &Case) -> Option<Verdict> {
    let (input, run) = (case.input, case.run());
    if input.procedure != Some(Procedure::LostUpdate) || !run.succeeded() {
        return None;
    }
    let position = input.position.as_ref()?;
    let is_kept = |call: usize| {
        let sent = position.read(&run.sent.get(call)?.arguments)?;
        if is_refusal(&run.replies[call]) {
            return None;
        }
        Some(run.text().contains(markers_in(sent.as_str()?).next()?))
    };
    let (other, own) = (input.focus.checked_sub(1)?, input.focus);
    let is_lost = run.sent.get(other)?.name() == input.call().name() && !is_kept(other)? && is_kept(own)?;
    if !is_lost || case.contract.offers_precondition() {
        return None;
    }
    let seen = format!("what call {} stored in {position} is gone from the last reply", other + 1);
    let message =
        "The tool overwrites whatever has changed since its caller last read, and takes no precondition.";
    Some(Verdict::new(Low, message, [seen]))
}
