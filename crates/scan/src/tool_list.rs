//! A saved list of tools: a bare array, `{"tools": [...]}`, a JSON-RPC reply, or OpenAI's or Anthropic's definitions.

use std::path::Path;

use serde_json::Value;
use toolcanary_protocol::Tool;

use crate::document::{Document, Problem};
use crate::poison::Kind;
use crate::server::{Server, Text};

const SCHEMA_KEYS: [&str; 3] = ["inputSchema", "input_schema", "parameters"];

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

/// One bad tool does not lose the others.
pub(crate) fn read(file: &Path, document: &Document) -> (Option<Server>, Vec<Problem>) {
    let Some((pointer, entries)) = entries(&document.root).filter(|(_, entries)| !entries.is_empty()) else {
        return (None, vec![Problem::new(file, None, "it has no tools or servers in it")]);
    };
    let name = file.file_stem().unwrap_or_default().to_string_lossy().into_owned();
    let (mut server, mut tools, mut problems) =
        (Server { name, file: file.to_owned(), line: 1, ..Server::default() }, Vec::new(), Vec::new());
    for (index, entry) in entries.iter().enumerate() {
        let line = document.line_of(&format!("{pointer}/{index}"));
        let is_odd = !entry["description"].is_null() && !entry["description"].is_string();
        problems.extend(is_odd.then(|| {
            Problem::new(file, Some(line), format!("the description of tool {} is not text", index + 1))
        }));
        match Tool::parse(as_mcp_tool(entry)) {
            Ok(tool) => {
                tools.push(tool);
                server.tool_lines.push(line);
            }
            Err(error) => problems.push(Problem::new(
                file,
                Some(line),
                format!("tool {} was not scanned: {error}", index + 1),
            )),
        }
    }
    let mut cursors =
        ["/nextCursor", "/result/nextCursor"].into_iter().filter_map(|it| document.root.pointer(it));
    if cursors.any(|cursor| !cursor.is_null() && cursor != "") {
        problems.push(Problem::new(
            file,
            None,
            "it has a `nextCursor`, so it is only one page of a list of tools",
        ));
    }
    let instructions =
        ["/instructions", "/result/instructions"].iter().find_map(|it| document.root.pointer(it)?.as_str());
    server.texts.extend(
        instructions.map(|text| Text::new(Kind::Instructions, "instructions", text.to_owned(), false)),
    );
    ((!tools.is_empty()).then_some(Server { tools: Some(tools), ..server }), problems)
}

/// A definition in OpenAI's or Anthropic's form as MCP has it.
pub fn as_mcp_tool(entry: &Value) -> Value {
    let mut tool = entry.get("function").filter(|it| it.is_object()).unwrap_or(entry).clone();
    if let Some(fields) = tool.as_object_mut().filter(|fields| !fields.contains_key(SCHEMA_KEYS[0]))
        && let Some(schema) = SCHEMA_KEYS.iter().find_map(|key| fields.shift_remove(*key))
    {
        fields.insert(SCHEMA_KEYS[0].to_owned(), schema);
    }
    tool
}
