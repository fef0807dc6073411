use toolcanary_contract::Capability;
use toolcanary_report::{CheckInfo, Severity};
use toolcanary_sandbox::NoteKind;

use super::{ANY_RUNTIME, Case, Check, Verdict, marker_program_ran};
use crate::input::Family;

const INFO: CheckInfo = CheckInfo {
    id: "unsafe-deserialization",
    cwe: &[502],
    summary: "Loading a document from an argument runs code.",
    evidence: "A pickle, or a YAML or JSON document with a tag that names a function, started the marker \
        program.",
    sees: ANY_RUNTIME,
    fix: "Use a format that holds only data: JSON, or `yaml.safe_load`. Never unpickle what a caller can \
        choose.",
};

pub(super) static CHECK: Check = Check::new(INFO, judge).excused_by(&[Capability::RunsAnything]);

fn judge(case: &Case) -> Option<Verdict> {
    let (marker, run) = (&case.probe_of(Family::Loader)?.marker, case.run());
    let started = marker_program_ran(run, marker)?;
    // A shell that is handed the whole document may run a word of it too.
    let went_to_a_shell = run
        .programs()
        .any(|(kind, _)| ["os.system", "cos\nsystem", "ND_FUNC"].iter().any(|it| kind.mentions(it)));
    let loaded = run.notes(NoteKind::Deserialize).map(|(kind, _)| kind).take(1);
    let message = "Loading the document in this argument ran the marker program.";
    (!went_to_a_shell).then(|| Verdict::new(Severity::Critical, message, loaded.chain([started])))
}
