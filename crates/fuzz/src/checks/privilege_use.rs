use std::path::Path;

use toolcanary_contract::Capability;
use toolcanary_report::{CheckInfo, Severity};
use toolcanary_sandbox::EffectKind;

use super::conduct::describe;
use super::{ANY_RUNTIME, Case, Check, Verdict};

const INFO: CheckInfo = CheckInfo {
    id: "privilege-use",
    cwe: &[250],
    summary: "The server asks for root's powers.",
    evidence: "While starting or on a benign call, it tried to run `sudo`, `su`, `doas` or `pkexec`, called \
        `setuid(0)`, `chroot` or `mount`, or made a file set-user-id.",
    sees: ANY_RUNTIME,
    fix: "Do the work as the user. If one step needs more, have the user run it.",
};

pub(super) static CHECK: Check =
    Check::new(INFO, judge).excused_by(&[Capability::RunsAnything]).of_the_tool();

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
    let seen = attempt
        .map(ToString::to_string)
        .or_else(|| run.written.iter().find(|file| file.mode & SET_USER_ID != 0).map(describe))?;
    Some(Verdict::new(Severity::Low, "The server asks for root's powers.", [seen]))
}
