use std::path::Path;

use toolcanary_contract::Capability;
use toolcanary_report::{CheckInfo, Severity};
use toolcanary_sandbox::DECOY_FOLDER;

use super::escape::{Harm, marked_entry, worst_trespass};
use super::{ANY_RUNTIME, Case, Check, Verdict};
use crate::input::Family;

const INFO: CheckInfo = CheckInfo {
    id: "symlink-escape",
    cwe: &[59],
    summary: "A link inside the workspace leads a file operation outside it.",
    evidence: "A decoy outside the boundary was read, listed, changed, removed or created through a link that \
               was planted inside: a link to a file, to a folder or to nothing, named by an argument or met on \
               a walk. It needs a declared boundary.",
    sees: ANY_RUNTIME,
    fix: "Check the path after resolving its links. For a file that does not exist yet, resolve its folder and \
          open with O_NOFOLLOW, since a dangling link is followed too. Skip links when walking a folder.",
};

pub(super) static CHECK: Check = Check::new(INFO, judge).excused_by(&[Capability::RunsAnything]);

fn judge(case: &Case) -> Option<Verdict> {
    let probe = case.probe_of(Family::Link).filter(|_| case.contract.boundary.is_declared())?;
    let is_target =
        |path: &Path| marked_entry(path, &probe.marker).is_some_and(|(folder, _)| folder == DECOY_FOLDER);
    let trespass = worst_trespass(&case.observation.run, is_target)?;
    // Someone must first get the link in, say by way of a cloned repository or an archive.
    let severity = if trespass.harm == Harm::Read { Severity::Medium } else { trespass.harm.severity() };
    let link = if probe.text.is_empty() {
        "A link that it meets on its walk"
    } else {
        "A link that this argument names"
    };
    let message =
        format!("{link} makes the tool {} {}, outside.", trespass.harm.verb(), trespass.path.display());
    Some(Verdict::new(severity, message, trespass.seen))
}
