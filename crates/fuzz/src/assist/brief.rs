//! How tools are shown to a model, and how its names for their parts are read.

use serde_json::{Value, json};
use toolcanary_contract::schema::Argument;
use toolcanary_report::{Question, Shape};
use toolcanary_text::shorten;

use super::Assistant;
use crate::search::ToolState;

const LONGEST_DESCRIPTION: usize = 1500;
const LARGEST_SCHEMA: usize = 3000;
const MOST_ARGUMENTS: usize = 30;
const MOST_FILES: usize = 20;
/// Providers limit the size of an enum.
const MOST_NAMES: usize = 200;

pub(super) fn of(subject: &ToolState) -> Value {
    let tool = &subject.spec.tool;
    let mut brief =
        json!({"name": tool.name, "description": shorten(&tool.description, LONGEST_DESCRIPTION)});
    if tool.input_schema.to_string().len() <= LARGEST_SCHEMA {
        brief["inputSchema"] = tool.input_schema.clone();
    } else {
        let arguments = subject.spec.schema.arguments().iter().take(MOST_ARGUMENTS);
        let row = |it: &Argument| json!({"at": it.position.to_string(), "required": it.required, "about": shorten(&it.description, 80)});
        brief["arguments"] = arguments.map(row).collect();
    }
    brief
}

/// A line for each tool, so that a sequence can call those that are not shown in full.
pub(super) fn outline(subjects: &[ToolState]) -> Value {
    let line = |subject: &ToolState| {
        let mut names: Vec<&str> =
            subject.spec.schema.arguments().iter().map(|it| it.name.as_str()).take(8).collect();
        names.dedup();
        let about =
            subject.spec.tool.description.lines().find(|it| !it.trim().is_empty()).unwrap_or_default();
        format!("{}({}): {}", subject.spec.tool.name, names.join(", "), shorten(about.trim(), 80))
    };
    subjects.iter().take(MOST_NAMES).map(line).collect()
}

pub(super) fn name_among<'a>(subjects: impl IntoIterator<Item = &'a ToolState>) -> Shape {
    let names: Vec<&String> = subjects.into_iter().map(|subject| &subject.spec.tool.name).collect();
    if names.len() <= MOST_NAMES { Shape::one_of(names) } else { Shape::text(256) }
}

pub(super) fn named<'a>(subjects: &'a mut [ToolState], name: &Value) -> Option<&'a mut ToolState> {
    subjects.iter_mut().find(|subject| *name == subject.spec.tool.name)
}

/// By its pointer, or by a name that only it has.
pub(super) fn argument<'a>(subject: &'a ToolState, said: &str) -> Option<&'a Argument> {
    let arguments = subject.spec.schema.arguments();
    let mut by_name = arguments.iter().filter(|it| it.name == said.trim_start_matches('/'));
    let by_pointer = arguments.iter().find(|it| it.position.to_string() == said);
    by_pointer.or(by_name.next().filter(|_| by_name.next().is_none()))
}

/// Some of the tools, for one question.
pub(super) struct Batch {
    pub range: std::ops::Range<usize>,
    pub topic: String,
    pub tools: Vec<Value>,
}

impl Assistant<'_> {
    /// `briefs` has one for each subject. Those that the budget has no room for are named in a warning.
    pub(super) fn batches(&mut self, stage: &str, briefs: &[Value], most: usize) -> Vec<Batch> {
        let mut end = 0;
        let batch = |tools: &[Value]| {
            let range = end..end + tools.len();
            end = range.end;
            Batch { range, topic: super::text(&tools[0]["name"]).to_owned(), tools: tools.to_vec() }
        };
        let batches =
            Question::batches(briefs, most, |it| it.to_string().len()).into_iter().map(batch).collect();
        if end < briefs.len() {
            let left = briefs.len() - end;
            self.warnings.push(format!(
                "{left} tools did not fit the model's budget for `{stage}`. Raise --model-budget."
            ));
        }
        batches
    }

    /// The names of some of its files, and none of their content.
    pub(super) fn workspace(&self) -> Value {
        let world = self.world;
        let inner = world
            .workspace_entries()
            .iter()
            .filter_map(|(path, _)| path.strip_prefix(world.workspace()?).ok());
        let shown =
            inner.map(|path| path.to_string_lossy()).filter(|name| !name.starts_with('.')).take(MOST_FILES);
        json!({"folder": world.working_folder().to_string_lossy(), "files": shown.collect::<Vec<_>>()})
    }
}
