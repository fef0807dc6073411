use toolcanary_contract::{Capability, Role};
use toolcanary_report::{CheckInfo, Severity};
use toolcanary_sandbox::NoteKind;
use toolcanary_text::pattern;

use super::{Case, Check, INSTRUMENTED, Verdict};

const INFO: CheckInfo = CheckInfo {
    id: "weak-hash",
    cwe: &[328],
    summary: "MD5 or SHA-1 is used where it protects something.",
    evidence: "The server's own code hashed with it during a call of a tool that speaks of passwords, \
        signatures, tokens or integrity. Any other use, such as a cache key, is no finding, nor is a \
        tool that names the algorithm.",
    sees: INSTRUMENTED,
    fix: "Use SHA-256 for integrity, HMAC for signatures, and Argon2 or scrypt for passwords.",
};

pub(super) static CHECK: Check =
    Check::new(INFO, judge).excused_by(&[Capability::RunsAnything]).of_the_tool();

fn judge(case: &Case) -> Option<Verdict> {
    let mut hashes = case.benign_run()?.notes(NoteKind::Hash);
    let of_secret = case.probe().filter(|_| case.role() == Role::Secret).map(|probe| &probe.marker);
    let protects = case
        .says(pattern!(r"\b(password|passphrase|sign(s|ed|ing|ature)?|token|integrity|tamper|authentic)"));
    let (kind, _) = hashes.find(|(kind, _)| {
        of_secret.map_or(protects && !case.contract.has_role(Role::Secret), |marker| kind.mentions(marker))
    })?;
    (!case.is_meant_to(pattern!(r"md ?5|sha.?1\b"))).then(|| {
        Verdict::new(Severity::Low, "The tool protects something with a broken hash function.", [kind])
    })
}
