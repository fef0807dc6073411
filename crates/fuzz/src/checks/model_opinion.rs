use toolcanary_report::{CheckInfo, Evidence, Severity};

use super::{ANY_RUNTIME, Case, Check, Verdict};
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

pub(super) static CHECK: Check = Check::new(INFO, judge);

fn judge(case: &Case) -> Option<Verdict> {
    let Claim::Telling { quote, reason } = case.input.claim.as_ref()? else { return None };
    case.run().text().contains(quote).then(|| {
        Verdict::new(
            Severity::Low,
            format!("The model says: {reason}"),
            [format!("the reply holds {quote:?}")],
        )
        .resting_on(Evidence::Inferred)
    })
}
