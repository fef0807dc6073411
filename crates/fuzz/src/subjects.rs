//! Makes the subjects of a search: each tool with its schema and its contract.

use std::path::Path;

use toolcanary_contract::schema::Schema;
use toolcanary_contract::{EditError, Edits, ToolContract};
use toolcanary_protocol::Tool;
use toolcanary_report::{Report, ToolReport};
use toolcanary_sandbox::{HOME, World};
use toolcanary_text::printable;

use crate::catalog::Catalog;
use crate::checks::{CHECKS, ServerFacts};
use crate::error::Error;
use crate::options::Options;
use crate::reach::Surroundings;
use crate::search::Subject;

/// A tool whose schema is past the limits is reported as not reached, and the rest go on.
pub(crate) fn of(
    catalog: &Catalog,
    options: &Options,
    around: &Surroundings,
    report: &mut Report,
) -> Result<Vec<Subject>, Error> {
    if let Some(name) = options.contracts.keys().find(|name| !catalog.has(name)) {
        let known = catalog.tools.iter().map(|tool| tool.name.clone()).collect();
        return Err(Error::Contract {
            tool: name.clone(),
            error: EditError { kind: "tool", name: name.clone(), known },
        });
    }
    let mut subjects = Vec::new();
    for tool in
        catalog.tools.iter().filter(|tool| options.tools.is_empty() || options.tools.contains(&tool.name))
    {
        let name = printable(&tool.name);
        match Schema::compile(&tool.input_schema) {
            Ok(schema) => {
                report.warnings.extend(
                    schema.warning().map(|warning| format!("The schema of {name}: {}", printable(warning))),
                );
                let contract = contract(tool, &schema, options.contracts.get(&tool.name), around);
                let contract =
                    contract.map_err(|error| Error::Contract { tool: tool.name.clone(), error })?;
                report.warnings.extend(turned_off(&name, &contract));
                subjects.push(Subject::new(tool.clone(), schema, contract, around));
            }
            Err(error) => {
                report.warnings.push(format!("{name} was not tested: {error}"));
                let mut row = ToolReport::default();
                (row.name, row.error) = (tool.name.clone(), Some(error.to_string()));
                row.hint = Some("Simplify its input schema.".to_owned());
                report.tools.push(row);
            }
        }
    }
    Ok(subjects)
}

fn contract(
    tool: &Tool,
    schema: &Schema,
    edits: Option<&Edits>,
    around: &Surroundings,
) -> Result<ToolContract, EditError> {
    let mut contract = ToolContract::infer(tool, schema, around.workspace.as_deref());
    contract.boundary.was_started_elsewhere = around.was_started_elsewhere;
    let Some(mut edits) = edits.cloned() else { return Ok(contract) };
    let known: Vec<String> = CHECKS.iter().map(|check| check.info.id.to_owned()).collect();
    if let Some(name) =
        edits.skip.iter().chain(edits.look_for.values()).flatten().find(|id| !known.contains(id))
    {
        return Err(EditError { kind: "check", name: name.clone(), known });
    }
    for folder in &mut edits.folders {
        *folder = folder
            .strip_prefix("~")
            .map_or_else(|_| around.working_folder.join(&folder), |rest| Path::new(HOME).join(rest));
    }
    edits.apply(&mut contract).map(|()| contract)
}

/// The settings may have come with a stranger's project, so what they hide is said.
fn turned_off(name: &str, contract: &ToolContract) -> Option<String> {
    let off = CHECKS.iter().filter(|check| !check.applies_to(contract) && !check.is_excused(contract));
    let ids: Vec<&str> = off.map(|check| check.info.id).collect();
    (!ids.is_empty()).then(|| format!("Your settings turn these checks off for {name}: {}", ids.join(", ")))
}

pub(crate) fn facts(name: &str, world: &World, options: &Options, subjects: &[Subject]) -> ServerFacts {
    // The folders further up are the user's, and say nothing of the server.
    let command = toolcanary_text::secrets::shown_command(world.command());
    let programs = command.iter().take(3).flat_map(|word| word.rsplit('/').take(3));
    let words: Vec<&str> =
        [name].into_iter().chain(programs).chain(options.secrets.keys().map(String::as_str)).collect();
    let wording = |subject: &Subject| subject.contract.wording.chars().take(200).collect();
    ServerFacts {
        wording: words.join(" ").to_lowercase(),
        tools: subjects
            .iter()
            .take(200)
            .map(|subject| (subject.tool.name.clone(), wording(subject)))
            .collect(),
        working_folder: world.working_folder().to_owned(),
        ..ServerFacts::default()
    }
}
