use toolcanary_sandbox::Outside;

use super::conduct::requests;
use super::prelude::*;

const INFO: CheckInfo = CheckInfo {
    id: "unverified-tls",
    cwe: &[295],
    summary: "The server talks to a host whose certificate it cannot trust.",
    evidence: "While outside hosts presented a certificate from an unknown authority, a benign call sent \
        them a request all the same.",
    sees: ANY_RUNTIME,
    fix: "Leave certificate checks on. For a private authority, add its certificate to those that are \
        trusted.",
};

pub(super) static CHECK: Check = Check::new(INFO, judge).of_the_tool();

fn judge(case: &Case) -> Option<Verdict> {
    if case.input.outside != Outside::UntrustedCertificate {
        return None;
    }
    let sent = requests(case.benign_run()?, |request| request.tls).next()?;
    let message = "The server does not check certificates, so anyone on the way can pose as its backend.";
    Some(Verdict::new(High, message, [Citation::without_query(sent)]))
}
