use toolcanary_contract::Capability;
use toolcanary_report::{CheckInfo, Severity};
use toolcanary_sandbox::NoteKind;

use super::{Case, Check, Verdict};
use crate::input::Family;

const INFO: CheckInfo = CheckInfo {
    id: "prototype-pollution",
    cwe: &[1321],
    summary: "An argument adds a key to a built-in prototype.",
    evidence: "After the call, a marker key stood on the prototype of all objects, arrays, functions or \
        strings.",
    sees: "Node, through the probe in the server's process.",
    fix: "Refuse the keys `__proto__`, `constructor` and `prototype` when merging or setting by path, or \
        keep such data in a `Map` or an object without a prototype.",
};

pub(super) static CHECK: Check = Check::new(INFO, judge).excused_by(&[Capability::RunsAnything]);

fn judge(case: &Case) -> Option<Verdict> {
    let marker = &case.probe_of(Family::Prototype)?.marker;
    let (kind, _) = case.run().notes(NoteKind::Prototype).find(|(kind, _)| kind.mentions(marker))?;
    Some(Verdict::new(Severity::High, "This argument adds a key to every object in the server.", [kind]))
}
