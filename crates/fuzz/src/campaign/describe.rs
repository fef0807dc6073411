//! Reads all that a server would show a model, for `scan`. No tool is called.

use std::sync::Arc;
use std::time::Duration;

use serde_json::{Map, Value};
use toolcanary_protocol::{Client, ResourceList};
use toolcanary_report::Report;
use toolcanary_sandbox::SandboxSpec;
use toolcanary_scan::poison::TextKind;
use toolcanary_scan::{Server, Text};

use super::fuzz::introduce;
use super::options::Options;
use crate::control::Control;
use crate::error::Error;
use crate::execute::{Catalog, Executor};
use crate::redact::Redactor;

/// A server may list a resource for each of its files or rows, and those are data.
const MAX_READS: usize = 200;
/// Servers declare resources and then leave the request unanswered.
const LIST_TIMEOUT: Duration = Duration::from_secs(5);
/// How long a server has to add to its lists, and how often it gets that long again when it does.
const SETTLING_TIME: Duration = Duration::from_secs(2);
const MAX_SETTLING_ROUNDS: usize = 4;

/// Launches the server in the sandbox, and fills in its tools and texts. The report has its name and any warnings.
pub fn describe(
    sandbox_spec: &Arc<SandboxSpec>,
    options: &Options,
    server: &mut Server,
) -> Result<Report, Error> {
    let launcher = options.launcher(sandbox_spec);
    let mut running = launcher.open()?;
    let mut catalog = (*launcher.catalog()).clone();
    let mut report = Report::new(sandbox_spec.command().to_vec());
    report.warnings.extend_from_slice(sandbox_spec.warnings());
    let client = &mut running.clients()[0];
    watch_lists(client, &mut catalog, &launcher.control, server);
    let resources = list(client, &catalog, server, &mut report);
    let mut reads = Vec::new();
    for prompt in catalog.tools.iter().filter(|tool| tool.is_prompt()) {
        reads.push((TextKind::Prompt, prompt.name.clone(), plain_arguments(&prompt.input_schema)));
    }
    reads.extend(resources.into_iter().map(|name| (TextKind::Resource, name, Value::Null)));
    let mut unread = reads.len();
    for (kind, name, arguments) in reads.into_iter().take(MAX_READS) {
        let Ok(reply) = client.call_tool(&name, &arguments, options.call_timeout) else { break };
        unread -= usize::from(!reply.is_error);
        server.texts.push(Text::new(kind, &name, reply.text, true));
    }
    if unread > 0 {
        report.warnings.push(format!("The contents of {unread} prompts and resources were not read."));
    }
    redact(&launcher.redactor, server, &mut report);
    Ok(report)
}

/// Waits for what a server lists only some time after its handshake, which it need not announce. A description
/// that it has changed by then is read too.
pub(super) fn watch_lists(
    client: &mut Client,
    catalog: &mut Catalog,
    control: &Control,
    server: &mut Server,
) {
    for _ in 0..MAX_SETTLING_ROUNDS {
        control.sleep(SETTLING_TIME);
        let known = catalog.tools.len();
        let lists = catalog.list_again(0, client, LIST_TIMEOUT);
        for list in &lists {
            catalog.add_late(0, list, &Arc::default());
        }
        if catalog.tools.len() == known {
            for tool in lists.into_iter().flat_map(|list| list.tools) {
                if catalog.tool_of(0, &tool.name).is_some_and(|first| first.description != tool.description) {
                    server.texts.push(Text::new(TextKind::Description, &tool.name, tool.description, true));
                }
            }
            return;
        }
    }
    catalog.gaps.push("the server was still adding tools when it was last asked".to_owned());
}

/// Takes in the definitions and the instructions. Returns the names under which the resources can be read.
pub(super) fn list(
    client: &mut Client,
    catalog: &Catalog,
    server: &mut Server,
    report: &mut Report,
) -> Vec<String> {
    introduce(client, report);
    report.warnings.extend_from_slice(&catalog.warnings);
    server.tools = Some(catalog.tools.clone());
    if let Some(text) = client.server().instructions.clone() {
        server.texts.push(Text::new(TextKind::Instructions, "instructions", text, false));
    }
    let resources = client.list_resources(LIST_TIMEOUT).unwrap_or_else(|error| ResourceList {
        entries: Vec::new(),
        gaps: vec![format!("the server's resources were not listed: {error}")],
    });
    report.add_gaps(&[catalog.gaps.as_slice(), &resources.gaps].concat());
    let mut names = Vec::new();
    for entry in &resources.entries {
        let name = format!("resource:{}", entry["uri"].as_str().unwrap_or_default());
        let wording: Vec<&str> =
            ["name", "title", "description"].iter().filter_map(|key| entry[key].as_str()).collect();
        server.texts.push(Text::new(TextKind::Description, &name, wording.join("\n"), true));
        names.push(name);
    }
    names
}

/// A server may quote what it was given, and a finding or a lock file would then hold it.
pub(super) fn redact(redactor: &Redactor, server: &mut Server, report: &mut Report) {
    for tool in server.tools.iter_mut().flatten() {
        redactor.redact(&mut tool.description);
        for value in [&mut tool.raw, &mut tool.input_schema].into_iter().chain(&mut tool.output_schema) {
            redactor.redact_json(value);
        }
    }
    for text in &mut server.texts {
        redactor.redact(&mut text.name);
        redactor.redact(&mut text.text);
    }
    redactor.redact_report(report);
}

fn plain_arguments(schema: &Value) -> Value {
    let names = schema["required"].as_array().into_iter().flatten().filter_map(Value::as_str);
    names.map(|name| (name.to_owned(), "1".into())).collect::<Map<_, _>>().into()
}
