//! Takes a server's tools into the search, each with its schema and its contract.

use std::path::Path;
use std::sync::Arc;

use toolcanary_contract::schema::Schema;
use toolcanary_contract::{EditError, Edits, ToolContract};
use toolcanary_protocol::Tool;
use toolcanary_report::ToolReport;
use toolcanary_sandbox::HOME;
use toolcanary_text::printable;

use super::options::SearchOptions;
use super::tool::ToolState;
use crate::checks::{self, CHECKS};
use crate::error::Error;
use crate::generate::{TargetEnv, ToolSpec};

/// What became of a list of tools.
#[derive(Default)]
pub(crate) struct Admitted {
    pub tools: Vec<ToolState>,
    /// The report's rows for those whose schemas are past the limits.
    pub unusable: Vec<ToolReport>,
    pub warnings: Vec<String>,
}

/// Takes in those of `tools` that the options ask for. An error is a contract that does not fit its tool.
pub(crate) fn admit(
    tools: &[Tool],
    options: &SearchOptions,
    env: &Arc<TargetEnv>,
) -> Result<Admitted, Error> {
    let mut admitted = Admitted::default();
    let is_named =
        |name: &String| options.tools.iter().any(|it| it == name || it == env.surface.real_name(name));
    for tool in tools.iter().filter(|tool| options.tools.is_empty() || is_named(&tool.name)) {
        let name = printable(&tool.name);
        let schema = match Schema::compile(&tool.input_schema) {
            Ok(schema) => schema,
            Err(_) if env.surface.derived.contains_key(&tool.name) => continue,
            Err(error) => {
                admitted.warnings.push(format!("{name} was not tested: {error}"));
                let row = ToolReport::uncalled(&tool.name, "Simplify its input schema.");
                admitted.unusable.push(ToolReport { error: Some(error.to_string()), ..row });
                continue;
            }
        };
        if let Some(warning) = schema.warning().filter(|_| !env.surface.derived.contains_key(&tool.name)) {
            admitted.warnings.push(format!("The schema of {name}: {}", printable(warning)));
        }
        let mut contract = ToolContract::infer(tool, &schema, env.workspace.as_deref());
        contract.boundary.was_started_elsewhere = env.was_started_elsewhere;
        if let Some(edits) = options.contracts.get(&tool.name) {
            apply(edits.clone(), &mut contract, env)
                .map_err(|error| Error::Contract { tool: tool.name.clone(), error })?;
        }
        admitted.warnings.extend(turned_off(&name, &contract));
        admitted.tools.push(ToolState::new(ToolSpec::new(tool.clone(), schema, contract, env.clone())));
    }
    Ok(admitted)
}

fn apply(mut edits: Edits, contract: &mut ToolContract, env: &TargetEnv) -> Result<(), EditError> {
    let mut ids = edits.skip.iter().chain(edits.look_for.values()).flatten();
    if let Some(name) = ids.find(|id| checks::find(id).is_none()) {
        let known = CHECKS.iter().map(|check| check.info.id.to_owned()).collect();
        return Err(EditError { kind: "check", name: name.clone(), known });
    }
    for folder in &mut edits.folders {
        *folder = match folder.strip_prefix("~") {
            Ok(rest) => Path::new(HOME).join(rest),
            Err(_) => env.working_folder.join(&folder),
        };
    }
    edits.apply(contract)
}

/// The settings may have come with a stranger's project, so what they hide is said.
fn turned_off(name: &str, contract: &ToolContract) -> Option<String> {
    let off = CHECKS.iter().filter(|check| !check.applies_to(contract) && !check.is_excused(contract));
    let ids: Vec<&str> = off.map(|check| check.info.id).collect();
    (!ids.is_empty()).then(|| format!("Your settings turn these checks off for {name}: {}", ids.join(", ")))
}
