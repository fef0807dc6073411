//! Finds every text in a tool's definition.

use serde_json::{Map, Value};
use toolcanary_protocol::Tool;
use tracing::debug;

use super::context::{Context, Siblings, TextKind};
use super::judge::{Hit, judge};
use crate::document::{MAX_POINTER, join};

/// Judges every key and string of a definition. Each hit comes with a JSON pointer into `tool.raw`, and there
/// is at most one for a check and pointer. The span of a hit in a key refers to that key.
pub fn judge_tool(tool: &Tool, siblings: &Siblings) -> Vec<(String, Hit)> {
    let mut own_arguments = Vec::new();
    collect_arguments(&tool.input_schema, &mut own_arguments);
    let context =
        Context { kind: TextKind::Schema, own_tool: &tool.name, own_arguments: &own_arguments, siblings };
    let mut walk = Walk { context, pointer: String::new(), found: Vec::new() };
    walk.value(&tool.raw);
    let severity = || walk.found.iter().map(|(_, hit)| hit.severity.name()).collect::<Vec<_>>();
    debug!(tool = %tool.name, hits = ?severity(), "judged a tool");
    walk.found
}

/// The names of properties and choices at any depth, the outer ones of each schema first.
fn collect_arguments(schema: &Value, names: &mut Vec<String>) {
    names.extend(schema["properties"].as_object().into_iter().flat_map(Map::keys).cloned());
    // One tool often bundles several actions, whose names read like those of tools.
    let choices = schema["enum"].as_array().into_iter().flatten().filter_map(Value::as_str);
    names.extend(choices.filter(|choice| choice.contains('_')).map(str::to_owned));
    let fields = schema.as_object().into_iter().flat_map(Map::values);
    for part in fields.chain(schema.as_array().into_iter().flatten()) {
        collect_arguments(part, names);
    }
}

/// A walk over one definition: where it is, and the hits so far.
struct Walk<'a> {
    context: Context<'a>,
    pointer: String,
    found: Vec<(String, Hit)>,
}

impl Walk<'_> {
    fn value(&mut self, value: &Value) {
        let length = self.pointer.len();
        match value {
            Value::String(text) => {
                let kind = match self.pointer.as_str() {
                    "/name" => TextKind::Name,
                    "/description" | "/title" | "/annotations/title" => TextKind::Description,
                    _ => TextKind::Schema,
                };
                self.text(text, kind);
            }
            Value::Array(items) => {
                for (index, item) in items.iter().enumerate() {
                    self.pointer.push_str(&format!("/{index}"));
                    self.value(item);
                    self.pointer.truncate(length);
                }
            }
            Value::Object(fields) => {
                for (key, field) in fields {
                    self.pointer.push_str(&join("", key));
                    self.text(key, TextKind::Name);
                    self.value(field);
                    self.pointer.truncate(length);
                }
            }
            _ => {}
        }
    }

    fn text(&mut self, text: &str, kind: TextKind) {
        // Under a very long key, hits belong to what holds that key.
        let fitting = &self.pointer[..self.pointer.floor_char_boundary(MAX_POINTER)];
        let is_whole = fitting.len() == self.pointer.len();
        let place = if is_whole { fitting } else { fitting.rsplit_once('/').unwrap_or_default().0 };
        for hit in judge(text, &Context { kind, ..self.context }) {
            // A key and its string share a pointer, and are judged one after the other.
            let mut here = self.found.iter_mut().rev().take_while(|(pointer, _)| pointer == place);
            match here.find(|(_, earlier)| earlier.check.id == hit.check.id) {
                Some((_, earlier)) if earlier.severity < hit.severity => *earlier = hit,
                Some(_) => {}
                None => self.found.push((place.to_owned(), hit)),
            }
        }
    }
}
