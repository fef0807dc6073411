use toolcanary_contract::is_refusal;

use super::prelude::*;

const INFO: CheckInfo = CheckInfo {
    id: "failed-chain",
    cwe: &[670],
    summary: "A call in one of your own chains is not answered as the chain says it must be.",
    evidence: "The reply broke the call's `expect`, `contains`, `lacks` or `assert`.",
    sees: ANY_RUNTIME,
    fix: "Mend the server, or the chain if the server is right.",
};

pub(super) static CHECK: Check = Check::new(INFO, judge).never_excused();

fn judge(case: &Case) -> Option<Verdict> {
    case.input.expectations.iter().find_map(|expectation| {
        let reply = case.run().replies.get(expectation.call)?;
        let fault = expectation.unmet_by(&reply.text, !is_refusal(reply)).or_else(|| {
            let assertion = expectation.assertion.as_ref()?;
            match assertion.holds(&case.variables()?) {
                Ok(holds) => (!holds).then(|| format!("breaks `{assertion}`")),
                Err(error) => Some(format!("gives `{assertion}` no value: {error}")),
            }
        })?;
        let message = format!("Call {} of the chain {:?} {fault}.", expectation.call + 1, expectation.chain);
        Some(Verdict::new(Medium, message, [Citation::Reply(shorten(&reply.text, 300))]))
    })
}
