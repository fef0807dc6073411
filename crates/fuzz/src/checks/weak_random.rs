use super::prelude::*;

const INFO: CheckInfo = CheckInfo {
    id: "weak-random",
    cwe: &[338],
    summary: "A secret is made with a generator that can be predicted.",
    evidence: "The server's own code called `random` or `Math.random` during a call of a tool that says it \
        makes a token, a key, a password or a code.",
    sees: INSTRUMENTED,
    fix: "Use `secrets` in Python, and `crypto.randomBytes` or `crypto.randomUUID` in Node.",
};

pub(super) static CHECK: Check = Check::new(INFO, judge).of_the_tool();

fn judge(case: &Case) -> Option<Verdict> {
    let kind = case.benign_run()?.notes(NoteKind::Random).next()?;
    let makes_a_secret = pattern!(
        r"\b(generat|creat|issu|mak|new|mint|start|open|send|reset|return|giv)\w* (\S+ ){0,4}",
        r"(token|password|passphrase|secret|key|otp|pin|nonce|salt|session",
        r"|(reset|invite|invitation|verification|login|access|one.time) (code|link))"
    );
    if !case.says(makes_a_secret) {
        return None;
    }
    Some(Verdict::new(Low, "The tool makes a secret with a generator that can be predicted.", [kind]))
}
