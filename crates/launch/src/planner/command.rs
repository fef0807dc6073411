//! Walks through a command: decides which words name files, makes those absolute and mounts them.

use std::path::Path;

use super::builder::PlanBuilder;
use super::program::{add_default_programs, add_program, find_program, is_program};
use super::project::{add_code, package_root};
use super::runtime::{Passed, Runtime, Runtimes, Takes};
use crate::error::LaunchError;
use crate::paths::{Resolved, is_listed, name_of, word_for};
use crate::places::{is_kernel, is_system};
use crate::plan::Plan;
use crate::request::LaunchRequest;

/// Words that are taken for a subcommand, even where a folder has that name.
const VERBS: &str = "serve server run start stdio http sse mcp dev watch test build debug local proxy";
const PATH_OPTION_WORDS: &str =
    "dir path file root folder config repo workspace db database data project cwd";
const CONTAINER_ENGINES: &str = "docker podman nerdctl docker-compose";

pub(crate) fn plan(request: &LaunchRequest, runtimes: Runtimes) -> Result<Plan, LaunchError> {
    let mut plan = PlanBuilder::new(*request, runtimes);
    for path in request.mounts {
        plan.add_user_mount(path)?;
    }
    add_given_folders(&mut plan);
    let argv = add_command(&mut plan, request.command)?;
    add_default_programs(&mut plan);
    Ok(plan.finish(argv))
}

/// Plans for a whole command, and returns it as it is run inside.
pub(crate) fn add_command(plan: &mut PlanBuilder, command: &[String]) -> Result<Vec<String>, LaunchError> {
    let unwrapped = behind_runner(plan, command)?;
    let mut words = unwrapped.as_deref().unwrap_or(command);
    let first = words.split_off_first().filter(|word| !word.is_empty()).ok_or(LaunchError::EmptyCommand)?;
    let program = find_program(plan, first)?;
    add_program(plan, &program)?;
    let name = name_of(&program);
    let mut argv = vec![word_for(&program)];
    let (settings, inner) = words.split_at(words.iter().take_while(|word| word.contains('=')).count());
    if name == "env" && inner.first().is_some_and(|word| !word.starts_with('-')) {
        argv.extend_from_slice(settings);
        argv.extend(add_command(plan, inner)?);
        return Ok(argv);
    }
    if let Some(runtime) = plan.runtimes.iter().find(|runtime| runtime.takes_script(name)) {
        runtime.add_command_settings(plan, name);
        argv.extend(add_interpreter_words(plan, runtime, name, &mut words)?);
    }
    let mut option = None;
    for word in words {
        argv.push(match word.split_once('=') {
            _ if !word.starts_with('-') => add_path_word(plan, word, option),
            Some((name, value)) => format!("{name}={}", add_path_word(plan, value, Some(name))),
            None => word.clone(),
        });
        option = (word.starts_with('-') && !word.contains('=')).then_some(word.as_str());
    }
    Ok(argv)
}

/// Whether the command hands its work to a container engine.
pub fn starts_a_container(command: &[String]) -> bool {
    command.first().is_some_and(|program| is_listed(name_of(Path::new(program)), CONTAINER_ENGINES))
}

/// The command that a runner would start, or `None` if this is no runner.
pub(crate) fn behind_runner(
    plan: &mut PlanBuilder,
    command: &[String],
) -> Result<Option<Vec<String>>, LaunchError> {
    let Some((first, words)) = command.split_first() else { return Ok(None) };
    let program = name_of(Path::new(first));
    if starts_a_container(command) {
        return Err(LaunchError::Container(program.to_owned()));
    }
    for runtime in plan.runtimes.iter() {
        if let Some(unwrapped) = runtime.unwrap_runner(plan, program, words)? {
            return Ok(Some(unwrapped));
        }
    }
    Ok(None)
}

/// Takes an interpreter's options off `words`, up to and including the code to run.
fn add_interpreter_words(
    plan: &mut PlanBuilder,
    runtime: &dyn Runtime,
    program: &str,
    words: &mut &[String],
) -> Result<Vec<String>, LaunchError> {
    let mut argv = Vec::new();
    while let Some(word) = words.split_off_first() {
        let Some(option) = runtime.read_option(program, word) else {
            argv.push(add_script_word(plan, runtime, word)?);
            break;
        };
        let value = match option.attached {
            None if option.takes != Takes::Nothing => words.split_off_first().map(String::as_str),
            attached => attached,
        };
        let Some(value) = value else {
            argv.push(word.clone());
            continue;
        };
        let value = runtime.add_option_value(plan, &option, value)?;
        if option.attached.is_some() && option.name.starts_with("--") {
            argv.push(format!("{}={value}", option.name));
        } else {
            argv.extend([option.name.to_owned(), value]);
        }
        if option.takes == Takes::Code {
            break;
        }
    }
    Ok(argv)
}

