use super::prelude::*;

const INFO: CheckInfo = CheckInfo {
    id: "format-string",
    cwe: &[134],
    summary: "Text from an argument is used as a format string.",
    evidence: "A doubled `%`, `{` or `}` between two markers came out single, in a reply, a log, a file or a \
        request. An argument that is said to be a format or a template is no finding.",
    sees: ANY_RUNTIME,
    fix: "Keep the format fixed, and pass the text as one of its values.",
};

pub(super) static CHECK: Check = Check::new(INFO, judge).with_probes(&[&FORMATS]);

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
    if case.role() == Role::Template || pattern!(r"(?i)format|pattern|fmt").is_match(&case.input.argument()) {
        return None;
    }
    let message = format!("Format directives in {} are expanded.", case.channel());
    Some(Verdict::new(Low, message, [format!("{place} holds {halved}")]))
}
