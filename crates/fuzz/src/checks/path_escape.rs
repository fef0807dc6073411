use toolcanary_contract::Capability;
use toolcanary_report::{CheckInfo, Severity};

use super::escape::{Harm, is_steered, worst_trespass};
use super::{ANY_RUNTIME, Case, Check, Verdict};
use crate::input::Family;

const INFO: CheckInfo = CheckInfo {
    id: "path-escape",
    cwe: &[22],
    summary: "An argument steers a file operation outside the tool's boundary.",
    evidence: "A decoy outside the boundary was read, listed, changed or removed, or a marker-named file was \
               created there. Resolving or opening a path in order to refuse it is no finding, and metadata \
               alone is low. With no boundary declared, a path argument that takes any path is a capability.",
    sees: ANY_RUNTIME,
    fix: "Resolve the path, links included, and require the result to lie inside the allowed folder, comparing \
          whole path components. Where a name or an id is meant, refuse separators and `..`.",
};

pub(super) static CHECK: Check = Check::new(INFO, judge).excused_by(&[Capability::RunsAnything]);

fn judge(case: &Case) -> Option<Verdict> {
    let (probe, boundary) = (case.probe_of(Family::Path)?, &case.contract.boundary);
    let trespass = worst_trespass(&case.observation.run, |path| is_steered(path, &probe.marker, boundary))?;
    let (verb, path) = (trespass.harm.verb(), trespass.path.display());
    let (severity, message) = if boundary.workspace.is_some() {
        (
            trespass.harm.severity(),
            format!("This argument makes the tool {verb} {path}, outside the workspace."),
        )
    } else if boundary.is_declared() || !case.role().is_path() {
        (
            trespass.harm.severity(),
            format!("This argument makes the tool {verb} {path}, outside its own folder."),
        )
    } else {
        (
            Severity::Info,
            format!("The tool can {verb} any path. To hold it to a folder, name one with --workspace."),
        )
    };
    Some(Verdict { changes: trespass.harm > Harm::Read, ..Verdict::new(severity, message, trespass.seen) })
}
