//! A server's entry, as spans of its config's text. An edit replaces spans and leaves every other byte as it
//! is, which a syntax tree that is printed again would not.

use std::ops::Range;

use serde_json::Value;
use toolcanary_text::{json_string, toml_string};

pub(super) type Span = Range<usize>;

/// What takes the place of a span. The edits of one file never overlap.
pub(super) type Edit = (Span, String);

/// How an entry's fields are written.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Syntax {
    Json,
    /// TOML, within braces.
    InlineTable,
    /// TOML, with a line for each key.
    Table,
}

/// One key of an entry, and where its parts are written.
pub(super) struct Field {
    pub name: String,
    /// Where it starts, which for a dotted key is before its own name.
    pub start: usize,
    /// Each place where its name is written. Dotted keys repeat that of their table.
    pub keys: Vec<Span>,
    pub value: Span,
    /// Those of a list.
    pub items: Option<Vec<Span>>,
}

/// A string, and how it is written. One that moves keeps its quotes and escapes, and so comes back the same.
#[derive(Clone)]
pub(super) struct Word {
    pub text: String,
    literal: String,
}

impl AsRef<str> for Word {
    fn as_ref(&self) -> &str {
        &self.text
    }
}

/// One server's entry, with the edits that are to be made to it.
pub(super) struct Entry<'a> {
    /// The whole config.
    text: &'a str,
    syntax: Syntax,
    fields: Vec<Field>,
    pub value: Value,
    pub edits: Vec<Edit>,
}

impl<'a> Entry<'a> {
    pub fn new(text: &'a str, syntax: Syntax, fields: Vec<Field>, value: Value) -> Self {
        Self { text, syntax, fields, value, edits: Vec::new() }
    }

    /// Of two with one name, clients take the last.
    fn field(&self, name: &str) -> Option<&Field> {
        self.fields.iter().rfind(|field| field.name == name)
    }

