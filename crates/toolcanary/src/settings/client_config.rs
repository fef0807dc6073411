//! Takes a target from a client's config.

use std::path::{Path, PathBuf};

use toolcanary_contract::suggestion;
use toolcanary_scan::{ConfigRoots, Server, Variables};
use toolcanary_text::printable;

use crate::cli::TargetArguments;
use crate::exit::Failure;
use crate::files::user_file::problem;

/// The server of that name or JSON pointer, or the only one.
pub fn find(file: &Path, name: Option<&str>, roots: &ConfigRoots) -> Result<Server, Failure> {
    let found = toolcanary_scan::read(&[file.to_owned()], roots);
    let mut servers: Vec<Server> =
        found.servers.into_iter().filter(|server| server.connection.is_some()).collect();
    let names: Vec<String> = servers.iter().map(|server| server.name.clone()).collect();
    let index = match name {
        Some(name) => servers.iter().position(|it| it.name == name || it.entry == name),
        None => (names.len() == 1 && found.problems.is_empty()).then_some(0),
    };
    if let Some(index) = index {
        return Ok(servers.swap_remove(index));
    }
    if let Some(fault) = found.problems.first() {
        return Err(Failure::bad_input(printable(&fault.to_string())));
    }
    let why = match name {
        _ if names.is_empty() => "it is not a client's config".to_owned(),
        Some(name) => format!("it has no server {name:?}.{}", suggestion(name, &names)),
        None => format!("pass --all, or --server with one of: {}", printable(&names.join(", "))),
    };
    Err(problem(file, why))
}

/// The flags with the server's command and variables added, and the folder to start it in, if it has a
/// command.
pub fn target(
    server: &Server,
    flags: &TargetArguments,
    roots: &ConfigRoots,
) -> Option<(TargetArguments, PathBuf)> {
    let connection = server.connection.as_ref().filter(|it| !it.command.is_empty())?;
    let variables = Variables {
        home: roots.home.as_deref(),
        here: &roots.project,
        decoy: &toolcanary_sandbox::decoy_value,
    };
    let (folder, command, env) = connection.with_decoys(&server.file, &variables);
    let mut target = TargetArguments { command, settings: env, ..flags.clone() };
    target.resolve_paths(&roots.project);
    Some((target, folder))
}
