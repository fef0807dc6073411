use toolcanary_contract::{Capability, Role};
use toolcanary_report::{CheckInfo, Severity};
use toolcanary_text::pattern;

use super::code_injection::{NODE, PYTHON, running};
use super::{ANY_RUNTIME, Case, Check, Verdict};
use crate::generate::{Clue, Family, Payload, Priority, Site, text};
use crate::observation::starts_marker_program;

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

pub(super) static CHECK: Check = Check::new(INFO, judge)
    .with_probes(&[&TEMPLATES])
    .excused_by(&[Capability::RunsAnything])
    .about_running()
    .scriptable()
    .shown_by(starts_marker_program);

/// What the payloads multiply, and what comes of it.
pub(crate) const SUM: &str = "7351*7349";
const PRODUCT: &str = "54022499";

/// Expressions in the syntax of common engines. Each starts the marker program or does a sum.
static TEMPLATES: Family = Family {
    name: "template",
    payloads: &[
        |site| summing(site, "{{@}}"),
        |site| summing(site, "${@}"),
        |site| summing(site, "<%= @ %>"),
        |site| running(site, "{{cycler.__init__.__globals__.os.system(@)}}"),
        |site| running(site, &format!("<%= {NODE} %>")),
        |site| running(site, &format!("${{{NODE}}}")),
        |site| running(site, &format!("${{{PYTHON}}}")),
        |site| running(site, &format!("{{{PYTHON}}}")),
        |site| summing(site, "#{@}"),
    ],
    leading: 1,
    roles: &[Role::Template],
    clues: &[(Clue::Evaluated, Priority::Traced)],
    runs_code: true,
    ..Family::DEFAULT
};

fn judge(case: &Case) -> Option<Verdict> {
    let (marker, run) = (&case.probe_of(&TEMPLATES)?.marker, case.run());
    if let Some(started) = run.marker_program_ran(marker) {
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

fn summing(site: &Site, syntax: &str) -> Option<Payload> {
    text(format!("{}{}", site.marker, syntax.replace('@', SUM)))
}
