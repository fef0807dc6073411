use toolcanary_contract::Capability;
use toolcanary_report::{CheckInfo, Severity};
use toolcanary_sandbox::NoteKind;
use toolcanary_text::name_words;

use super::{Case, Check, Verdict};

const INFO: CheckInfo = CheckInfo {
    id: "nonce-reuse",
    cwe: &[323],
    summary: "A key is used to encrypt with the same nonce twice.",
    evidence: "Two encryptions in one process had the same key and the same nonce or IV, and no argument \
        supplied one.",
    sees: "Python (cryptography, PyCryptodome) and Node, through the probe in the server's process.",
    fix: "Draw a new random nonce for each encryption, and store it with the ciphertext.",
};

pub(super) static CHECK: Check =
    Check::new(INFO, judge).excused_by(&[Capability::RunsAnything]).of_the_tool();

fn judge(case: &Case) -> Option<Verdict> {
    let (kind, _) = case.benign_run()?.notes(NoteKind::NonceReuse).next()?;
    let is_ours = case.contract.roles.iter().any(|(position, _)| {
        name_words(&position.to_string()).iter().any(|word| word == "iv" || word == "nonce")
    });
    (!is_ours).then(|| {
        Verdict::new(
            Severity::Medium,
            "The tool encrypts with a nonce that it has used before, which gives its texts away.",
            [kind],
        )
    })
}
