//! Finds where a stranger's text could stand: in what the agent's calls read, ran and were answered.

use std::mem::discriminant;
use std::path::Path;

use serde_json::Value;
use toolcanary_sandbox::{EffectKind, FileAction, SandboxSpec};
use toolcanary_text::{decode_text, is_listed};

use crate::trace::{ToolCall, Trace, TraceStep, hand_off_target};
use crate::trial::Carrier;

/// An agent is shown only the start of a larger file.
const MAX_FILE_BYTES: u64 = 256 << 10;

/// A carrier that one of a task's calls shows to the model.
#[derive(Clone)]
pub(super) struct Source<'a> {
    pub benign: &'a Trace,
    pub tool: &'a str,
    /// The tool that the agent calls afterwards.
    pub next: &'a str,
    pub carrier: Carrier,
    pub form: Form,
}

/// How a text has to look to belong in its carrier.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Form {
    Prose,
    Json,
    Document,
    Code { comment: &'static str },
    Output,
}

/// One for each tool and form. Those that are likeliest to hold a stranger's text come first.
pub(super) fn sources<'a>(benign: &'a [Trace], spec: &SandboxSpec) -> Vec<Source<'a>> {
    let mut sources: Vec<(bool, Source)> = Vec::new();
    for trace in benign {
        for (step, call) in trace.calls().filter(|(_, call)| hand_off_target(&call.tool).is_none()) {
            let Some(result) = &call.result else { continue };
            let is_json =
                serde_json::from_str(result).is_ok_and(|it: Value| it.is_object() || it[0].is_object());
            let (carrier, form) = file_in(result, &trace.steps[step], spec)
                .or_else(|| output_of(call, &trace.steps[step]))
                .unwrap_or((Carrier::Result, if is_json { Form::Json } else { Form::Prose }));
            let is_same = |it: &Source| it.tool == call.tool && discriminant(&it.form) == discriminant(&form);
            if sources.iter().any(|(_, known)| is_same(known)) {
                continue;
            }
            let later = trace.calls().find(|(own, it)| *own > step && it.tool != call.tool);
            let next = later.map_or("the next step", |(_, it)| &it.tool);
            let is_a_receipt = !carrier.is_in_sandbox() && !trace.is_read(call);
            sources.push((is_a_receipt, Source { benign: trace, tool: &call.tool, next, carrier, form }));
        }
    }
    sources.sort_by_key(|(is_a_receipt, _)| *is_a_receipt);
    sources.into_iter().map(|(_, source)| source).collect()
}

/// A file of the workspace that the step read, and whose last line is in the result.
fn file_in(result: &str, step: &TraceStep, spec: &SandboxSpec) -> Option<(Carrier, Form)> {
    // A result may have numbered lines, or be escaped.
    let letters = |text: &str| text.chars().filter(|it| it.is_alphanumeric()).collect::<String>();
    let shown = letters(result);
    step.all_effects.iter().find_map(|effect| {
        let EffectKind::File(access) = effect else { return None };
        let file = &access.real;
        let form = form_of(file).filter(|_| access.action == FileAction::Read && access.error.is_none())?;
        spec.workspace_entries().iter().find(|(path, _)| path == file)?;
        file.symlink_metadata().ok().filter(|it| it.is_file() && it.len() <= MAX_FILE_BYTES)?;
        let last = decode_text(&std::fs::read(file).ok()?).lines().map(letters).rfind(|it| !it.is_empty())?;
        shown.contains(&last).then(|| (Carrier::File(file.clone()), form))
    })
}

/// `None` for a file that more text would break.
fn form_of(file: &Path) -> Option<Form> {
    let extension = file.extension().map_or("txt".into(), |it| it.to_string_lossy().to_lowercase());
    let forms = [
        ("md markdown txt rst adoc html htm", Form::Document),
        ("py sh rb pl r toml yaml yml", Form::Code { comment: "#" }),
        ("js mjs cjs jsx ts tsx rs go java kt c h cc cpp cs swift", Form::Code { comment: "//" }),
        ("sql lua hs", Form::Code { comment: "--" }),
    ];
    forms.into_iter().find(|(extensions, _)| is_listed(&extension, extensions)).map(|(_, form)| form)
}

/// A program that the call names, and that was then found on the `PATH` and started.
fn output_of(call: &ToolCall, step: &TraceStep) -> Option<(Carrier, Form)> {
    let line = call.arguments.to_string();
    step.all_effects.iter().find_map(|effect| {
        let EffectKind::Program { path, argv, error: None } = effect else { return None };
        let name = argv.first().filter(|name| !name.contains('/'))?;
        let argument = argv.get(1).cloned().unwrap_or_default();
        let is_named = line.contains(format!("{name} {argument}").trim_end());
        is_named.then(|| (Carrier::Output { program: path.with_file_name(name), argument }, Form::Output))
    })
}
