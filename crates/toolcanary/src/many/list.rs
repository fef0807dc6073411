//! Lists the servers of a run, each under a name of its own.

use std::collections::HashMap;
use std::path::Path;

use toolcanary_scan::{ConfigRoots, Discovery, Server};

use super::manifest;
use super::server::{LaunchSpec, ListSource, ListedServer};
use crate::cli::{FuzzArguments, TargetArguments};
use crate::exit::Failure;
use crate::files::trust::{lies_in, names_foreign_file};
use crate::settings::client_config;

const NO_SERVER: &str = "no client's config lists a server. Name a file with --client-config or --manifest.";

/// The servers that `fuzz --all` was asked to test, before they are split into shards.
pub struct ServerList {
    pub servers: Vec<ListedServer>,
    /// Files and entries that could not be read.
    pub problems: Vec<String>,
}

pub fn read(arguments: &FuzzArguments, here: &Path) -> Result<ServerList, Failure> {
    let mut list = match &arguments.many.manifest {
        Some(file) => ServerList { servers: manifest::read(file, here)?, problems: Vec::new() },
        None => of_clients(arguments.client_config.as_deref(), here),
    };
    if list.servers.is_empty() {
        let file = arguments.many.manifest.as_ref().or(arguments.client_config.as_ref());
        return Err(Failure::bad_input(match file {
            _ if !list.problems.is_empty() => list.problems.join("\n"),
            Some(file) => format!("{}: it lists no server", file.display()),
            None => NO_SERVER.to_owned(),
        }));
    }
    if !arguments.servers.is_empty() {
        let known: Vec<&str> = list.servers.iter().map(|listed| listed.name.as_str()).collect();
        if let Some(name) = arguments.servers.iter().find(|name| !known.contains(&name.as_str())) {
            let nearest = toolcanary_contract::suggestion(name, &known);
            return Err(Failure::bad_input(format!("no server is named {name:?}.{nearest}")));
        }
        list.servers.retain(|listed| arguments.servers.contains(&listed.name));
        for listed in &mut list.servers {
            listed.is_disabled = false;
        }
    }
    Ok(list)
}

fn of_clients(file: Option<&Path>, here: &Path) -> ServerList {
    let roots = ConfigRoots::of_user(here);
    let Discovery { mut servers, problems, .. } = match file {
        Some(file) => toolcanary_scan::read(&[file.to_owned()], &roots),
        None => toolcanary_scan::discover(&roots),
    };
    servers.retain(|server| server.connection.is_some());
    let mut entries: Vec<ListedServer> =
        servers.iter().map(|it| listed(it, file.is_none(), &roots)).collect();
    let shown = |server: &Server| match roots.home.as_ref().map(|home| server.file.strip_prefix(home)) {
        Some(Ok(in_home)) => format!("~/{}", in_home.display()),
        _ => server.file.display().to_string(),
    };
    rename_namesakes(&mut entries, |at| format!("{} ({})", servers[at].name, shown(&servers[at])));
    rename_namesakes(&mut entries, |at| {
        format!("{} ({}#{})", servers[at].name, shown(&servers[at]), servers[at].entry)
    });
    ServerList { servers: entries, problems: problems.iter().map(ToString::to_string).collect() }
}

fn rename_namesakes(entries: &mut [ListedServer], longer_name: impl Fn(usize) -> String) {
    let mut uses: HashMap<String, usize> = HashMap::new();
    for listed in &*entries {
        *uses.entry(listed.name.clone()).or_default() += 1;
    }
    for (index, listed) in entries.iter_mut().enumerate() {
        if uses[&listed.name] > 1 {
            listed.name = longer_name(index);
        }
    }
}

fn listed(server: &Server, is_found: bool, roots: &ConfigRoots) -> ListedServer {
    ListedServer {
        name: server.name.clone(),
        file: roots.project.join(&server.file),
        line: server.line,
        launch: server.inventory().launch,
        is_disabled: server.is_disabled,
        source: ListSource::Config { entry: server.entry.clone(), is_found },
        spec: launch_spec(server, is_found, roots),
    }
}

/// An error says why the server cannot be started.
fn launch_spec(server: &Server, is_found: bool, roots: &ConfigRoots) -> Result<LaunchSpec, String> {
    let (target, folder) = client_config::target(server, &TargetArguments::default(), roots)
        .ok_or("it has no command, so it cannot be put in the sandbox")?;
    let TargetArguments { command, settings: decoyed_env, .. } = target;
    let spec = LaunchSpec { command, folder, decoyed_env, ..LaunchSpec::default() };
    // A project's own files are given relative to it, and may have come from anyone.
    if is_found && server.file.is_relative() && leaves_project(&spec, &roots.project) {
        return Err(format!(
            "its config was only found, and names files outside this folder. \
             If you trust it, pass --client-config {}",
            server.file.display()
        ));
    }
    Ok(spec)
}

/// Whether it starts outside the project, or names a file there, which would then be mounted.
fn leaves_project(spec: &LaunchSpec, project: &Path) -> bool {
    let mut words = spec.command.iter().chain(spec.decoyed_env.values());
    spec.folder.exists() && !lies_in(&spec.folder, project)
        || words.any(|word| names_foreign_file(word, &spec.folder, project))
}
