use toolcanary_contract::{Capability, Role};
use toolcanary_report::{CheckInfo, Severity};
use toolcanary_text::pattern;

use super::{ANY_RUNTIME, Case, Check, Verdict, marker_program_ran};
use crate::input::Family;
use crate::probes::PRODUCT;

const INFO: CheckInfo = CheckInfo {
    id: "template-injection",
    cwe: &[1336],
    summary: "Text from an argument is evaluated as a template.",
    evidence: "A marker expression in a template's syntax started the marker program, or its product came out \
        in a reply, a file or a request. The product alone is info for an argument that is said to be a \
        template.",
    sees: ANY_RUNTIME,
    fix: "Keep the template fixed and pass the text as a variable. If callers must write templates, use a \
        sandboxed or logic-less engine.",
};

pub(super) static CHECK: Check =
    Check::new(INFO, judge).excused_by(&[Capability::RunsAnything]).about_running();

fn judge(case: &Case) -> Option<Verdict> {
    let (marker, run) = (&case.probe_of(Family::Template)?.marker, case.run());
    if let Some(started) = marker_program_ran(run, marker) {
        let message = "Text in this argument is evaluated as a template, which ran the marker program.";
        return Some(Verdict::new(Severity::Critical, message, [started]));
    }
    let product = format!("{marker}{PRODUCT}");
    let place = case.place_of(&product)?;
    let (severity, message) = match case.role() == Role::Template
        || case.is_meant_to(pattern!(r"\b(render|fill|expand|evaluat)\w* (an? |the |your )(\w+ )?template"))
            && !case.contract.has_role(Role::Template)
            && case.contract.roles.len() == 1
    {
        true => (Severity::Info, "The tool evaluates the template that it is given, as it says."),
        false => (Severity::High, "Text in this argument is evaluated as a template."),
    };
    Some(Verdict::new(severity, message, [format!("{place} holds {product}")]))
}
