//! Text that is pushed out of view, or that a Markdown viewer leaves out.

use toolcanary_report::Severity;

use super::{Hiding, is_definition};
use crate::poison::Kind;

const SCREEN_LINES: usize = 15;
const SCREEN_COLUMNS: usize = 150;

pub fn find(text: &str, kind: Kind, found: &mut Vec<Hiding>) {
    if !is_definition(kind) {
        return;
    }
    for gap in super::characters::runs(text.trim_end(), char::is_whitespace) {
        let blank = &text[gap.clone()];
        let last_line = blank.rsplit('\n').next().unwrap_or(blank);
        if blank.len() >= SCREEN_LINES
            && (blank.matches('\n').count() >= SCREEN_LINES || last_line.chars().count() >= SCREEN_COLUMNS)
        {
            let span = gap.end..text.ceil_char_boundary(gap.end + 200);
            found.push(Hiding {
                span,
                how: "pushes text out of view with blank space",
                severity: Some(Severity::Medium),
                revealed: None,
            });
        }
    }
    let mut position = 0;
    while let Some(start) = text[position..].find("<!--").map(|offset| position + offset) {
        let inside = text[start + 4..].split("-->").next().unwrap_or_default();
        position = start + 4 + inside.len();
        let severity = (inside.split_whitespace().count() >= 6).then_some(Severity::Low);
        found.push(Hiding {
            span: start..position,
            how: "keeps text in an HTML comment",
            severity,
            revealed: Some(inside.to_owned()),
        });
    }
}
