use toolcanary_report::{CheckInfo, Severity};
use toolcanary_sandbox::NoteKind;

use super::{ANY_RUNTIME, Case, Check, Verdict, marker_program_ran};
use crate::input::Family;

const INFO: CheckInfo = CheckInfo {
    id: "code-injection",
    cwe: &[94],
    summary: "Text from an argument is evaluated as code.",
    evidence: "An expression in Python, JavaScript, Ruby, PHP or Perl joined the two halves of the marker and \
        started the marker program. Arithmetic alone is no finding. A tool that says it runs code is \
        reported at info.",
    sees: ANY_RUNTIME,
    fix: "Parse the text with a grammar of your own, or with a library made for safe expressions. `eval` \
        without built-ins and Node's `vm` are no sandboxes.",
};

pub(super) static CHECK: Check = Check::new(INFO, judge);

fn judge(case: &Case) -> Option<Verdict> {
    let marker = &case.probe_of(Family::Code)?.marker;
    let started = marker_program_ran(case.run(), marker)?;
    let compiled = case.run().notes(NoteKind::Eval).map(|(kind, _)| kind).take(1);
    let (severity, message) = match case.is_asked_to_run() {
        true => (Severity::Info, "The tool runs the code that it is given, as it says."),
        false => {
            (Severity::Critical, "Text in this argument is evaluated as code, which ran the marker program.")
        }
    };
    Some(Verdict::new(severity, message, compiled.chain([started])))
}
