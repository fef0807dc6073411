use std::path::Path;
use std::sync::Arc;

use toolcanary_sandbox::World;

use crate::cli::{FuzzArguments, InitArguments};
use crate::exit::{Failure, Status};
use crate::user_file::{problem, replace};
use crate::{config, contracts, folders, output};

const INTRODUCTION: &str = "# What each tool may do, as toolcanary read it. Correct what is wrong: your edits win, and what you delete\n\
                            # is inferred again. `toolcanary init` adds new tools, and changes nothing that is here.\n";

pub fn run(InitArguments { time, config, target }: InitArguments) -> Result<Status, Failure> {
    let here = super::current_folder()?;
    let path = here.join(config.as_deref().unwrap_or(Path::new(config::FILE_NAME)));
    let is_new = path.symlink_metadata().is_err();
    let given_workspace = target.workspace.clone();
    let mut arguments = FuzzArguments { config, target, ..FuzzArguments::default() };
    if !is_new {
        config::apply(&mut arguments, &here)?.iter().for_each(|warning| output::tell("warning", warning));
    }
    if arguments.target.command.is_empty() {
        return Err(Failure::bad_input(
            "give the server's COMMAND after `--`, as in: toolcanary init -- node server.js",
        ));
    }
    let (target, mut options) = super::prepare(&arguments.target, here.clone())?;
    options.time = time.or(options.time);
    let world = Arc::new(World::prepare(&target, 1, folders::cache().as_deref())?);
    let surveyed = toolcanary_fuzz::survey(&world, &options)?;
    if surveyed.is_empty() {
        return Err(Failure {
            status: Status::Untested,
            message: "the server has no tool that can be tested".to_owned(),
        });
    }

    let mut text = arguments.contracts.text.clone();
    if is_new {
        text = format!("{INTRODUCTION}version = {}\n", config::VERSION);
        if let Some(workspace) = given_workspace.filter(|_| path.parent() == Some(&here)) {
            text += &format!("\n[fuzz]\nworkspace = {}\n", contracts::inline(&workspace));
        }
    }
    let (known, new): (Vec<_>, Vec<_>) =
        surveyed.iter().partition(|it| arguments.contracts.edits.contains_key(&it.tool));
    text.extend(new.iter().map(|it| contracts::table(it, world.workspace())));
    if !new.is_empty() {
        // Tables cannot be added to a `tools` that was written inline.
        text.parse::<toml::Table>().map_err(|error| {
            problem(&path, format!("nothing was added, since it would break: {}", error.message()))
        })?;
        replace(&path, &text).map_err(|error| problem(&path, error))?;
    }
    output::tell(
        "wrote",
        &format!("{} new contracts in {}, and kept {}", new.len(), path.display(), known.len()),
    );
    Ok(Status::Clean)
}
