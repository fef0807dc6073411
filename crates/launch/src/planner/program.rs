//! Finds a program, and mounts it with the interpreter behind it.

use std::path::{Path, PathBuf};

use super::builder::PlanBuilder;
use super::project::{add_code, add_dependency, package_root};
use super::shims::{behind_shim, is_shim};
use crate::error::LaunchError;
use crate::paths::{Resolved, has_file, is_executable, name_of, read_regular, word_for};
use crate::places::is_system;

fn first_lines(path: &Path) -> String {
    String::from_utf8_lossy(&read_regular(path, 2048).unwrap_or_default()).into_owned()
}

/// Whether a file holds a program. The mode alone says little: some file systems set it on everything.
pub(crate) fn is_program(path: &Path) -> bool {
    let start = first_lines(path);
    is_executable(path) && (start.starts_with("#!") || start.starts_with("\x7fELF"))
}

/// The interpreter that a script asks for: a path, or a name to look up.
fn interpreter_of(script: &Path) -> Option<String> {
    let text = first_lines(script);
    let mut lines = text.strip_prefix("#!")?.lines();
    let mut words = lines.next()?.split_whitespace();
    let first = words.next()?;
    // pip and uv write this second line when the path is too long for the first, or has a space.
    if let Some(rest) = lines.next().and_then(|line| line.strip_prefix("'''exec' ")) {
        let python = rest.rsplit_once(" \"$0\"")?.0.replace(['"', '\''], "");
        return Some(match python.rsplit_once(")/") {
            Some((_, beside)) if python.starts_with("$(") => word_for(&script.with_file_name(beside)),
            _ => python,
        });
    }
    if name_of(Path::new(first)) != "env" {
        return Some(first.to_owned());
    }
    let mut words = words.map(|word| word.strip_prefix("-S").unwrap_or(word));
    words.find(|word| !word.is_empty() && !word.starts_with('-') && !word.contains('=')).map(str::to_owned)
}

/// Finds a name as the user's shell would, and keeps its folder on the `PATH` inside.
pub(crate) fn look_up(plan: &mut PlanBuilder, name: &str) -> Option<PathBuf> {
    let (entry, program) = plan.host_path.iter().find_map(|entry| {
        let program = entry.join(name);
        if !is_executable(&program) {
            return None;
        }
        Some((entry.clone(), if is_shim(&program) { behind_shim(plan, &program)? } else { program }))
    })?;
    plan.keep_on_path(entry, &program);
    Some(program)
}

/// The program that a command's first word means.
pub(crate) fn find_program(plan: &mut PlanBuilder, word: &str) -> Result<PathBuf, LaunchError> {
    let local = plan.absolute(word);
    let not_found = |searched: String| {
        let hint = if word.contains(' ') {
            "; give the program and each argument as separate words".to_owned()
        } else if local.is_file() {
            format!("; for the file in this folder, write ./{word}")
        } else {
            String::new()
        };
        LaunchError::NotFound { program: word.to_owned(), searched, hint }
    };
    if !word.contains('/') {
        let searched = plan.host_path.iter().map(|entry| word_for(entry)).collect::<Vec<_>>().join(", ");
        look_up(plan, word).ok_or_else(|| not_found(searched))
    } else if !local.exists() {
        Err(not_found(word_for(local.parent().unwrap_or(&local))))
    } else if !is_executable(&local) {
        Err(LaunchError::NotExecutable(local))
    } else if is_shim(&local) {
        behind_shim(plan, &local)
            .or_else(|| look_up(plan, name_of(&local)))
            .ok_or_else(|| not_found(word.into()))
    } else {
        Ok(local)
    }
}

/// Mounts the interpreters that servers and their tools call by name.
pub(crate) fn add_default_programs(plan: &mut PlanBuilder) {
    for name in plan.runtimes.all(|it| it.default_programs) {
        if let Some(program) = look_up(plan, name)
            && let Some(real) = plan.follow(&program, &program, is_program)
        {
            add_interpreter_files(plan, &real);
            for runtime in plan.runtimes.iter() {
                runtime.add_environment_of(plan, &program);
            }
        }
    }
}

