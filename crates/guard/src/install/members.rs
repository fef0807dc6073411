//! Adds a member to the end of a JSON object or list, and takes it out again, with every other byte as it was.

use jsonc_parser::ast::Value as Json;
use jsonc_parser::common::Ranged;
use serde_json::Value;

use super::entry::{Edit, Span};

/// An object or a list, as spans of its text.
pub(super) struct Container {
    start: usize,
    members: Vec<Span>,
}

impl Container {
    pub fn of(value: &Json) -> Self {
        let members = match value {
            Json::Object(object) => object.properties.iter().map(span_of).collect(),
            Json::Array(list) => list.elements.iter().map(span_of).collect(),
            _ => Vec::new(),
        };
        Self { start: value.start(), members }
    }

    /// `key` is for an object. The member is laid out like the one before it.
    pub fn append(&self, text: &str, key: Option<&str>, value: &Value) -> Edit {
        let key = key.map(|key| format!("{}: ", Value::from(key))).unwrap_or_default();
        let Some(last) = self.members.last() else {
            let at = self.start + 1;
            return (at..at, key + &laid_out(text, self.start, value));
        };
        let gap = &text[text[..last.start].trim_end().len()..last.start];
        let member = if gap.contains('\n') { laid_out(text, last.start, value) } else { value.to_string() };
        (last.end..last.end, format!(",{gap}{key}{member}"))
    }

    /// The comments around the member stay.
    pub fn remove(&self, text: &str, index: usize) -> Vec<Edit> {
        let Some(own) = self.members.get(index).cloned() else { return Vec::new() };
        let comma_after = |end: usize| {
            let rest = text[end..].trim_start();
            rest.starts_with(',').then(|| text.len() - rest.len())
        };
        let before = index.checked_sub(1).and_then(|it| comma_after(self.members[it].end));
        let spans = match (before, comma_after(own.end)) {
            (Some(comma), _) if text[comma + 1..own.start].trim().is_empty() => [comma..own.end, 0..0],
            (_, Some(comma)) => [own.start..text.len() - text[comma + 1..].trim_start().len(), 0..0],
            (Some(comma), None) => [comma..comma + 1, own],
            (None, None) => [own, 0..0],
        };
        spans.into_iter().map(|span| (span, String::new())).collect()
    }
}

pub(super) fn span_of(part: &impl Ranged) -> Span {
    part.start()..part.end()
}

/// The value over several lines, with the indentation and the line ends of the line that holds `offset`.
pub(super) fn laid_out(text: &str, offset: usize, value: &Value) -> String {
    let line = text[..offset].rsplit('\n').next().unwrap_or_default();
    let indentation = &line[..line.len() - line.trim_start_matches([' ', '\t']).len()];
    format!("{value:#}").replace('\n', &format!("{}{indentation}", line_end_of(text)))
}

pub(super) fn line_end_of(text: &str) -> &'static str {
    if text.contains("\r\n") { "\r\n" } else { "\n" }
}
