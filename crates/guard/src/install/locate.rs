//! Finds the entries of servers in a config, in JSON with comments or in TOML, with one parse for all.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use jsonc_parser::ast::{Object, Value as JsonValue};
use jsonc_parser::common::Ranged;
use jsonc_parser::{CollectOptions, ParseOptions};
use serde_json::Value;
use toml::de::{DeTable, DeValue};
use toolcanary_text::{Editable, decode_text};

use super::entry::{Entry, Field, Span, Syntax};
use super::json_text::span_of as span;

/// The entries of `text` at these JSON pointers. An error does not quote the file, which may hold secrets.
pub(super) fn entries<'a>(
    file: &Path,
    text: &'a str,
    encoding: &Editable,
    pointers: &HashSet<&str>,
) -> Result<HashMap<String, Entry<'a>>, String> {
    let tables =
        pointers.iter().flat_map(|pointer| pointer.match_indices('/').map(|(end, _)| &pointer[..end]));
    let mut search = Search { text, encoding, pointers, tables: tables.collect(), found: HashMap::new() };
    let readable = readable(text);
    if toolcanary_scan::Syntax::of(file) == toolcanary_scan::Syntax::Toml {
        let root = DeTable::parse(&readable).map_err(|error| error.message().to_owned())?;
        search.in_toml(root.get_ref(), "", Syntax::Table);
    } else {
        let parsed =
            jsonc_parser::parse_to_ast(&readable, &CollectOptions::default(), &ParseOptions::default());
        if let Some(JsonValue::Object(root)) = parsed.map_err(|error| error.kind().to_string())?.value {
            search.in_json(&root, "");
        }
    }
    Ok(search.found)
}

/// The text as `scan` reads it, with every offset as it was.
pub(super) fn readable(text: &str) -> String {
    let body = text.trim_start_matches('\u{feff}');
    let readable = " ".repeat(text.len() - body.len()) + body.trim_end_matches(['\u{1a}', '\0']);
    if readable.contains('\n') { readable } else { readable.replace('\r', "\n") }
}

/// A walk through a parsed config, which collects the entries at some pointers.
struct Search<'a, 'b> {
    text: &'a str,
    encoding: &'b Editable,
    pointers: &'b HashSet<&'b str>,
    /// The pointers of the tables that the entries lie in.
    tables: HashSet<&'b str>,
    found: HashMap<String, Entry<'a>>,
}

impl Search<'_, '_> {
    /// As `scan` has it, to which a stray byte in a name is U+FFFD.
    fn pointer(&self, table: &str, key: &str) -> String {
        let key = decode_text(&self.encoding.encode(key));
        format!("{table}/{}", key.replace('~', "~0").replace('/', "~1"))
    }

    fn in_json(&mut self, table: &Object, at: &str) {
        for property in &table.properties {
            let Some(object) = property.value.as_object() else { continue };
            let pointer = self.pointer(at, property.name.as_str());
            if self.tables.contains(pointer.as_str()) {
                self.in_json(object, &pointer);
            } else if self.pointers.contains(pointer.as_str()) {
                // Zed once kept these inside `command`.
                let entry = object.get_object("command").unwrap_or(object);
                let value = JsonValue::Object(entry.clone()).into();
                self.found.insert(pointer, Entry::new(self.text, Syntax::Json, json_fields(entry), value));
            }
        }
    }

    fn in_toml(&mut self, table: &DeTable, at: &str, syntax: Syntax) {
        for (key, value) in table {
            let DeValue::Table(inner) = value.get_ref() else { continue };
            let pointer = self.pointer(at, key.get_ref());
            let is_inline = self.text[value.span().start..].starts_with('{');
            let syntax = if is_inline { Syntax::InlineTable } else { syntax };
            if self.tables.contains(pointer.as_str()) {
                self.in_toml(inner, &pointer, syntax);
            } else if self.pointers.contains(pointer.as_str()) {
                let fields = toml_fields(self.text, inner);
                self.found.insert(pointer, Entry::new(self.text, syntax, fields, to_json(value.get_ref())));
            }
        }
    }
}

fn json_fields(entry: &Object) -> Vec<Field> {
    let fields = entry.properties.iter().map(|property| Field {
        name: property.name.as_str().to_owned(),
        start: property.start(),
        keys: vec![span(&property.name)],
        value: span(&property.value),
        items: property.value.as_array().map(|list| list.elements.iter().map(span).collect()),
    });
    fields.collect()
}

fn toml_fields(text: &str, entry: &DeTable) -> Vec<Field> {
    let mut fields = Vec::new();
    for (key, value) in entry {
        let mut start = key.span().start;
        while let Some(outer) = key_before(text, start) {
            start = outer.start;
        }
        let inner_keys = value.get_ref().as_table().into_iter().flat_map(|table| table.keys());
        let repeats = inner_keys.filter_map(|inner| key_before(text, inner.span().start));
        fields.push(Field {
            name: key.get_ref().to_string(),
            start,
            keys: [key.span()].into_iter().chain(repeats.filter(|span| *span != key.span())).collect(),
            value: value.span(),
            items: value.get_ref().as_array().map(|list| list.iter().map(|item| item.span()).collect()),
        });
    }
    fields
}

/// The part of a dotted key that is before the part at `offset`.
fn key_before(text: &str, offset: usize) -> Option<Span> {
    const BLANKS: [char; 2] = [' ', '\t'];
    let before = text[..offset].trim_end_matches(BLANKS).strip_suffix('.')?.trim_end_matches(BLANKS);
    let start = match before.chars().next_back()? {
        quote @ ('"' | '\'') => before[..before.len() - 1].rfind(quote)?,
        _ => before.trim_end_matches(|it: char| it.is_ascii_alphanumeric() || "_-".contains(it)).len(),
    };
    Some(start..before.len())
}

/// Only strings, lists, tables and truth values matter to an edit. Any other value becomes `true`.
fn to_json(value: &DeValue) -> Value {
    match value {
        DeValue::String(text) => text.as_ref().into(),
        DeValue::Array(items) => items.iter().map(|item| to_json(item.get_ref())).collect(),
        DeValue::Table(table) => {
            table.iter().map(|(key, inner)| (key.get_ref().as_ref(), to_json(inner.get_ref()))).collect()
        }
        DeValue::Boolean(value) => (*value).into(),
        _ => true.into(),
    }
}
