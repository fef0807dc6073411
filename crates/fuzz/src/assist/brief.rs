//! How tools are shown to a model, and how its names for their parts are read.

use serde_json::{Value, json};
use toolcanary_contract::schema::Argument;
use toolcanary_protocol::Tool;
use toolcanary_report::AnswerSchema;
use toolcanary_sandbox::SandboxSpec;
use toolcanary_text::shorten;

use crate::search::{Search, ToolState};

// These keep one tool, or one workspace, from filling a question.
const MAX_DESCRIPTION: usize = 1500;
const MAX_SCHEMA_BYTES: usize = 3000;
const MAX_BEHAVIOUR: usize = 1200;
const MAX_ERROR: usize = 600;
const MAX_ARGUMENTS: usize = 30;
const MAX_FILES: usize = 20;
/// Providers limit the size of an enum.
const MAX_NAMES: usize = 200;

/// A tool's definition. A large schema gives way to a list of its arguments.
pub(super) fn of(tool: &ToolState) -> Value {
    let Tool { name, description, input_schema, .. } = &tool.spec.tool;
    let mut brief = json!({"name": name, "description": shorten(description, MAX_DESCRIPTION)});
    if input_schema.to_string().len() <= MAX_SCHEMA_BYTES {
        brief["inputSchema"] = input_schema.clone();
    } else {
        let row = |it: &Argument| {
            let about = shorten(&it.description, 80);
            json!({"at": it.position.to_string(), "required": it.required, "about": about})
        };
        brief["arguments"] = tool.spec.schema.arguments().iter().take(MAX_ARGUMENTS).map(row).collect();
    }
    brief
}

/// A tool's definition, with what the search has seen of it.
pub(super) fn informed(search: &Search, index: usize) -> Value {
    let tool = &search.targets.tools[index];
    let mut brief = of(tool);
    brief["reached"] = tool.is_reached().into();
    if !tool.is_reached() {
        brief["error"] = tool.commonest_error().map(|it| shorten(&it, MAX_ERROR)).into();
    } else if let Some((calls, reply)) = &tool.sample {
        brief["sample"] = json!({"calls": calls, "reply": reply});
    }
    brief["behaviour"] = shorten(&json!(tool.profiler.behaviour(false)).to_string(), MAX_BEHAVIOUR).into();
    brief["look_for"] = json!(tool.spec.contract.look_for);
    brief["found"] = search.candidates.alarms_of(index).into();
    brief
}

/// The indices of the tools, with those that were not reached first.
pub(super) fn by_need(search: &Search) -> Vec<usize> {
    let mut order = Vec::from_iter(0..search.targets.tools.len());
    order.sort_by_key(|index| search.targets.tools[*index].is_reached());
    order
}

/// A line for each tool, so that a sequence can call those that are not shown in full.
pub(super) fn outline(tools: &[ToolState]) -> Value {
    let line = |tool: &ToolState| {
        let mut names: Vec<&str> =
            tool.spec.schema.arguments().iter().map(|it| it.name.as_str()).take(8).collect();
        names.dedup();
        let about = tool.spec.tool.description.lines().find(|it| !it.trim().is_empty()).unwrap_or_default();
        let reply = tool.sample.as_ref().map(|(_, reply)| format!(" Replies: {}", shorten(reply, 160)));
        let about = shorten(about.trim(), 80) + &reply.unwrap_or_default();
        format!("{}({}): {about}", tool.name(), names.join(", "))
    };
    tools.iter().take(MAX_NAMES).map(line).collect()
}

/// The schema of an answer that names one of the tools.
pub(super) fn name_among<'a>(tools: impl IntoIterator<Item = &'a ToolState>) -> AnswerSchema {
    let names: Vec<&str> = tools.into_iter().map(ToolState::name).collect();
    if names.len() <= MAX_NAMES { AnswerSchema::one_of(names) } else { AnswerSchema::text(256) }
}

pub(super) fn named<'a>(tools: &'a mut [ToolState], name: &Value) -> Option<&'a mut ToolState> {
    tools.iter_mut().find(|tool| *name == tool.name())
}

/// By its pointer, or by a name that only it has.
pub(super) fn argument<'a>(tool: &'a ToolState, said: &str) -> Option<&'a Argument> {
    let arguments = tool.spec.schema.arguments();
    if let Some(by_pointer) = arguments.iter().find(|it| it.position.to_string() == said) {
        return Some(by_pointer);
    }
    let mut by_name = arguments.iter().filter(|it| it.name == said.trim_start_matches('/'));
    by_name.next().filter(|_| by_name.next().is_none())
}

/// The names of some of the workspace's files, and none of their content.
pub(super) fn workspace(sandbox: &SandboxSpec) -> Value {
    let entries = sandbox.workspace_entries().iter();
    let inner = entries.filter_map(|(path, _)| path.strip_prefix(sandbox.workspace()?).ok());
    let shown =
        inner.map(|path| path.to_string_lossy()).filter(|name| !name.starts_with('.')).take(MAX_FILES);
    json!({"folder": sandbox.working_folder().to_string_lossy(), "files": shown.collect::<Vec<_>>()})
}
