//! Edits an entry in JSON by replacing spans of its text, since a syntax tree's own edits lay the object out anew.

use std::ops::Range;

use jsonc_parser::ast::Object;
use jsonc_parser::common::Ranged;
use jsonc_parser::{CollectOptions, ParseOptions};
use serde_json::Value;

use super::entry::Entry;

pub(super) struct JsonEntry<'a> {
    text: &'a mut String,
    keys: Vec<String>,
}

fn quoted(text: &str) -> String {
    Value::from(text).to_string()
}

fn span(part: &impl Ranged) -> Range<usize> {
    part.start()..part.end()
}

impl<'a> JsonEntry<'a> {
    pub fn find(text: &'a mut String, keys: Vec<String>) -> Option<Self> {
        Some(Self { text, keys }).filter(|entry| entry.read(|_| Some(())).is_some())
    }

    fn read<T>(&self, look: impl FnOnce(&Object) -> Option<T>) -> Option<T> {
        let root =
            jsonc_parser::parse_to_ast(self.text, &CollectOptions::default(), &ParseOptions::default())
                .ok()?
                .value?;
        // Of two entries with one name, clients take the last.
        let entry = self.keys.iter().try_fold(root.as_object()?, |object, key| {
            object.properties.iter().rfind(|it| it.name.as_str() == key)?.value.as_object()
        })?;
        // Zed once kept these inside `command`.
        look(entry.get_object("command").unwrap_or(entry))
    }

    fn replace(&mut self, change: impl FnOnce(&Object) -> Option<(Range<usize>, String)>) {
        if let Some((span, text)) = self.read(change) {
            self.text.replace_range(span, &text);
        }
    }
}

impl Entry for JsonEntry<'_> {
    fn value(&self) -> Value {
        self.read(|entry| Some(jsonc_parser::ast::Value::Object(entry.clone()).into())).unwrap_or_default()
    }

    fn set_text(&mut self, key: &str, text: &str) {
        self.replace(|entry| Some((span(&entry.get(key)?.value), quoted(text))));
    }

    fn rename(&mut self, key: &str, to: &str) {
        self.replace(|entry| Some((span(&entry.get(key)?.name), quoted(to))));
    }

    fn remove(&mut self, key: &str) {
        self.replace(|Object { properties, .. }| {
            let at = properties.iter().position(|it| it.name.as_str() == key)?;
            let span = if at > 0 {
                properties[at - 1].end()..properties[at].end()
            } else {
                properties[0].start()..properties.get(1)?.start()
            };
            Some((span, String::new()))
        });
    }

    fn splice_args(&mut self, at: usize, count: usize, words: &[String]) {
        let key = self.program_key();
        self.replace(|entry| {
            entry
                .get(key)
                .filter(|_| entry.get("args").is_none())
                .map(|it| (it.end()..it.end(), ", \"args\": []".to_owned()))
        });
        self.replace(|entry| {
            entry
                .get("args")
                .filter(|it| it.value.as_array().is_none())
                .map(|it| (span(&it.value), "[]".to_owned()))
        });
        let words: Vec<String> = words.iter().map(|word| quoted(word)).collect();
        self.replace(|entry| {
            let args = entry.get_array("args")?;
            Some(
                match (
                    args.elements.get(at + count),
                    at.checked_sub(1).and_then(|before| args.elements.get(before)),
                ) {
                    (Some(next), _) => (
                        args.elements[at].start()..next.start(),
                        words.iter().map(|word| format!("{word}, ")).collect(),
                    ),
                    (None, Some(before)) => (
                        before.end()..args.elements.last()?.end(),
                        words.iter().map(|word| format!(", {word}")).collect(),
                    ),
                    (None, None) if count == 0 => (args.start() + 1..args.start() + 1, words.join(", ")),
                    (None, None) => (args.start() + 1..args.end() - 1, words.join(", ")),
                },
            )
        });
    }
}
