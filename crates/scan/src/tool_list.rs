//! Reads a saved list of tools: a bare array, `{"tools": [...]}`, a JSON-RPC reply, or OpenAI's or
//! Anthropic's definitions.

use std::path::Path;

use serde_json::Value;
use toolcanary_protocol::Tool;

use crate::document::{Document, FileProblem};
use crate::poison::TextKind;
use crate::server::{Server, Text};

const SCHEMA_KEYS: [&str; 3] = ["inputSchema", "input_schema", "parameters"];

/// The definitions in a document, with the pointer of their list.
fn entries(root: &Value) -> Option<(&'static str, &[Value])> {
    let listed = ["", "/tools", "/result/tools", "/functions"]
        .into_iter()
        .find_map(|pointer| Some((pointer, root.pointer(pointer)?.as_array()?.as_slice())));
    listed.or_else(|| has_schema(root).then(|| ("", std::slice::from_ref(root))))
}

fn has_schema(entry: &Value) -> bool {
    let entry = entry.get("function").unwrap_or(entry);
    entry["name"].is_string() && SCHEMA_KEYS.iter().any(|key| entry[key].is_object())
}

/// Whether a file that nobody named is plainly one.
pub(crate) fn is_tool_list(root: &Value) -> bool {
    entries(root).is_some_and(|(pointer, entries)| {
        entries.iter().any(|it| {
            has_schema(it) || !pointer.is_empty() && it["name"].is_string() && it["description"].is_string()
        })
    })
}

/// The list as a server, and the tools that cannot be read. One bad tool does not lose the others.
pub(crate) fn read(file: &Path, document: &Document) -> Result<(Vec<Server>, Vec<FileProblem>), FileProblem> {
    let Some((pointer, entries @ [_, ..])) = entries(&document.root) else {
        return Err(FileProblem::new(file, "it has no tools or servers in it"));
    };
    let mut server = Server::in_file(&file.file_stem().unwrap_or_default().to_string_lossy(), file, 1);
    let mut problems = Vec::new();
    for (index, entry) in entries.iter().enumerate() {
        let line = document.line_of(&format!("{pointer}/{index}"));
        let mut complain = |message: String| problems.push(FileProblem::at(file, line, message));
        if !entry["description"].is_null() && !entry["description"].is_string() {
            complain(format!("the description of tool {} is not text", index + 1));
        }
        match Tool::parse(as_mcp_tool(entry)) {
            Ok(tool) => {
                server.tools.get_or_insert_default().push(tool);
                server.tool_lines.push(line);
            }
            Err(error) => complain(format!("tool {} was not scanned: {error}", index + 1)),
        }
    }
    let fields = |name| [&document.root[name], &document.root["result"][name]];
    if fields("nextCursor").iter().any(|cursor| !cursor.is_null() && *cursor != "") {
        problems
            .push(FileProblem::new(file, "it has a `nextCursor`, so it is only one page of a list of tools"));
    }
    if let Some(text) = fields("instructions").into_iter().find_map(Value::as_str) {
        server.texts.push(Text::new(TextKind::Instructions, "instructions", text.to_owned(), false));
    }
    Ok((if server.tools.is_some() { vec![server] } else { Vec::new() }, problems))
}

/// A definition in OpenAI's or Anthropic's form as MCP has it.
pub fn as_mcp_tool(entry: &Value) -> Value {
    let mut tool = entry.get("function").filter(|it| it.is_object()).unwrap_or(entry).clone();
    if let Some(fields) = tool.as_object_mut()
        && !fields.contains_key(SCHEMA_KEYS[0])
        && let Some(schema) = SCHEMA_KEYS.iter().find_map(|key| fields.shift_remove(*key))
    {
        fields.insert(SCHEMA_KEYS[0].to_owned(), schema);
    }
    tool
}
