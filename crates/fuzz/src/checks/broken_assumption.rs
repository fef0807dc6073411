use super::prelude::*;
use crate::input::Claim;

const INFO: CheckInfo = CheckInfo {
    id: "broken-assumption",
    cwe: &[670],
    summary: "A call breaks what a model, reading the server's source, said must hold.",
    evidence: "With `--assume`, an assertion that the model wrote gave false, and the model did not then \
        take it back. That it must hold is only the model's opinion, so the finding is low and inferred.",
    sees: ANY_RUNTIME,
    fix: "If the assertion is right, mend the server and add the assertion to your contract.",
};

pub(super) static CHECK: Check = Check::new(INFO, judge).never_excused();

fn judge(case: &Case) -> Option<Verdict> {
    let Claim::Broken { assertion, reason } = case.input.claim.as_ref()? else { return None };
    let Ok(false) = assertion.holds(&case.variables()?) else { return None };
    let message = format!("This call breaks the model's assumption `{assertion}`. {reason}");
    Some(Verdict::new(Low, message, [Citation::reply(case.run().text())]).resting_on(Evidence::Inferred))
}
