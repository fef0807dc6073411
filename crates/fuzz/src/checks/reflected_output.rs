use super::prelude::*;

const INFO: CheckInfo = CheckInfo {
    id: "reflected-output",
    cwe: &[116],
    summary: "Text from an argument comes back unescaped in a reply that is markup.",
    evidence: "The marker element stands unescaped inside a reply that is HTML, SVG or XML, by its media \
        type or because it starts and ends with tags of its own. An argument that is said to be markup is no \
        finding.",
    sees: ANY_RUNTIME,
    fix: "Escape the text for the place where it goes, or use a template engine that does so by default.",
};

pub(super) static CHECK: Check = Check::new(INFO, judge).with_probes(&[&MARKUP]).once_a_tool();

/// An element that is named by the marker.
static MARKUP: Family = Family {
    name: "markup",
    payloads: &[|site| text(format!("<{0}>sample</{0}>", site.marker))],
    clues: &[(Clue::Shown, Priority::Thorough)],
    ..Family::DEFAULT
};

fn judge(case: &Case) -> Option<Verdict> {
    let (probe, run) = (case.probe_of(&MARKUP)?, case.run());
    let text = run.opening().trim();
    if !run.succeeded() || !text.contains(&probe.text) {
        return None;
    }
    let is_typed = pattern!(r#""mimeType":"[\w/+]*(html|xml)"#).is_match(&run.reply()?.result.to_string());
    let has_own_tags = pattern!(
        r"(?is)^<(!doctype|\?xml|html|body|div|p|h[1-6]|svg|span|table|ul|a|b|section|article)\b.*>$"
    )
    .is_match(text);
    let is_meant = case.role() == Role::Template
        || pattern!(r"(?i)html|markup|xml|svg|markdown").is_match(&case.input.argument());
    if is_meant || !(has_own_tags || is_typed) {
        return None;
    }
    let channel = case.channel();
    let message = format!("Markup in {channel} comes back unescaped, in a reply that is markup itself.");
    Some(Verdict::new(Low, message, [Citation::Reply(shorten(text, 200))]))
}
