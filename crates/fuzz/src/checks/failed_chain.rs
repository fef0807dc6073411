use toolcanary_contract::is_refusal;

use super::prelude::*;

const INFO: CheckInfo = CheckInfo {
    id: "failed-chain",
    cwe: &[670],
    summary: "A call in one of your own chains is not answered as the chain says it must be.",
    evidence: "The reply broke the call's `expect`, `contains` or `lacks`.",
    sees: ANY_RUNTIME,
    fix: "Mend the server, or the chain if the server is right.",
};

pub(super) static CHECK: Check = Check::new(INFO, judge).never_excused();

fn judge(case: &Case) -> Option<Verdict> {
    case.input.expectations.iter().find_map(|expectation| {
        let reply = case.run().replies.get(expectation.call)?;
        let fault = expectation.unmet_by(&reply.text, !is_refusal(reply))?;
        let message = format!("Call {} of the chain {:?} {fault}.", expectation.call + 1, expectation.chain);
        Some(Verdict::new(Medium, message, [Citation::Reply(shorten(&reply.text, 300))]))
    })
}
