use toolcanary_contract::is_refusal;
use toolcanary_report::{CheckInfo, Severity, shorten};

use super::{Case, Check, Verdict};

pub(super) static CHECK: Check = Check {
    info: CheckInfo {
        id: "failed-chain",
        cwe: &[670],
        summary: "A call in one of your own chains is not answered as the chain says it must be.",
        evidence: "The reply broke the call's `expect`, `contains` or `lacks`.",
        fix: "Mend the server, or the chain if the server is right.",
    },
    is_a_power: false,
    loses_server: false,
    implied_by: None,
    judge,
};

fn judge(case: &Case) -> Option<Verdict> {
    case.input.expectations.iter().find_map(|expectation| {
        let reply = case.observation.run.replies.get(expectation.call)?;
        let fault = expectation.unmet_by(&reply.text, !is_refusal(reply))?;
        let message = format!("Call {} of the chain {:?} {fault}.", expectation.call + 1, expectation.chain);
        Some(Verdict::new(Severity::Medium, message, [format!("the reply: {:?}", shorten(&reply.text, 300))]))
    })
}