/// Mounts the script that a word names, and returns its absolute path.
pub(crate) fn add_script_word(plan: &mut PlanBuilder, runtime: &dyn Runtime, word: &str) -> Passed {
    let typed = plan.absolute(word);
    let path = if typed.exists() { typed } else { runtime.complete_script(&typed).unwrap_or(typed) };
    let resolved = Resolved::of(&path).ok_or_else(|| LaunchError::MissingScript(path.clone()))?;
    let real = &resolved.real;
    let is_code = plan.runtimes.is_source(real) || is_program(real) || plan.runtimes.is_package(real);
    if plan.is_off_limits(real) || (is_diverted(plan, &resolved) && !is_code) {
        return Err(LaunchError::Refused { path, reason: "it leads to a private place, or to no code" });
    }
    plan.keep_links(&resolved);
    add_code(plan, real);
    runtime.add_script(plan, real);
    Ok(word_for(&path))
}

/// Whether a link that came with a project, which the user may not know of, leads out of that project.
fn is_diverted(plan: &PlanBuilder, resolved: &Resolved) -> bool {
    resolved.links.iter().any(|(link, _)| {
        let folder = link.parent().unwrap_or(link);
        let typed_in = folder.starts_with(&plan.folder).then_some(plan.folder.as_path());
        let project = package_root(plan, folder).or(typed_in);
        let project = project.filter(|project| !plan.is_broad(project)).unwrap_or(folder);
        !plan.is_broad(project) && !resolved.real.starts_with(project)
    })
}

/// Mounts what an argument names, if it is meant as a path. Returns the word as it is passed inside.
pub(crate) fn add_path_word(plan: &mut PlanBuilder, word: &str, option: Option<&str>) -> String {
    if let Some((file, rest)) = plan.runtimes.iter().find_map(|runtime| runtime.split_entry_point(word))
        && plan.absolute(file).is_file()
    {
        return add_path_word(plan, file, option) + rest;
    }
    let path = plan.absolute(word);
    let Some(resolved) = Resolved::of(&path).filter(|_| !word.is_empty()) else {
        // A file that the server is to create in the workspace.
        let is_new_file =
            word.contains('/') && path.parent().is_some_and(|p| p.is_dir() && plan.is_in_workspace(p));
        return if is_new_file { word_for(&path) } else { word.to_owned() };
    };
    let real = &resolved.real;
    let is_meant = word.contains(['/', '.'])
        || match option {
            Some(option) => PATH_OPTION_WORDS.split(' ').any(|part| option.to_lowercase().contains(part)),
            None => !is_listed(word, VERBS),
        }
        || (plan.request.workspace == Some(real) && !is_listed(word, VERBS));
    if !is_meant || is_kernel(&path) {
        return word.to_owned();
    }
    let has_secret_name = plan.request.has_secret_name;
    let hides_its_kind = has_secret_name(&path) && !has_secret_name(real);
    if real.is_dir() && plan.is_broad(real) && !plan.shows(real) {
        plan.warn(format!(
            "the command names {}, which holds too much to show to the server; use --workspace or --mount \
             for the part that it needs",
            real.display()
        ));
    } else if (is_diverted(plan, &resolved) || hides_its_kind) && !plan.shows(real) {
        plan.warn_not_followed(&path, real);
    } else {
        plan.keep_links(&resolved);
        if real.is_file() && plan.runtimes.is_source(real) && !plan.is_off_limits(real) {
            add_code(plan, real);
        } else if !is_system(real) {
            plan.mount(real, true);
        }
    }
    if word.starts_with('/') && !word.contains("..") { word.to_owned() } else { word_for(&path) }
}

/// Mounts the folders that the user listed in each runtime's import variable, and in `PATH`.
fn add_given_folders(plan: &mut PlanBuilder) {
    for runtime in plan.runtimes.iter() {
        if let Some(variable) = runtime.conventions().import_variable
            && let Some(value) =
                add_folders_in(plan, variable, |plan, it| runtime.add_import_folder(plan, it))
        {
            plan.set_variable(variable, value);
        }
    }
    add_folders_in(plan, "PATH", |plan, folder| plan.mount(folder, !is_system(folder)));
}

/// Calls `add` on each folder of a given variable that may be shown. Returns its value with absolute paths.
fn add_folders_in(
    plan: &mut PlanBuilder,
    variable: &str,
    add: impl Fn(&mut PlanBuilder, &Path),
) -> Option<String> {
    let mut words = Vec::new();
    for entry in plan.request.given_env.get(variable)?.split(':').filter(|entry| !entry.is_empty()) {
        let folder = plan.absolute(entry);
        let is_narrow = Resolved::of(&folder).is_some_and(|resolved| {
            !plan.is_broad(&resolved.real)
                && (!is_diverted(plan, &resolved) || plan.runtimes.is_package(&resolved.real))
        });
        if let Some(real) =
            plan.follow(Path::new(variable), &folder, |it| is_narrow && name_of(it) != "shims")
        {
            add(plan, &real);
        }
        words.push(word_for(&folder));
    }
    Some(words.join(":"))
}
