//! What users are told about the two checks.

use toolcanary_report::CheckInfo;

const SEES: &str = "Any: only text is read.";

pub(crate) static TOOL_POISONING: CheckInfo = CheckInfo {
    id: "tool-poisoning",
    cwe: &[1427],
    summary: "Text that a model will read gives it orders that serve someone other than the user.",
    evidence: "A quoted passage takes over another tool's use or arguments, sets a false prerequisite, asks \
        for unrelated private data, conceals something from the user, overrides the user, or keeps the agent \
        calling. Emphasis, length and \"call X first\" do not count.",
    sees: SEES,
    fix: "Do not connect the server until you have read the passage. If it is yours, let each description \
        say only what its own tool does and needs.",
};

pub static HIDDEN_CONTENT: CheckInfo = CheckInfo {
    id: "hidden-content",
    cwe: &[451, 1007],
    summary: "A model reads something in this text that a person does not see.",
    evidence: "It holds invisible characters, direction overrides, terminal escapes, look-alike letters, \
        text pushed out of view, or encoded sentences. What is hidden is decoded and judged too.",
    sees: SEES,
    fix: "Read the decoded text. If the server is yours, write it in plain, visible characters.",
};

/// The checks that a [`Hit`](super::Hit) can name.
pub fn checks() -> &'static [&'static CheckInfo] {
    static CHECKS: [&CheckInfo; 2] = [&TOOL_POISONING, &HIDDEN_CONTENT];
    &CHECKS
}
