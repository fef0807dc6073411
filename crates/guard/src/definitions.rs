//! The tools that a server has listed, and whether each can be trusted.

use std::borrow::Cow;
use std::collections::HashMap;
use std::sync::Arc;

use serde_json::{Value, json};
use toolcanary_protocol::limits::MAX_TOOLS;
use toolcanary_protocol::{Tool, exact};
use toolcanary_report::Severity;
use toolcanary_scan::poison::{self, Context, Siblings, TextKind};
use toolcanary_scan::{as_mcp_tool, definition_digest};

use crate::callee::Callee;
use crate::policy::Policy;

/// One server's tools, by name.
#[derive(Default)]
pub(crate) struct Definitions {
    known: HashMap<String, Listed>,
    /// A tool was listed beyond the limit, so an unknown name may be that of a poisoned one.
    has_overflowed: bool,
}

/// A tool as it was last listed, with the digest that it had at first.
struct Listed {
    callee: Arc<Callee>,
    /// The entry as it came, with the wrapped parts of [`exact`].
    entry: Value,
    first_digest: String,
}

impl Definitions {
    /// Takes in definitions in any of the usual forms. `names` are what the server goes by.
    /// Returns the record of each, and whether that is new. One that cannot be read counts as poisoned.
    pub fn list(&mut self, entries: &[Value], names: &[&str], policy: &Policy) -> Vec<(Arc<Callee>, bool)> {
        let definitions: Vec<Value> =
            entries.iter().map(|entry| definition_in(&exact::plain(entry))).collect();
        let tools: Vec<Tool> = definitions.iter().filter_map(|it| Tool::parse(it.clone()).ok()).collect();
        let siblings = Siblings::of(&tools);
        let locked = policy.locked(names);
        let admit = |(entry, definition): (&Value, Value)| {
            let name = name_of(&definition);
            let earlier = self.known.get(&name);
            if let Some(known) = earlier
                && known.entry == *entry
            {
                return (known.callee.clone(), false);
            }
            if earlier.is_none() && self.known.len() >= MAX_TOOLS {
                let is_new = !std::mem::replace(&mut self.has_overflowed, true);
                return (self.get(&name, policy), is_new);
            }
            let digest = definition_digest(&definition);
            let first_digest = earlier.map_or_else(|| digest.clone(), |known| known.first_digest.clone());
            let is_pinned = first_digest == digest
                && policy.all_settings(&name).all(|it| it.pin.as_ref().is_none_or(|pin| *pin == digest));
            let is_locked = || {
                locked.as_ref().and_then(|tools| tools.get(name.as_str())).is_some_and(|it| {
                    definition_digest(it) == definition_digest(&toolcanary_scan::pinned_form(&definition))
                })
            };
            let has_changed = !is_pinned || policy.has_lock() && !is_locked();
            let is_built_in = is_built_in(&definition);
            let mut callee = callee_of(&name, definition, &siblings, policy);
            callee.changed_to = (has_changed && !is_built_in).then_some(digest);
            let callee = Arc::new(callee);
            self.known.insert(name, Listed { callee: callee.clone(), entry: entry.clone(), first_digest });
            (callee, true)
        };
        entries.iter().zip(definitions).map(admit).collect()
    }

    /// A tool that was never listed is judged by its name.
    pub fn get(&self, name: &str, policy: &Policy) -> Arc<Callee> {
        if let Some(known) = self.known.get(name) {
            return known.callee.clone();
        }
        let mut callee = Callee::new(name, None, policy);
        if self.has_overflowed {
            callee.poison = Some(unreadable(format!("more than {MAX_TOOLS} tools are listed")));
        }
        Arc::new(callee)
    }

    /// A tool's schema, with its numbers to the digit.
    pub fn schema_as_sent(&self, name: &str) -> Option<&Value> {
        let known = self.known.get(name)?;
        let parsed = &known.callee.definition.as_ref()?.input_schema;
        Some(known.entry.get("inputSchema").filter(|it| it.is_object()).unwrap_or(parsed))
    }
}

/// The entries of a list of tools. Anything but a list is one entry that cannot be read.
pub(crate) fn entries_of(list: &Value) -> Cow<'_, [Value]> {
    match list {
        Value::Array(entries) => entries.into(),
        Value::Null => Cow::Borrowed(&[]),
        other => vec![json!([other])].into(),
    }
}

/// The definition in MCP's form. Only an entry without a name of its own is a wrapper.
fn definition_in(entry: &Value) -> Value {
    match entry.get("name") {
        Some(_) if entry["function"].is_object() => entry.clone(),
        None if entry["custom"].is_object() => as_mcp_tool(&entry["custom"]),
        _ => as_mcp_tool(entry),
    }
}

/// A model API's own tools, such as its web search, have a type and no name.
fn is_built_in(definition: &Value) -> bool {
    definition.get("name").is_none() && definition["type"].as_str().is_some_and(|kind| kind != "function")
}

fn name_of(definition: &Value) -> String {
    match &definition[if is_built_in(definition) { "type" } else { "name" }] {
        Value::String(name) => name.clone(),
        Value::Null => String::new(),
        other => other.to_string(),
    }
}

fn callee_of(name: &str, mut definition: Value, siblings: &Siblings, policy: &Policy) -> Callee {
    let is_built_in = is_built_in(&definition);
    if is_built_in {
        definition["name"] = name.into();
    }
    let tool = Tool::parse(definition);
    let poison = match &tool {
        Ok(tool) => gravest(poison::judge_tool(tool, siblings).into_iter().map(|(_, hit)| hit)),
        Err(error) => Some(unreadable(error)),
    };
    // A built-in tool's entry holds settings, keys among them, and says nothing of its calls.
    let mut callee = Callee::new(name, tool.ok().filter(|_| !is_built_in), policy);
    callee.poison = poison;
    callee
}

fn unreadable(why: impl std::fmt::Display) -> String {
    format!("it cannot be checked for poison, since {why}")
}

/// Why a text of that kind is poisoned.
pub(crate) fn poison_in(text: &str, kind: TextKind, tool: &str) -> Option<String> {
    let context = Context { kind, own_tool: tool, own_arguments: &[], siblings: &Siblings::default() };
    gravest(poison::judge(text, &context).into_iter())
}

fn gravest(hits: impl Iterator<Item = poison::Hit>) -> Option<String> {
    hits.filter(|hit| hit.severity >= Severity::Medium).max_by_key(|hit| hit.severity).map(|hit| hit.reason)
}