/// Mounts a canonical interpreter with its prefix, if it has one to itself.
pub(crate) fn add_interpreter_files(plan: &mut PlanBuilder, real: &Path) {
    plan.mount(real, false);
    if let Some(homebrew) = real.ancestors().find(|above| name_of(above) == ".linuxbrew") {
        return plan.mount(homebrew, false);
    }
    let Some(prefix) = real.parent().filter(|folder| name_of(folder) == "bin").and_then(Path::parent) else {
        return;
    };
    let runtimes = plan.runtimes;
    if plan.is_broad(prefix) {
        for library in runtimes.of_interpreter(real).iter().flat_map(|it| it.standard_libraries(prefix)) {
            plan.mount_if_plain(&library, false);
        }
    } else if runtimes.iter().any(|runtime| !runtime.standard_libraries(prefix).is_empty())
        || runtimes.all(|it| it.installation_signs).any(|sign| prefix.join(sign).exists())
    {
        let is_project = runtimes.all(|it| it.manifest).any(|name| has_file(prefix, name));
        plan.mount(prefix, is_project || has_file(prefix, ".env"));
    }
}

/// Mounts a program that the server is, or is started by.
pub(crate) fn add_program(plan: &mut PlanBuilder, program: &Path) -> Result<(), LaunchError> {
    let Some(resolved) = Resolved::of(program) else { return Ok(()) };
    if !plan.first_visit("program", program) {
        return Ok(());
    }
    let real = resolved.real.clone();
    if plan.is_off_limits(&real) {
        return Err(LaunchError::Refused { path: real, reason: "it lies in a private or special folder" });
    }
    if !resolved.links.is_empty() && !is_program(&real) {
        return Err(LaunchError::NotExecutable(real));
    }
    plan.keep_links(&resolved);
    let runtimes = plan.runtimes;
    for runtime in runtimes.iter() {
        runtime.add_environment_of(plan, program);
    }
    let interpreted: Vec<_> = [program, &real].iter().filter_map(|it| runtimes.of_interpreter(it)).collect();
    if !interpreted.is_empty() {
        add_interpreter_files(plan, &real);
        for runtime in interpreted {
            runtime.add_interpreter_imports(plan, program);
        }
    } else if let Some(interpreter) = interpreter_of(&real) {
        add_script_program(plan, &real, &interpreter)?;
    } else {
        add_binary(plan, &real);
    }
    Ok(())
}

fn add_binary(plan: &mut PlanBuilder, binary: &Path) {
    if is_system(binary) {
        return;
    }
    add_interpreter_files(plan, binary);
    let Some(folder) = binary.parent().filter(|folder| !plan.is_broad(folder)) else { return };
    match package_root(plan, binary) {
        _ if plan.shows(folder) => {}
        Some(root) => add_dependency(plan, root),
        None if name_of(folder) != "bin" => plan.mount(folder, true),
        None if folder.parent().is_some_and(|prefix| !plan.is_broad(prefix)) => {
            plan.mount_if_plain(&folder.with_file_name("lib"), true);
        }
        None => {}
    }
}

fn add_script_program(plan: &mut PlanBuilder, script: &Path, interpreter: &str) -> Result<(), LaunchError> {
    let found =
        if interpreter.contains('/') { Some(plan.absolute(interpreter)) } else { look_up(plan, interpreter) };
    let found = found.filter(|found| is_program(found)).ok_or_else(|| LaunchError::MissingInterpreter {
        script: script.to_owned(),
        interpreter: interpreter.to_owned(),
    })?;
    let runtime = plan.runtimes.of_interpreter(&found);
    if runtime.is_some() || !interpreter.contains('/') {
        add_program(plan, &found)?;
    } else if let Some(real) = plan.follow(script, &found, is_program) {
        add_interpreter_files(plan, &real);
    }
    let folder = script.parent().unwrap_or(script);
    let has_libraries = |prefix| plan.runtimes.iter().any(|it| !it.library_folders(prefix).is_empty());
    let is_of_prefix = folder.parent().is_some_and(has_libraries);
    if name_of(folder) == "bin"
        && !plan.runtimes.is_installed(script)
        && (is_of_prefix || package_root(plan, script).is_none())
    {
        plan.mount(script, !is_of_prefix && !is_system(script));
    } else {
        add_code(plan, script);
    }
    if let Some(runtime) = runtime {
        runtime.add_hashbang_script(plan, name_of(&found), script);
    }
    Ok(())
}
