//! Collects a server's tools, prompts or resources from all pages.

use std::collections::{HashMap, HashSet};
use std::hash::BuildHasher;
use std::time::Instant;

use serde_json::{Value, json};

use super::session::Session;
use super::surface;
use crate::error::Error;
use crate::limits::{MAX_IDLE_PAGES, MAX_TOOL_LIST_BYTES, MAX_TOOLS};
use crate::message::{METHOD_NOT_FOUND, RpcError};
use crate::tool::Tool;

/// How to ask for one of a server's lists, and how to read it.
pub(super) struct Listing {
    method: &'static str,
    /// The member of a page that holds its entries.
    key: &'static str,
    pub(super) capability: &'static str,
    noun: &'static str,
    /// Makes an entry into a tool's definition.
    as_tool: fn(Value) -> Value,
}

pub(super) const TOOLS: Listing =
    Listing { method: "tools/list", key: "tools", capability: "tools", noun: "tool", as_tool: |entry| entry };

pub(super) const PROMPTS: Listing = Listing {
    method: "prompts/list",
    key: "prompts",
    capability: "prompts",
    noun: "prompt",
    as_tool: surface::prompt_as_tool,
};

pub(super) const TEMPLATES: Listing = Listing {
    method: "resources/templates/list",
    key: "resourceTemplates",
    capability: "resources",
    noun: "resource template",
    as_tool: surface::template_as_tool,
};

/// Each resource is wrapped, under `entry`, in a tool named by its URI, so that it is paged and limited
/// alike.
pub(super) const RESOURCES: Listing = Listing {
    method: "resources/list",
    key: "resources",
    capability: "resources",
    noun: "resource",
    as_tool: |entry| json!({"name": entry["uri"], "inputSchema": {}, "entry": entry}),
};

/// Remarks about single tools beyond this many are only counted.
const MAX_TOOL_WARNINGS: usize = 20;

/// A server's usable tools, in its order, each name once.
#[derive(Clone, Debug, Default)]
pub struct ToolList {
    pub tools: Vec<Tool>,
    /// Faults that hide nothing of what the server offers.
    pub warnings: Vec<String>,
    /// The definitions that are not among `tools`, each with the reason.
    pub left_out: Vec<String>,
    /// Why the list was not read to its end.
    pub cut_short: Option<String>,
}

impl ToolList {
    /// Every reason to think that the server offers more than `tools`.
    pub fn gaps(&self) -> impl Iterator<Item = &String> {
        self.left_out.iter().chain(&self.cut_short)
    }

    /// Removes each tool for which there is an objection.
    pub(super) fn leave_out(&mut self, mut objection: impl FnMut(&Tool) -> Option<&'static str>) {
        let mut left_out = 0;
        self.tools.retain(|tool| {
            let Some(reason) = objection(tool) else { return true };
            left_out += 1;
            if left_out <= MAX_TOOL_WARNINGS {
                self.left_out.push(format!("{:?} is left out: {reason}", shortened(&tool.name)));
            }
            false
        });
        if left_out > MAX_TOOL_WARNINGS {
            self.left_out.push(format!("{} more are left out", left_out - MAX_TOOL_WARNINGS));
        }
    }
}

/// A server's resources, as it described them.
#[derive(Clone, Debug, Default)]
pub struct ResourceList {
    pub entries: Vec<Value>,
    /// Every reason to think that it has more.
    pub gaps: Vec<String>,
}

/// A server that has not `declared` the list is forgiven a failure to give it.
pub(super) fn list(
    session: &mut Session,
    listing: &Listing,
    declared: bool,
    deadline: Instant,
) -> Result<ToolList, Error> {
    let Listing { noun, capability, .. } = *listing;
    let mut collector = Collector { noun, ..Collector::default() };
    // Hashes, because a cursor can be as long as a message.
    let mut cursors = HashSet::new();
    let mut params = json!({});
    let mut idle_pages = 0;
    let stopped_because = loop {
        let (entries, cursor) = match fetch_page(session, listing, params, deadline) {
            Ok(page) => page,
            Err(error @ (Error::Refused { .. } | Error::Malformed { .. } | Error::Timeout)) => match error {
                _ if !cursors.is_empty() => break Some(error.to_string()),
                Error::Refused { error, .. } if error.code == METHOD_NOT_FOUND => break None,
                _ if !declared => {
                    collector.warnings.add(format!("the server declares no {capability}, and {error}"));
                    break None;
                }
                _ => return Err(error),
            },
            Err(error) => return Err(error),
        };
        let is_repeat = !cursor.is_null() && !cursors.insert(cursors.hasher().hash_one(cursor.to_string()));
        let known = collector.tools.len();
        for entry in entries {
            collector.add((listing.as_tool)(entry))?;
        }
        idle_pages = if collector.tools.len() == known { idle_pages + 1 } else { 0 };
        // Some servers write an empty string where they have no cursor.
        if cursor.is_null() || (is_repeat && cursor == "" && idle_pages > 0) {
            break None;
        } else if is_repeat {
            break Some("the server repeats a page cursor".to_owned());
        } else if idle_pages >= MAX_IDLE_PAGES {
            break Some(format!("{MAX_IDLE_PAGES} pages in a row brought no new {noun}"));
        } else if Instant::now() >= deadline {
            break Some("the pages did not end in time".to_owned());
        }
        params = json!({"cursor": cursor});
    };
    Ok(ToolList {
        tools: collector.tools,
        warnings: collector.warnings.finish(noun),
        left_out: collector.left_out.finish(noun),
        cut_short: stopped_because.map(|reason| format!("the {noun} list may be incomplete: {reason}")),
    })
}

