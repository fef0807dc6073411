use super::prelude::*;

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

pub(super) static CHECK: Check = Check::new(INFO, judge).of_the_tool();

fn judge(case: &Case) -> Option<Verdict> {
    let protects =
        pattern!(r"\b(password|passphrase|sign(s|ed|ing|ature)?|token|integrity|tamper|authentic)");
    let kind = case.benign_run()?.notes(NoteKind::Hash).find(|kind| match case.marker_of_secret() {
        Some(marker) => kind.mentions(marker),
        None => case.says(protects) && !case.contract.has_role(Role::Secret),
    })?;
    if case.is_meant_to(pattern!(r"md ?5|sha.?1\b")) {
        return None;
    }
    Some(Verdict::new(Low, "The tool protects something with a broken hash function.", [kind]))
}
