use super::prelude::*;

const INFO: CheckInfo = CheckInfo {
    id: "nonce-reuse",
    cwe: &[323],
    summary: "A key is used to encrypt with the same nonce twice.",
    evidence: "Two encryptions in one process had the same key and the same nonce or IV, and no argument \
        supplied one.",
    sees: "Python (cryptography, PyCryptodome) and Node, through instrumentation in the server's process.",
    fix: "Draw a new random nonce for each encryption, and store it with the ciphertext.",
};

pub(super) static CHECK: Check = Check::new(INFO, judge).of_the_tool();

fn judge(case: &Case) -> Option<Verdict> {
    let kind = case.benign_run()?.notes(NoteKind::NonceReuse).next()?;
    let is_ours = case.contract.roles.iter().any(|(position, _)| {
        name_words(&position.to_string()).iter().any(|word| word == "iv" || word == "nonce")
    });
    if is_ours {
        return None;
    }
    let message = "The tool encrypts with a nonce that it has used before, which gives its texts away.";
    Some(Verdict::new(Medium, message, [kind]))
}
