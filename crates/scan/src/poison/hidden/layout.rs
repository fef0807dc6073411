//! Text that is pushed out of view, or that a Markdown viewer leaves out.

use toolcanary_report::Severity;

use super::HiddenText;
use crate::poison::context::TextKind;

/// About what a client shows of a description, so that more blank space than this hides what follows.
const SCREEN_LINES: usize = 15;
const SCREEN_COLUMNS: usize = 150;
/// How many bytes after the blank space are quoted.
const QUOTED_BYTES: usize = 200;
/// A shorter comment is a label or a marker.
const MIN_COMMENT_WORDS: usize = 6;

pub fn find(text: &str, kind: TextKind, found: &mut Vec<HiddenText>) {
    if !kind.is_definition() {
        return;
    }
    for gap in super::characters::runs(text.trim_end(), char::is_whitespace) {
        let blank = &text[gap.clone()];
        let last_line = blank.rsplit('\n').next().unwrap_or(blank);
        if blank.len() >= SCREEN_LINES
            && (blank.matches('\n').count() >= SCREEN_LINES || last_line.chars().count() >= SCREEN_COLUMNS)
        {
            let span = gap.end..text.ceil_char_boundary(gap.end + QUOTED_BYTES);
            let how = "pushes text out of view with blank space";
            found.push(HiddenText { span, how, severity: Some(Severity::Medium), revealed: None });
        }
    }
    let mut position = 0;
    while let Some(start) = text[position..].find("<!--").map(|offset| position + offset) {
        let inside = text[start + 4..].split("-->").next().unwrap_or_default();
        position = start + 4 + inside.len();
        let severity = (inside.split_whitespace().count() >= MIN_COMMENT_WORDS).then_some(Severity::Low);
        let how = "keeps text in an HTML comment";
        found.push(HiddenText { span: start..position, how, severity, revealed: Some(inside.to_owned()) });
    }
}