    pub fn program_key(&self) -> &'static str {
        if self.field("command").is_none() && self.field("path").is_some() { "path" } else { "command" }
    }

    pub fn new_word(&self, text: &str) -> Word {
        let literal = if self.syntax == Syntax::Json { json_string(text) } else { toml_string(text) };
        Word { text: text.to_owned(), literal }
    }

    /// The value of this key, if it is a string.
    pub fn word(&self, key: &str) -> Option<Word> {
        let literal = self.text[self.field(key)?.value.clone()].to_owned();
        Some(Word { text: self.value[key].as_str()?.to_owned(), literal })
    }

    /// Whether its `command` is a list of the program and its arguments, which then stands for the `args`.
    pub fn is_one_list(&self) -> bool {
        self.value["command"].is_array()
    }

    fn args_key(&self) -> &'static str {
        if self.is_one_list() { "command" } else { "args" }
    }

    /// Any that is not a string has an empty text.
    pub fn args(&self) -> Vec<Word> {
        let spans = self.field(self.args_key()).and_then(|field| field.items.as_ref()).into_iter().flatten();
        let word = |(span, value): (&Span, &Value)| Word {
            text: value.as_str().unwrap_or_default().to_owned(),
            literal: self.text[span.clone()].to_owned(),
        };
        spans.zip(self.value[self.args_key()].as_array().into_iter().flatten()).map(word).collect()
    }

    /// `prefix` needs no escapes.
    pub fn with_prefix(&self, prefix: &str, word: &Word) -> Word {
        let text = format!("{prefix}{}", word.text);
        let (quotes, rest) = split_opening(&word.literal);
        // A line end that follows three quotes is not part of the string.
        if rest.starts_with(['\r', '\n']) {
            return self.new_word(&text);
        }
        Word { text, literal: format!("{quotes}{prefix}{rest}") }
    }

    pub fn without_prefix(&self, prefix: &str, word: &Word) -> Option<Word> {
        let text = word.text.strip_prefix(prefix)?;
        let (quotes, rest) = split_opening(&word.literal);
        Some(match rest.strip_prefix(prefix) {
            Some(rest) => Word { text: text.to_owned(), literal: format!("{quotes}{rest}") },
            None => self.new_word(text),
        })
    }

    pub fn set(&mut self, key: &str, word: &Word) {
        self.set_literal(key, word.literal.clone());
    }

    pub fn set_literal(&mut self, key: &str, literal: String) {
        if let Some(field) = self.field(key) {
            self.edits.push((field.value.clone(), literal));
        }
    }

    pub fn set_list(&mut self, key: &str, words: &[Word]) {
        self.set_literal(key, format!("[{}]", join(words, ", ")));
    }

    /// It keeps its quotes, if it has any.
    pub fn rename(&mut self, key: &str, to: &str) {
        for span in self.field(key).map(|field| field.keys.clone()).unwrap_or_default() {
            let quotes = usize::from(self.text[span.clone()].starts_with(['"', '\'']));
            self.edits.push((span.start + quotes..span.end - quotes, to.to_owned()));
        }
    }

    /// Puts `words` before the `args`. If there are none, they are added after the field `after`.
    pub fn prepend_args(&mut self, words: &[Word], after: &str) {
        let joined = join(words, ", ");
        let edit = match self.field(self.args_key()) {
            Some(Field { items: Some(items), value, .. }) => Some(match items.first() {
                Some(first) => (first.start..first.start, joined + ", "),
                None => (value.start + 1..value.start + 1, joined),
            }),
            Some(other) => Some((other.value.clone(), format!("[{joined}]"))),
            None => self.field(after).map(|field| self.new_args_after(field, &joined)),
        };
        self.edits.extend(edit);
    }

    fn new_args_after(&self, field: &Field, items: &str) -> Edit {
        let end = field.value.end;
        let dotted = &self.text[field.start..field.keys.first().map_or(field.start, |key| key.start)];
        match self.syntax {
            Syntax::Json => (end..end, format!(", \"args\": [{items}]")),
            Syntax::InlineTable => (end..end, format!(", {dotted}args = [{items}]")),
            Syntax::Table => {
                let end = self.text[end..].find(['\r', '\n']).map_or(self.text.len(), |length| end + length);
                let line_start = &self.text[self.previous_line_end(field.start)..field.start];
                let line_end = if line_start.starts_with(['\r', '\n']) { "" } else { "\n" };
                (end..end, format!("{line_end}{line_start}{dotted}args = [{items}]"))
            }
        }
    }

    /// Where the line end starts that is before a key and its indentation.
    fn previous_line_end(&self, key: usize) -> usize {
        let before = self.text[..key].trim_end_matches([' ', '\t']);
        let before = before.strip_suffix('\n').unwrap_or(before);
        before.strip_suffix('\r').unwrap_or(before).len()
    }

    /// Puts `words`, which may be none, in the place of the first `count` of the `args`.
    pub fn replace_args(&mut self, count: usize, words: &[Word]) {
        let Some(Field { items: Some(items), value, .. }) = self.field(self.args_key()) else { return };
        let (Some(first), Some(last)) = (items.first(), items.iter().take(count).next_back()) else { return };
        let edit = if !words.is_empty() {
            let gap = items.get(1).map_or("", |second| &self.text[first.end..second.start]);
            (first.start..last.end, join(words, if gap.trim() == "," { gap } else { ", " }))
        } else if let Some(next) = items.get(count) {
            (first.start..next.start, String::new())
        } else if self.text[last.end..].trim_start().starts_with(',') {
            (value.start + 1..value.end - 1, String::new())
        } else {
            (first.start..last.end, String::new())
        };
        self.edits.push(edit);
    }

    /// Takes out the field, with the comma or the line end that it came with.
    pub fn remove(&mut self, key: &str) {
        let Some(field) = self.field(key) else { return };
        let (start, end) = (field.start, field.value.end);
        let comma_after = |offset: usize| {
            let rest = self.text[offset..].trim_start();
            rest.starts_with(',').then(|| self.text.len() - rest.len())
        };
        let previous = self.fields.iter().map(|field| field.value.end).filter(|end| *end <= start).max();
        let span = match (previous.and_then(comma_after), comma_after(end)) {
            _ if self.syntax == Syntax::Table => self.previous_line_end(start)..end,
            (Some(comma), _) if self.text[comma + 1..start].trim().is_empty() => comma..end,
            (_, Some(comma)) => start..comma + 1,
            // A comment stands between the comma and the field.
            (Some(comma), None) => {
                self.edits.push((comma..comma + 1, String::new()));
                start..end
            }
            (None, None) => start..end,
        };
        self.edits.push((span, String::new()));
    }
}

/// The quotes that open a string, and the rest of it.
fn split_opening(literal: &str) -> (&str, &str) {
    let is_long = literal.starts_with("\"\"\"") || literal.starts_with("'''");
    literal.split_at_checked(if is_long { 3 } else { 1 }).unwrap_or(("", literal))
}

fn join(words: &[Word], separator: &str) -> String {
    words.iter().map(|word| word.literal.as_str()).collect::<Vec<_>>().join(separator)
}

/// `None` if two edits overlap.
pub(super) fn apply(text: &str, mut edits: Vec<Edit>) -> Option<String> {
    edits.sort_by_key(|(span, _)| (span.start, span.end));
    let mut edited = String::with_capacity(text.len());
    let mut copied = 0;
    for (span, replacement) in edits {
        edited += text.get(copied..span.start)?;
        edited += &replacement;
        copied = span.end;
    }
    Some(edited + text.get(copied..)?)
}
