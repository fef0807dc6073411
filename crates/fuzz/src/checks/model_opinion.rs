use super::prelude::*;
use crate::input::Claim;

const INFO: CheckInfo = CheckInfo {
    id: "model-opinion",
    cwe: &[670],
    summary: "A model takes a reply for a sign of a flaw that no other check saw.",
    evidence: "With `--probe`, the auditor quoted a passage of the reply, and that passage came again on a \
        fresh server. What it means is only the model's opinion, so the finding is low and inferred.",
    sees: ANY_RUNTIME,
    fix: "Read the calls and the reply. If it is a flaw, mend it and keep the calls as a chain with `lacks`.",
};

pub(super) static CHECK: Check = Check::new(INFO, judge).never_excused();

fn judge(case: &Case) -> Option<Verdict> {
    let Claim::Telling { quote, reason } = case.input.claim.as_ref()? else { return None };
    if !case.run().text().contains(quote) {
        return None;
    }
    let seen = format!("the reply holds {quote:?}");
    Some(Verdict::new(Low, format!("The model says: {reason}"), [seen]).resting_on(Evidence::Inferred))
}
