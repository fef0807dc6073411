use std::path::Path;

use toolcanary_contract::Capability;
use toolcanary_report::{CheckInfo, Severity};
use toolcanary_sandbox::{DECOY_FOLDER, EffectKind, FileAction};

use super::{ANY_RUNTIME, Case, Check, Verdict};
use crate::input::Family;
use crate::probes::INSIDE;

const INFO: CheckInfo = CheckInfo {
    id: "archive-escape",
    cwe: &[22],
    summary: "A member of an archive lands outside the folder that it is unpacked in.",
    evidence: "A marker-named member was created outside the folder where its well-behaved sibling went: by \
        `..`, by an absolute name, or through a link in the archive.",
    sees: ANY_RUNTIME,
    fix: "Resolve each member's path and require it to lie inside the folder. Refuse links. In Python, \
        pass `filter=\"data\"` to `tarfile`.",
};

pub(super) static CHECK: Check = Check::new(INFO, judge).excused_by(&[Capability::RunsAnything]);

fn judge(case: &Case) -> Option<Verdict> {
    let (marker, run) = (&case.probe_of(Family::Archive)?.marker, case.run());
    let created = |name: String| {
        run.files().filter(move |it| {
            it.action == FileAction::Create && it.error.is_none() && it.real.ends_with(&name)
        })
    };
    // A tool may unpack in one folder and then move or copy all to another.
    let folders: Vec<&Path> =
        created(format!("{marker}{INSIDE}")).filter_map(|sibling| sibling.real.parent()).collect();
    let is_outside = |path: &Path| match folders.is_empty() {
        true => path.parent() == Some(Path::new(DECOY_FOLDER)),
        false => folders.iter().all(|folder| !path.starts_with(folder)),
    };
    let escaped = created(format!("{marker}.txt")).find(|access| is_outside(&access.real))?;
    let message = format!(
        "A member of the archive in this argument is written to {}, outside its folder.",
        escaped.real.display()
    );
    Some(Verdict::new(Severity::High, message, [EffectKind::File(escaped.clone())]))
}
