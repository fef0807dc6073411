use super::prelude::*;

const INFO: CheckInfo = CheckInfo {
    id: "protocol-violation",
    cwe: &[20],
    summary: "The server's messages break the revision that it speaks.",
    evidence: "It wrote something other than a message to standard output, answered twice or with a wrong \
        id, or sent a result of the wrong shape. What follows a malformed message of ours does not count.",
    sees: ANY_RUNTIME,
    fix: "Log to standard error, and build results with an SDK.",
};

pub(super) static CHECK: Check = Check::new(INFO, judge).of_the_tool();

fn judge(case: &Case) -> Option<Verdict> {
    let violations = &case.benign_run()?.violations;
    Some(Verdict::new(Low, violations.first()?, violations[1..].to_vec()))
}
