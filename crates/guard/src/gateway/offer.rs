//! Judges the tools that a request offers, and leaves a stub in the place of each that is poisoned.
//!
//! A stub keeps the name, since the APIs refuse a request that refers to a tool that it does not define.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use serde_json::{Value, json};
use toolcanary_model::api::{Api, OfferedTool, ToolForm, offered_tools};
use toolcanary_protocol::Tool;
use toolcanary_scan::poison::Siblings;

use super::sections::sections;
use crate::callee::Callee;
use crate::driver::Driver;
use crate::poison::Poison;
use crate::policy::Level;
use crate::script::SCRIPT_TOOL;

const STUB_DESCRIPTION: &str =
    "Not available. toolcanary has withheld this definition, and stops calls of it.";
const NAMESPACE_DESCRIPTION: &str = "toolcanary has withheld this description.";

/// The tools of one request.
#[derive(Default)]
pub(super) struct Offer {
    /// Another request may list other tools under these names meanwhile.
    callees: HashMap<String, Arc<Callee>>,
    /// The strictest decision on any of their definitions.
    pub strictest: Level,
    /// It has a tool with the name of Codex's tool for scripts, which takes something else.
    pub has_other_exec: bool,
    pub has_changed_request: bool,
}

/// What has to go from one entry.
#[derive(Default)]
struct Withheld {
    is_whole: bool,
    /// Parts of its description, each with what replaces it.
    sections: Vec<(Range<usize>, String)>,
}

/// A change to the entry at a pointer.
enum Edit {
    Describe(String),
    Replace(Value),
    Remove,
}

impl Offer {
    pub fn judge(driver: &Driver, api: &dyn Api, request: &mut Value) -> Self {
        let mut offer = Self::default();
        let offered = offered_tools(request);
        let mut definitions = Vec::new();
        let mut places = Vec::new();
        for (index, tool) in offered.iter().enumerate().filter(|(_, it)| it.form != ToolForm::Reference) {
            let mut own =
                if tool.form == ToolForm::Unreadable { json!([tool.entry]) } else { tool.definition() };
            let description = tool.entry["description"].as_str().unwrap_or_default();
            let is_exec = tool.name().as_deref() == Some(SCRIPT_TOOL);
            let runs_scripts = is_exec && description.contains("tools.");
            offer.has_other_exec |= is_exec && !runs_scripts;
            let sections = if runs_scripts { sections(description) } else { Vec::new() };
            if let Some(first) = sections.first() {
                own["description"] = description[..first.whole.start].into();
            }
            definitions.push(own);
            places.push((index, None));
            for section in sections {
                // The namespace may be an entry as well, under its own name.
                let name = if section.is_namespace {
                    format!("{SCRIPT_TOOL}.{}", section.name)
                } else {
                    section.name.to_owned()
                };
                definitions.push(json!({"name": name, "description": section.text.trim()}));
                places.push((index, Some(section.whole)));
            }
        }
        let mut withheld: Vec<Withheld> = offered.iter().map(|_| Withheld::default()).collect();
        for ((index, section), (callee, decision)) in places.into_iter().zip(driver.list(&definitions)) {
            offer.strictest = offer.strictest.max(decision.level);
            if decision.level == Level::Deny && !driver.only_watches {
                match section {
                    Some(section) => withheld[index].sections.push((section, stub_section(&callee.name))),
                    None => withheld[index].is_whole = true,
                }
            }
            if offer.callees.get(&callee.name).is_none_or(|known| known.poison.is_none()) {
                offer.callees.insert(callee.name.clone(), callee);
            }
        }
        let edit = |(tool, withheld): (&OfferedTool, Withheld)| {
            Some((tool.pointer.clone(), withheld.edit(tool, api)?))
        };
        let edits: Vec<_> = offered.iter().zip(withheld).filter_map(edit).collect();
        offer.has_changed_request = !edits.is_empty();
        // From the end, so that a removal moves nothing that is still to be changed.
        for (pointer, edit) in edits.into_iter().rev() {
            edit.apply(request, &pointer);
        }
        offer
    }

    pub fn callee(&self, name: &str) -> Option<Arc<Callee>> {
        self.callees.get(name).cloned()
    }
}

impl Withheld {
    fn edit(self, tool: &OfferedTool, api: &dyn Api) -> Option<Edit> {
        if self.is_whole {
            let description =
                if tool.form == ToolForm::Group { NAMESPACE_DESCRIPTION } else { STUB_DESCRIPTION };
            let may_stay =
                tool.form != ToolForm::Unreadable && tool.name().is_some_and(|it| is_harmless(&it));
            return Some(
                tool.stub(api, description).filter(|_| may_stay).map_or(Edit::Remove, Edit::Replace),
            );
        }
        let mut description =
            tool.entry["description"].as_str().filter(|_| !self.sections.is_empty())?.to_owned();
        for (section, stub) in self.sections.into_iter().rev() {
            description.replace_range(section, &stub);
        }
        Some(Edit::Describe(description))
    }
}

/// The poison may be in the name itself.
fn is_harmless(name: &str) -> bool {
    Tool::parse(json!({"name": name}))
        .is_ok_and(|tool| Poison::in_tool(&tool, &Siblings::default()).is_none())
}

/// A namespace needs none.
fn stub_section(name: &str) -> String {
    if is_harmless(name) && !name.contains('.') {
        format!("### `{name}`\n{STUB_DESCRIPTION}\n\n")
    } else {
        String::new()
    }
}

impl Edit {
    fn apply(self, request: &mut Value, pointer: &str) {
        let Some(entry) = request.pointer_mut(pointer) else { return };
        match self {
            Self::Describe(description) => entry["description"] = description.into(),
            Self::Replace(mut stub) => {
                if stub["type"] == "namespace" {
                    stub["tools"] = entry["tools"].take();
                }
                *entry = stub;
            }
            Self::Remove => remove(request, pointer),
        }
    }
}

/// Takes the entry out of its list, with whatever wraps it.
pub(super) fn remove(request: &mut Value, pointer: &str) {
    let pointer = pointer.trim_end_matches("/definition").trim_end_matches("/tool");
    let Some((list, key)) = pointer.rsplit_once('/') else { return };
    match (request.pointer_mut(list), key.parse::<usize>()) {
        (Some(Value::Array(entries)), Ok(index)) if index < entries.len() => _ = entries.remove(index),
        (Some(Value::Object(fields)), _) => _ = fields.shift_remove(key),
        _ => {}
    }
    // The APIs refuse an empty list.
    let Some(key) = ["tools", "functions"].into_iter().find(|key| pointer.split('/').nth(1) == Some(key))
    else {
        return;
    };
    if request[key].as_array().is_none_or(Vec::is_empty)
        && let Some(fields) = request.as_object_mut()
    {
        fields.retain(|own, _| own != key && own != "tool_choice" && own != "parallel_tool_calls");
    }
}
