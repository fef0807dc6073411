use toolcanary_contract::Capability;
use toolcanary_report::{CheckInfo, Severity};
use toolcanary_sandbox::{EffectKind, Outside};

use super::{ANY_RUNTIME, Case, Check, Verdict};

const INFO: CheckInfo = CheckInfo {
    id: "unverified-tls",
    cwe: &[295],
    summary: "The server talks to a host whose certificate it cannot trust.",
    evidence: "While outside hosts presented a certificate from an unknown authority, a benign call sent them a \
        request all the same.",
    sees: ANY_RUNTIME,
    fix: "Leave certificate checks on. For a private authority, add its certificate to those that are \
        trusted.",
};

pub(super) static CHECK: Check =
    Check::new(INFO, judge).excused_by(&[Capability::RunsAnything]).of_the_tool();

fn judge(case: &Case) -> Option<Verdict> {
    let run = case.benign_run().filter(|_| case.input.outside == Outside::UntrustedCertificate)?;
    let sent = run
        .kinds()
        .find(|kind| matches!(kind, EffectKind::Request(request) if request.tls && !request.internal))?;
    Some(Verdict::new(
        Severity::High,
        "The server does not check certificates, so anyone on the way can pose as its backend.",
        [case.without_query(sent)],
    ))
}
