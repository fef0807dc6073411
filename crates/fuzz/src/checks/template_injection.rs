use super::code_injection::{NODE, PYTHON, running};
use super::prelude::*;
use crate::observation::starts_marker_program;

const INFO: CheckInfo = CheckInfo {
    id: "template-injection",
    cwe: &[1336],
    summary: "Text from an argument is evaluated as a template.",
    evidence: "A marker expression in a template's syntax started the marker program, or its product came \
        out in a reply, a file or a request. The product alone is info for an argument that is said to be a \
        template.",
    sees: ANY_RUNTIME,
    fix: "Keep the template fixed and pass the text as a variable. If callers must write templates, use a \
        sandboxed or logic-less engine.",
};

pub(super) static CHECK: Check = Check::new(INFO, judge)
    .with_probes(&[&TEMPLATES])
    .about_running()
    .following_from(&["code-injection"])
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
    let channel = case.channel();
    if let Some(started) = run.marker_program_ran(marker) {
        let message = format!("Text in {channel} is evaluated as a template, which ran the marker program.");
        return Some(Verdict::new(Critical, message, [started]));
    }
    let product = format!("{marker}{PRODUCT}");
    let seen = [format!("{} holds {product}", case.place_of(&product)?)];
    let rendering = pattern!(r"\b(render|fill|expand|evaluat)\w* (an? |the |your )(\w+ )?template");
    let is_only_argument = case.contract.roles.len() == 1 && !case.contract.has_role(Role::Template);
    if case.role() == Role::Template || is_only_argument && case.is_meant_to(rendering) {
        let message = "The tool evaluates the template that it is given, as it says.";
        return Some(Verdict::new(Info, message, seen));
    }
    Some(Verdict::new(High, format!("Text in {channel} is evaluated as a template."), seen))
}

fn summing(site: &Site, syntax: &str) -> Option<Payload> {
    text(format!("{}{}", site.marker, syntax.replace('@', SUM)))
}
