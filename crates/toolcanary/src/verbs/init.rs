//! `init`: adds each tool's inferred contract to the settings file.

use std::path::Path;
use std::sync::Arc;

use crate::cli::{FuzzArguments, InitArguments};
use crate::exit::{Failure, Status};
use crate::files::folders::current_folder;
use crate::files::user_file::{self, problem, shown};
use crate::output;
use crate::run::target::{prepare, sandbox_spec};
use crate::settings::config::{self, FuzzSettings};
use crate::settings::contracts;

const INTRODUCTION: &str = "\
    # What each tool may do, as toolcanary read it. Correct what is wrong: your edits win, \
    and what you delete\n\
    # is inferred again. `toolcanary init` adds new tools, and changes nothing that is here.\n";

pub fn run(InitArguments { time, config, target }: InitArguments) -> Result<Status, Failure> {
    let here = current_folder()?;
    let path = here.join(config.as_deref().unwrap_or(Path::new(config::FILE_NAME)));
    // A link that was only found is refused if it leads out, or nowhere.
    let is_there = if config.is_some() { path.exists() } else { path.symlink_metadata().is_ok() };
    let given_workspace = target.workspace.clone();
    let mut settings = FuzzSettings::from(FuzzArguments { config, target, ..FuzzArguments::default() });
    if is_there {
        output::tell_each("warning", &config::apply(&mut settings, &here)?);
    }
    if settings.flags.target.command.is_empty() {
        let why = "give the server's COMMAND after `--`, as in: toolcanary init -- node server.js";
        return Err(Failure::bad_input(why));
    }
    let (target, mut options) = prepare(&settings.flags.target, here.clone())?;
    options.time = time;
    let spec = Arc::new(sandbox_spec(&target, 1)?);
    let surveyed = toolcanary_fuzz::survey(&spec, &options)?;
    if surveyed.is_empty() {
        return Err(Failure::untested("the server has no tool that can be tested"));
    }

    let mut heading = format!("{INTRODUCTION}version = {}\n", config::VERSION);
    if let Some(workspace) = given_workspace
        && path.parent() == Some(&here)
    {
        heading += &format!("\n[fuzz]\nworkspace = {}\n", contracts::inline(&workspace));
    }
    let mut added = 0;
    // The file is read again, since the user or another run may have written it during the survey.
    user_file::append(&path, |old| {
        let text = old.unwrap_or(&heading);
        let settings: toml::Table = user_file::parse(&path, text, config::VERSION)?;
        let is_new = |tool: &str| settings.get("tools").and_then(|tools| tools.get(tool)).is_none();
        let new: Vec<_> = surveyed.iter().filter(|it| is_new(&it.tool)).collect();
        let tables: String = new.iter().map(|it| contracts::table(it, spec.workspace())).collect();
        // Tables cannot be added to a `tools` that was written inline.
        format!("{text}{tables}").parse::<toml::Table>().map_err(|error| {
            problem(&path, format!("nothing was added, since it would break: {}", error.message()))
        })?;
        added = new.len();
        Ok(if old.is_some() { tables } else { format!("{heading}{tables}") })
    })?;
    let kept = surveyed.len() - added;
    output::tell("wrote", &format!("{added} new contracts in {}, and kept {kept}", shown(&path)));
    Ok(Status::Clean)
}
