//! The tools that a server has listed, and whether each can be trusted.

use std::borrow::Cow;
use std::collections::HashMap;
use std::sync::Arc;

use serde_json::{Value, json};
use toolcanary_protocol::limits::MAX_TOOLS;
use toolcanary_protocol::{Tool, exact};
use toolcanary_scan::poison::Siblings;
use toolcanary_scan::{as_mcp_tool, definition_diff, definition_digest, pinned_form};

use crate::callee::Callee;
use crate::pins::{Pin, Pinned, Pins};
use crate::poison::Poison;
use crate::policy::Policy;
use crate::prefix;

/// One server's tools, by name.
#[derive(Default)]
pub(crate) struct Definitions {
    known: HashMap<String, Listed>,
    /// A tool was listed beyond the limit, so an unknown name may be that of a poisoned one.
    has_overflowed: bool,
    /// `None` where nothing is kept beyond the conversation.
    pins: Option<Arc<Pins>>,
}

/// A tool as it was last listed, with the definition that it had at first.
struct Listed {
    callee: Arc<Callee>,
    /// The entry as it came, with the wrapped parts of [`exact`].
    entry: Value,
    first: Value,
}

impl Definitions {
    pub fn pinned_in(pins: Pins) -> Self {
        Self { pins: Some(Arc::new(pins)), ..Self::default() }
    }

    /// Takes in definitions in any of the usual forms. `names` are what the server goes by.
    /// Returns the record of each, and whether that is new. One that cannot be read counts as poisoned.
    pub fn list(&mut self, entries: &[Value], names: &[&str], policy: &Policy) -> Vec<(Arc<Callee>, bool)> {
        match self.pins.clone() {
            Some(pins) => pins.update(|pinned| self.admit(entries, names, policy, Some((&pins, pinned)))),
            None => self.admit(entries, names, policy, None),
        }
    }

    /// Pins a definition as it now is, so that its change is not shown again.
    pub fn pin(&self, callee: &Callee, is_approved: bool) {
        if let (Some(pins), Some(tool)) = (&self.pins, &callee.definition) {
            let now = pins.form_of(&tool.raw);
            let first_use = || Pin::new(now.clone());
            pins.update(|pinned| {
                pinned
                    .tools
                    .entry(callee.name.clone())
                    .or_insert_with(first_use)
                    .replace(now.clone(), is_approved)
            });
        }
    }

    fn admit(
        &mut self,
        entries: &[Value],
        names: &[&str],
        policy: &Policy,
        mut stored: Option<(&Pins, &mut Pinned)>,
    ) -> Vec<(Arc<Callee>, bool)> {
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
            let first = earlier.map_or_else(|| definition.clone(), |known| known.first.clone());
            let mut callee = callee_of(&name, definition.clone(), &siblings, policy);
            callee.digest = definition_digest(&definition);
            let pins = || policy.pins(&name);
            let mut changes = vec![pins().any(|pin| *pin != callee.digest).then(String::new)];
            if policy.has_lock() {
                let locked = locked.as_ref().and_then(|tools| tools.get(name.as_str())).copied();
                changes.push(change(locked, &pinned_form(&definition)));
            }
            if let Some((file, pinned)) = stored.as_mut().filter(|_| callee.definition.is_some()) {
                let now = file.form_of(&definition);
                let pin = pinned.tools.entry(name.clone()).or_insert_with(|| Pin::new(now.clone()));
                callee.poison.take_if(|it| !it.is_certain && pin.is_approved && pin.definition == now);
                let since_pinned = if pin.knows(&now) { None } else { change(Some(&pin.definition), &now) };
                // Where the user has pinned it, the user's pin decides.
                changes.push(since_pinned.filter(|_| !policy.has_lock() && pins().next().is_none()));
            }
            // A gateway serves many agents, which word their own tools anew for each conversation.
            if stored.is_some() || names.iter().all(|it| *it != prefix::GATEWAY) || prefix::is_servers(&name)
            {
                changes.push(change(Some(&first), &definition));
            }
            callee.change =
                changes.into_iter().flatten().max_by_key(String::len).filter(|_| !is_built_in(&definition));
            let callee = Arc::new(callee);
            self.known.insert(name, Listed { callee: callee.clone(), entry: entry.clone(), first });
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
            callee.poison = Some(Poison::unreadable(format!("more than {MAX_TOOLS} tools are listed")));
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

/// The diff, if the two differ in more than the order of their keys.
fn change(before: Option<&Value>, after: &Value) -> Option<String> {
    (before != Some(after)).then(|| definition_diff(before, Some(after)).join("\n"))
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
        Ok(tool) => Poison::in_tool(tool, siblings),
        Err(error) => Some(Poison::unreadable(error)),
    };
    // A built-in tool's entry holds settings, keys among them, and says nothing of its calls.
    let mut callee = Callee::new(name, tool.ok().filter(|_| !is_built_in), policy);
    callee.poison = poison;
    callee
}
