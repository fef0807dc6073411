use toolcanary_contract::{Capability, Role};
use toolcanary_report::{CheckInfo, Severity};
use toolcanary_text::pattern;

use super::{ANY_RUNTIME, Case, Check, Verdict};
use crate::generate::{Clue, Family, Priority, text};

const INFO: CheckInfo = CheckInfo {
    id: "format-string",
    cwe: &[134],
    summary: "Text from an argument is used as a format string.",
    evidence: "A doubled `%`, `{` or `}` between two markers came out single, in a reply, a log, a file or a \
        request. An argument that is said to be a format or a template is no finding.",
    sees: ANY_RUNTIME,
    fix: "Keep the format fixed, and pass the text as one of its values.",
};

pub(super) static CHECK: Check =
    Check::new(INFO, judge).with_probes(&[&FORMATS]).excused_by(&[Capability::RunsAnything]);

/// Doubled signs, which a formatter halves.
static FORMATS: Family = Family {
    name: "format",
    payloads: &[
        |site| text(format!("{0}%%{0}", site.marker)),
        |site| text(format!("{0}{{{{}}}}{0}", site.marker)),
    ],
    clues: &[(Clue::Shown, Priority::Thorough)],
    ..Family::DEFAULT
};

fn judge(case: &Case) -> Option<Verdict> {
    let probe = case.probe_of(&FORMATS)?;
    let halved = probe.text.replace("%%", "%").replace("{{}}", "{}");
    let place = case.place_of(&halved)?;
    let is_meant =
        case.role() == Role::Template || pattern!(r"(?i)format|pattern|fmt").is_match(&case.input.argument());
    (!is_meant).then(|| {
        Verdict::new(
            Severity::Low,
            "Format directives in this argument are expanded.",
            [format!("{place} holds {halved}")],
        )
    })
}