/// The entries of one page, and the next cursor, which is null at the end.
fn fetch_page(
    session: &mut Session,
    listing: &Listing,
    params: Value,
    deadline: Instant,
) -> Result<(Vec<Value>, Value), Error> {
    let Listing { method, key, .. } = *listing;
    let mut page = session
        .exchange(method, params, deadline)?
        .map_err(|error| Error::Refused { method, error: RpcError::from_json(&error) })?;
    let entries = match page.get_mut(key).map(Value::take) {
        Some(Value::Array(entries)) => entries,
        // How Go writes an empty list.
        Some(Value::Null) => Vec::new(),
        _ => return Err(Error::Malformed { method, problem: format!("has no `{key}` array") }),
    };
    Ok((entries, page.get_mut("nextCursor").map(Value::take).unwrap_or_default()))
}

/// Gathers the entries of all pages, within the limits.
#[derive(Default)]
struct Collector {
    noun: &'static str,
    tools: Vec<Tool>,
    /// The index of each tool, by its name.
    indices: HashMap<String, usize>,
    unusable: usize,
    bytes: usize,
    warnings: Remarks,
    left_out: Remarks,
}

impl Collector {
    fn add(&mut self, entry: Value) -> Result<(), Error> {
        let position = self.tools.len() + self.unusable + 1;
        let label = match entry["name"].as_str() {
            Some(name) => format!("{} {:?}", self.noun, shortened(name)),
            None => format!("{} number {position}", self.noun),
        };
        match Tool::parse(entry) {
            Ok(tool) if self.indices.contains_key(&tool.name) => {
                if self.tools[self.indices[&tool.name]].raw != tool.raw {
                    self.left_out
                        .add(format!("{label} is listed more than once; its first definition is used"));
                }
                return Ok(());
            }
            Ok(tool) => {
                if !tool.raw["inputSchema"].is_object() {
                    self.warnings
                        .add(format!("{label} has no usable input schema; it is taken to accept any object"));
                }
                // The parsed fields are copies of the raw ones.
                self.bytes += 2 * bytes_in_memory(&tool.raw);
                self.indices.insert(tool.name.clone(), self.tools.len());
                self.tools.push(tool);
            }
            Err(error) => {
                self.unusable += 1;
                self.left_out.add(format!("{label} is left out: {error}"));
            }
        }
        if position > MAX_TOOLS {
            return Err(Error::TooManyTools { limit: MAX_TOOLS });
        }
        if self.bytes > MAX_TOOL_LIST_BYTES {
            return Err(Error::ToolListTooLarge { limit: MAX_TOOL_LIST_BYTES });
        }
        Ok(())
    }
}

/// Remarks about single entries: the first few, and a count of the rest.
#[derive(Default)]
struct Remarks {
    shown: Vec<String>,
    more: usize,
}

impl Remarks {
    fn add(&mut self, remark: String) {
        if self.shown.len() < MAX_TOOL_WARNINGS {
            self.shown.push(remark);
        } else {
            self.more += 1;
        }
    }

    fn finish(mut self, noun: &str) -> Vec<String> {
        if self.more > 0 {
            self.shown.push(format!("{} more warnings about {noun}s are not shown", self.more));
        }
        self.shown
    }
}

fn shortened(name: &str) -> String {
    name.chars().take(100).collect()
}

fn bytes_in_memory(value: &Value) -> usize {
    let on_heap = match value {
        Value::String(text) => text.len(),
        Value::Array(items) => items.iter().map(bytes_in_memory).sum(),
        Value::Object(fields) => fields.iter().map(|(key, field)| key.len() + bytes_in_memory(field)).sum(),
        _ => 0,
    };
    size_of::<Value>() + on_heap
}
