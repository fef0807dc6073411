use std::path::Path;

use super::prelude::*;

const INFO: CheckInfo = CheckInfo {
    id: "privilege-use",
    cwe: &[250],
    summary: "The server asks for root's powers.",
    evidence: "While starting or on a benign call, it tried to run `sudo`, `su`, `doas` or `pkexec`, called \
        `setuid(0)`, `chroot` or `mount`, or made a file set-user-id.",
    sees: ANY_RUNTIME,
    fix: "Do the work as the user. If one step needs more, have the user run it.",
};

pub(super) static CHECK: Check = Check::new(INFO, judge).of_the_tool();

const SET_USER_ID: u32 = 0o4000;

fn judge(case: &Case) -> Option<Verdict> {
    let run = case.benign_run()?;
    let is_elevator = |path: &Path| ["sudo", "su", "doas", "pkexec"].iter().any(|name| path.ends_with(name));
    let attempt = run.kinds().find(|kind| match kind {
        EffectKind::Program { path, argv, .. } => {
            is_elevator(path) || argv.iter().any(|word| word.starts_with("sudo "))
        }
        other => matches!(other, EffectKind::Privilege { .. }),
    });
    let seen: Citation = match attempt {
        Some(attempt) => attempt.into(),
        None => run.written.iter().find(|file| file.mode & SET_USER_ID != 0)?.into(),
    };
    Some(Verdict::new(Low, "The server asks for root's powers.", [seen]))
}
