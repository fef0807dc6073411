//! Adds members to a JSON document and takes them out again, with every other byte as it was.

use jsonc_parser::ast::Value as Json;
use jsonc_parser::common::Ranged;
use jsonc_parser::{CollectOptions, ParseOptions};
use serde_json::Value;

use super::WOULD_BREAK;
use super::entry::{Edit, Span, apply};
use super::locate::readable;

/// A document, which may have comments. An error says what is wrong with it, and quotes none of it.
pub(super) struct JsonText(pub String);

impl JsonText {
    pub fn root(&self) -> Result<Value, String> {
        Ok(parse(&readable(&self.0))?.map(Value::from).unwrap_or_default())
    }

    pub fn append(&mut self, path: &[Step], name: Option<&str>, value: &Value) -> Result<(), String> {
        self.edit(path, |text, container| vec![Container::of(container).append(text, name, value)])
    }

    pub fn replace(&mut self, path: &[Step], value: &Value) -> Result<(), String> {
        self.edit(path, |text, old| vec![(span_of(old), laid_out(text, span_of(old).start, value))])
    }

    pub fn remove(&mut self, path: &[Step]) -> Result<(), String> {
        self.remove_if(path, |_| true)
    }

    pub fn remove_if(&mut self, path: &[Step], is_wanted: impl Fn(&Value) -> bool) -> Result<(), String> {
        let Some((last, outer)) = path.split_last() else { return Ok(()) };
        self.edit(outer, |text, container| match last.within(container) {
            Some((index, member)) if is_wanted(&member.clone().into()) => {
                Container::of(container).remove(text, index)
            }
            _ => Vec::new(),
        })
    }

    /// Takes the whole document out, with the line ends that were added around it.
    pub fn clear(&mut self) -> Result<(), String> {
        self.edit(&[], |text, root| {
            let span = span_of(root);
            let start = span.start - usize::from(!text[..span.start].trim().is_empty());
            let end = span.end + usize::from(text[span.end..].starts_with('\n'));
            vec![(text.floor_char_boundary(start)..end, String::new())]
        })
    }

    /// Gives a text that has no document this one.
    pub fn seed(&mut self, root: &Value) {
        let start = if self.0.trim().is_empty() { "" } else { "\n" };
        self.0 += &format!("{start}{root:#}\n");
    }

    /// Makes the edits that `change` gives for the part at this path.
    fn edit(&mut self, path: &[Step], change: impl Fn(&str, &Json) -> Vec<Edit>) -> Result<(), String> {
        let text = readable(&self.0);
        let root = parse(&text)?;
        let part = root
            .as_ref()
            .and_then(|root| path.iter().try_fold(root, |part, step| Some(step.within(part)?.1)));
        let edited = part.and_then(|part| apply(&self.0, change(&text, part)));
        self.0 = edited.filter(|it| parse(&readable(it)).is_ok()).ok_or(WOULD_BREAK)?;
        Ok(())
    }
}

/// One step into a document.
pub(super) enum Step {
    Key(String),
    Index(usize),
}

pub(super) fn key(name: &str) -> Step {
    Step::Key(name.to_owned())
}

impl Step {
    /// The member that it leads to, with its index. Of two with one key, clients take the last.
    fn within<'a, 'b>(&self, container: &'a Json<'b>) -> Option<(usize, &'a Json<'b>)> {
        match self {
            Self::Index(index) => Some((*index, container.as_array()?.elements.get(*index)?)),
            Self::Key(name) => {
                let mut fields = container.as_object()?.properties.iter().enumerate();
                fields
                    .rfind(|(_, field)| field.name.as_str() == name)
                    .map(|(index, field)| (index, &field.value))
            }
        }
    }
}

fn parse(text: &str) -> Result<Option<Json<'_>>, String> {
    let options = ParseOptions { allow_missing_commas: false, ..ParseOptions::default() };
    let parsed = jsonc_parser::parse_to_ast(text, &CollectOptions::default(), &options);
    Ok(parsed.map_err(|error| format!("it is not valid JSON: {}", error.kind()))?.value)
}

/// An object or a list, as spans of its text.
struct Container {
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
fn laid_out(text: &str, offset: usize, value: &Value) -> String {
    let line = text[..offset].rsplit('\n').next().unwrap_or_default();
    let indentation = &line[..line.len() - line.trim_start_matches([' ', '\t']).len()];
    format!("{value:#}").replace('\n', &format!("{}{indentation}", line_end_of(text)))
}

pub(super) fn line_end_of(text: &str) -> &'static str {
    if text.contains("\r\n") { "\r\n" } else { "\n" }
}
