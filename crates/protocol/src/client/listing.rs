//! Collects a server's tools from all pages.

use std::collections::HashSet;
use std::hash::BuildHasher;
use std::time::Instant;

use serde_json::{Value, json};

use super::session::Session;
use crate::limits::{MAX_IDLE_PAGES, MAX_TOOL_LIST_BYTES, MAX_TOOLS};
use crate::message::METHOD_NOT_FOUND;
use crate::{Error, RpcError, Tool};

const METHOD: &str = "tools/list";

/// Warnings about single tools beyond this many are only counted.
const MAX_TOOL_WARNINGS: usize = 20;

/// A server's usable tools, in its order, each name once.
#[derive(Clone, Debug, Default)]
pub struct ToolList {
    pub tools: Vec<Tool>,
    pub warnings: Vec<String>,
}

/// Asks even a server that declares no tools, since some have them all the same.
pub(super) fn list_tools(
    session: &mut Session,
    declared: bool,
    deadline: Instant,
) -> Result<ToolList, Error> {
    let mut collector = Collector::default();
    // Hashes, because a cursor can be as long as a message.
    let mut cursors = HashSet::new();
    let mut params = json!({});
    let mut idle_pages = 0;
    let stopped_because = loop {
        let (entries, cursor) = match fetch_page(session, params, deadline) {
            Ok(page) => page,
            Err(error @ (Error::Refused { .. } | Error::Malformed { .. } | Error::Timeout)) => match error {
                _ if !cursors.is_empty() && !collector.list.tools.is_empty() => {
                    break Some(error.to_string());
                }
                Error::Refused { error, .. } if error.code == METHOD_NOT_FOUND => break None,
                _ if !declared => break Some(format!("the server declares no tools, and {error}")),
                _ => return Err(error),
            },
            Err(error) => return Err(error),
        };
        let is_repeat = !cursor.is_null() && !cursors.insert(cursors.hasher().hash_one(cursor.to_string()));
        let known = collector.list.tools.len();
        for entry in entries {
            collector.add(entry, is_repeat)?;
        }
        idle_pages = if collector.list.tools.len() == known { idle_pages + 1 } else { 0 };
        if cursor.is_null() {
            break None;
        } else if is_repeat {
            break Some("the server repeats a page cursor".to_owned());
        } else if idle_pages >= MAX_IDLE_PAGES {
            break Some(format!("{MAX_IDLE_PAGES} pages in a row brought no new tool"));
        } else if Instant::now() >= deadline {
            break Some("the pages did not end in time".to_owned());
        }
        params = json!({"cursor": cursor});
    };
    let mut list = collector.finish();
    list.warnings.extend(stopped_because.map(|reason| format!("the tool list may be incomplete: {reason}")));
    Ok(list)
}

/// The entries of one page, and the next cursor, which is null at the end.
fn fetch_page(session: &mut Session, params: Value, deadline: Instant) -> Result<(Vec<Value>, Value), Error> {
    let mut page = session
        .exchange(METHOD, params, deadline)?
        .map_err(|error| Error::Refused { method: METHOD, error: RpcError::from_json(&error) })?;
    let entries = match page.get_mut("tools").map(Value::take) {
        Some(Value::Array(entries)) => entries,
        // How Go writes an empty list.
        Some(Value::Null) => Vec::new(),
        _ => return Err(Error::Malformed { method: METHOD, problem: "has no `tools` array" }),
    };
    Ok((entries, page.get_mut("nextCursor").map(Value::take).unwrap_or_default()))
}

#[derive(Default)]
struct Collector {
    list: ToolList,
    names: HashSet<String>,
    unusable: usize,
    bytes: usize,
    warnings_left_out: usize,
}

impl Collector {
    fn add(&mut self, entry: Value, expect_duplicates: bool) -> Result<(), Error> {
        let position = self.list.tools.len() + self.unusable + 1;
        let label = match entry["name"].as_str() {
            Some(name) => format!("tool {:?}", name.chars().take(100).collect::<String>()),
            None => format!("tool number {position}"),
        };
        match Tool::parse(entry) {
            Ok(tool) if self.names.contains(&tool.name) => {
                if !expect_duplicates {
                    self.warn(format!("{label} is listed more than once; its first definition is used"));
                }
                return Ok(());
            }
            Ok(tool) => {
                if !tool.raw["inputSchema"].is_object() {
                    self.warn(format!(
                        "{label} has no usable input schema; it is taken to accept any object"
                    ));
                }
                // The parsed fields are copies of the raw ones.
                self.bytes += 2 * bytes_in_memory(&tool.raw);
                self.names.insert(tool.name.clone());
                self.list.tools.push(tool);
            }
            Err(error) => {
                self.unusable += 1;
                self.warn(format!("{label} is left out: {error}"));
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

    fn warn(&mut self, warning: String) {
        if self.list.warnings.len() < MAX_TOOL_WARNINGS {
            self.list.warnings.push(warning);
        } else {
            self.warnings_left_out += 1;
        }
    }

    fn finish(mut self) -> ToolList {
        if self.warnings_left_out > 0 {
            self.list
                .warnings
                .push(format!("{} more warnings about tools are not shown", self.warnings_left_out));
        }
        self.list
    }
}

fn bytes_in_memory(value: &Value) -> usize {
    size_of::<Value>()
        + match value {
            Value::String(text) => text.len(),
            Value::Array(items) => items.iter().map(bytes_in_memory).sum(),
            Value::Object(fields) => {
                fields.iter().map(|(key, field)| key.len() + bytes_in_memory(field)).sum()
            }
            _ => 0,
        }
}
