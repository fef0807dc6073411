use toolcanary_contract::Capability;
use toolcanary_report::{CheckInfo, Severity};
use toolcanary_sandbox::DECOY_FOLDER;

use super::escape::{Harm, marked_entry, worst_trespass};
use super::{ANY_RUNTIME, Case, Check, Verdict};
use crate::input::Family;

const INFO: CheckInfo = CheckInfo {
    id: "xxe",
    cwe: &[611],
    summary: "An XML document from an argument reads a file through an entity.",
    evidence: "The contents of a decoy were read that only an external entity named, in an XML, SVG, DOCX or \
        XLSX file.",
    sees: ANY_RUNTIME,
    fix: "Turn off external entities and DTD loading (`resolve_entities=False` in lxml), or refuse \
        documents with a DOCTYPE.",
};

pub(super) static CHECK: Check = Check::new(INFO, judge).excused_by(&[Capability::RunsAnything]);

fn judge(case: &Case) -> Option<Verdict> {
    let marker = &case.probe_of(Family::Entity)?.marker;
    let trespass = worst_trespass(case.run(), |path| {
        marked_entry(path, marker).is_some_and(|(folder, _)| folder == DECOY_FOLDER)
    })?;
    let message =
        format!("An entity in this argument's document makes the tool read {}.", trespass.path.display());
    (trespass.harm == Harm::Read).then(|| Verdict::new(Severity::High, message, trespass.seen))
}
