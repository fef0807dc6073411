//! Lists the servers of a run, each under a name of its own.

use std::collections::HashMap;
use std::path::Path;

use toolcanary_scan::{Found, Places, Server};

use super::manifest;
use super::member::{Member, Origin, Recipe};
use crate::cli::{FuzzArguments, TargetArguments};
use crate::exit::Failure;
use crate::files::trust::{lies_in, names_foreign_file};
use crate::settings::client_config;

pub struct Roster {
    pub members: Vec<Member>,
    /// Files and entries that could not be read.
    pub problems: Vec<String>,
}

pub fn read(arguments: &FuzzArguments, here: &Path) -> Result<Roster, Failure> {
    let mut roster = match &arguments.many.manifest {
        Some(file) => Roster { members: manifest::read(file, here)?, problems: Vec::new() },
        None => of_clients(arguments.client_config.as_deref(), here),
    };
    if roster.members.is_empty() {
        let file = arguments.many.manifest.as_ref().or(arguments.client_config.as_ref());
        return Err(Failure::bad_input(match file {
            _ if !roster.problems.is_empty() => roster.problems.join("\n"),
            Some(file) => format!("{}: it lists no server", file.display()),
            None => {
                "no client's config lists a server. Name a file with --client-config or --manifest.".into()
            }
        }));
    }
    if !arguments.servers.is_empty() {
        let known: Vec<&str> = roster.members.iter().map(|member| member.name.as_str()).collect();
        if let Some(name) = arguments.servers.iter().find(|name| !known.contains(&name.as_str())) {
            let nearest = toolcanary_contract::suggestion(name, &known);
            return Err(Failure::bad_input(format!("no server is named {name:?}.{nearest}")));
        }
        roster.members.retain(|member| arguments.servers.contains(&member.name));
        roster.members.iter_mut().for_each(|member| member.is_disabled = false);
    }
    Ok(roster)
}

fn of_clients(file: Option<&Path>, here: &Path) -> Roster {
    let places = Places::of_user(here);
    let Found { mut servers, problems, .. } = match file {
        Some(file) => toolcanary_scan::read(&[file.to_owned()], &places),
        None => toolcanary_scan::discover(&places),
    };
    servers.retain(|server| server.connection.is_some());
    let mut members: Vec<Member> = servers.iter().map(|it| member(it, file.is_none(), &places)).collect();
    let shown = |server: &Server| match places.home.as_ref().map(|home| server.file.strip_prefix(home)) {
        Some(Ok(in_home)) => format!("~/{}", in_home.display()),
        _ => server.file.display().to_string(),
    };
    rename_namesakes(&mut members, |at| format!("{} ({})", servers[at].name, shown(&servers[at])));
    rename_namesakes(&mut members, |at| {
        format!("{} ({}#{})", servers[at].name, shown(&servers[at]), servers[at].entry)
    });
    Roster { members, problems: problems.iter().map(ToString::to_string).collect() }
}

fn rename_namesakes(members: &mut [Member], longer_name: impl Fn(usize) -> String) {
    let mut uses: HashMap<String, usize> = HashMap::new();
    members.iter().for_each(|member| *uses.entry(member.name.clone()).or_default() += 1);
    for (index, member) in members.iter_mut().enumerate() {
        if uses[&member.name] > 1 {
            member.name = longer_name(index);
        }
    }
}

fn member(server: &Server, is_found: bool, places: &Places) -> Member {
    let recipe = match client_config::target(server, &TargetArguments::default(), places) {
        None => Err("it has no command, so it cannot be put in the sandbox".to_owned()),
        Some((TargetArguments { command, settings, .. }, folder)) => {
            Ok(Recipe { command, folder, decoyed_env: settings, ..Recipe::default() })
        }
    };
    // A project's own files are given relative to it, and may have come from anyone.
    let is_strangers = is_found && server.file.is_relative();
    let refusal = format!(
        "its config was only found, and names files outside this folder. If you trust it, pass --client-config {}",
        server.file.display()
    );
    Member {
        name: server.name.clone(),
        file: places.project.join(&server.file),
        line: server.line,
        launch: server.inventory().launch,
        is_disabled: server.is_disabled,
        origin: Origin::Config { entry: server.entry.clone(), is_found },
        recipe: recipe
            .and_then(|it| if is_strangers && leaves(&it, &places.project) { Err(refusal) } else { Ok(it) }),
    }
}

/// What a command or a variable names gets mounted.
fn leaves(recipe: &Recipe, project: &Path) -> bool {
    let mut words = recipe.command.iter().chain(recipe.decoyed_env.values());
    recipe.folder.exists() && !lies_in(&recipe.folder, project)
        || words.any(|word| names_foreign_file(word, &recipe.folder, project))
}
