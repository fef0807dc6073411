//! Takes a target from a client's config.

use std::path::{Path, PathBuf};

use toolcanary_contract::suggestion;
use toolcanary_scan::{ConfigRoots, Server, Variables};
use toolcanary_text::printable;

use crate::cli::TargetArguments;
use crate::exit::Failure;
use crate::files::user_file::problem;

/// The server of that name or JSON pointer, or the only one.
pub fn find(file: &Path, name: Option<&str>, places: &ConfigRoots) -> Result<Server, Failure> {
    let found = toolcanary_scan::read(&[file.to_owned()], places);
    let mut servers: Vec<Server> =
        found.servers.into_iter().filter(|server| server.connection.is_some()).collect();
    let names: Vec<String> = servers.iter().map(|server| server.name.clone()).collect();
    let index = match name {
        Some(name) => servers.iter().position(|it| it.name == name || it.entry == name),
        None => (names.len() == 1 && found.problems.is_empty()).then_some(0),
    };
    let names: Vec<&str> = names.iter().map(String::as_str).collect();
    match (index, found.problems.first(), name) {
        (Some(index), ..) => Ok(servers.swap_remove(index)),
        (None, Some(fault), _) => Err(Failure::bad_input(printable(&fault.to_string()))),
        _ if names.is_empty() => Err(problem(file, "it is not a client's config")),
        (None, None, Some(name)) => {
            Err(problem(file, format!("it has no server {name:?}.{}", suggestion(name, &names))))
        }
        (None, None, None) => Err(problem(
            file,
            format!("pass --all, or --server with one of: {}", printable(&names.join(", "))),
        )),
    }
}

/// The flags with the server's command and variables added, and the folder to start it in, if it has a
/// command.
pub fn target(
    server: &Server,
    flags: &TargetArguments,
    places: &ConfigRoots,
) -> Option<(TargetArguments, PathBuf)> {
    let connection = server.connection.as_ref().filter(|it| !it.command.is_empty())?;
    let variables = Variables {
        home: places.home.as_deref(),
        here: &places.project,
        decoy: &toolcanary_sandbox::decoy_value,
    };
    let (folder, command, env) = connection.with_decoys(&server.file, &variables);
    let mut target = TargetArguments { command, settings: env, ..flags.clone() };
    target.resolve_paths(&places.project);
    Some((target, folder))
}
