//! A client's own tools, which nobody lists, in the form of a server's.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};
use toolcanary_text::clients::{BuiltIn, Hooks};

use crate::script::patched_files;
use crate::values::address;

/// Stands for what a client adds to a prompt by itself, such as a subagent's report or an attached file.
pub(super) const REPORT: &str = "report";

pub(super) fn kind_of(hooks: &Hooks, tool: &str) -> Option<BuiltIn> {
    hooks.built_in(tool).or((tool == REPORT).then_some(BuiltIn::Inner))
}

/// A definition that gives the tool the contract of its kind.
pub(super) fn definition(name: &str, kind: BuiltIn) -> Value {
    let (description, only_reads, is_open) = match kind {
        BuiltIn::Shell => ("Runs a shell command.", false, true),
        BuiltIn::Read => ("Reads files.", true, false),
        BuiltIn::Write => ("Writes a file.", false, false),
        BuiltIn::Edit | BuiltIn::Patch => ("Edits a file.", false, false),
        BuiltIn::Delete => ("Deletes a file.", false, false),
        BuiltIn::Fetch => ("Fetches a page.", true, true),
        BuiltIn::WebSearch => ("Searches the web.", true, true),
        BuiltIn::Inner | BuiltIn::Question => ("Gets the agent's own notes.", true, false),
    };
    let annotations = json!({"readOnlyHint": only_reads, "openWorldHint": is_open});
    json!({"name": name, "description": description, "inputSchema": {"type": "object"}, "annotations": annotations})
}

/// The arguments, with the files and URLs that stand inside a text put under keys of their own.
pub(super) fn plain_arguments(kind: BuiltIn, mut arguments: Value) -> Value {
    match kind {
        BuiltIn::Patch => {
            let patch = arguments.get("command").unwrap_or(&arguments).as_str().map(str::to_owned);
            patch.map_or(arguments, |patch| json!({"file_path": patched_files(&patch), "input": patch}))
        }
        BuiltIn::Fetch if arguments["url"].is_null() && arguments["prompt"].is_string() => {
            let prompt = arguments["prompt"].as_str().unwrap_or_default();
            arguments["url"] = address::urls(prompt).collect();
            arguments
        }
        _ => arguments,
    }
}

/// Where the call's relative paths start.
pub(super) fn folder_of(kind: Option<BuiltIn>, arguments: &Value, folder: &Path) -> PathBuf {
    let given = ["dir_path", "workdir", "cwd"].iter().find_map(|key| arguments[key].as_str());
    folder.join(given.filter(|_| kind == Some(BuiltIn::Shell)).unwrap_or_default()).components().collect()
}
