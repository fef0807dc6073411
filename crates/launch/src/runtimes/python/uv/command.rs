//! What `uvx` and `uv run` would start.

use std::path::{Path, PathBuf};

use super::environment::{distributions, python_environment};
use super::grammar::{GRAMMAR, refuse_options};
use super::needs::{Needs, only_groups};
use super::project::{Project, pinned_python, strings_in};
use super::requirement::{name_in, normal_name};
use crate::error::{Result, RunnerError};
use crate::packages::options::Options;
use crate::paths::{extension_of, is_executable, is_listed, read_regular, text_of, word_for};
use crate::planner::builder::PlanBuilder;
use crate::planner::runtime::Unwrapped;
use crate::runtimes::python::imports::{add_sites_of, add_venv};
use crate::runtimes::python::layout::{is_python, site_folders, venv_setting};

/// The command that `uv` or one of its like would start.
pub fn unwrap(plan: &mut PlanBuilder, program: &str, words: &[String]) -> Unwrapped {
    let verbs: &[&str] = match program {
        "uvx" => &[],
        "pipx" => &["run"],
        "uv" => match Options::after_verbs(&GRAMMAR, words, &["run"])? {
            Some((options, words)) => return behind_uv_run(plan, &options, words).map(Some),
            None => &["tool", "run uvx"],
        },
        _ => return Ok(None),
    };
    let Some((options, words)) = Options::after_verbs(&GRAMMAR, words, verbs)? else { return Ok(None) };
    behind_uvx(plan, &options, words).map(Some)
}

fn programs_of(venv: &Path, package: &str) -> Vec<String> {
    let records = distributions(venv).into_iter().filter(|(name, _)| name == package);
    let rows: String = records.map(|(_, folder)| text_of(&folder.join("RECORD"))).collect();
    let programs = rows.lines().filter_map(|row| row.strip_prefix("../../../bin/")?.split(',').next());
    programs.map(str::to_owned).collect()
}

fn command(start: impl IntoIterator<Item = PathBuf>, rest: &[String]) -> Vec<String> {
    start.into_iter().map(|path| word_for(&path)).chain(rest.iter().cloned()).collect()
}

fn behind_uvx(plan: &mut PlanBuilder, options: &Options, words: &[String]) -> Result<Vec<String>> {
    refuse_options(options)?;
    options.enter_folder(plan, "--directory")?;
    let (first, arguments) = words.split_first().ok_or(RunnerError::NothingToRun)?;
    let mut needs = Needs::new(options);
    let from = options.value("--from");
    let package = match from {
        None if is_python(first) => first.clone(),
        _ => needs.add_typed(plan, from.unwrap_or(first))?,
    };
    needs.add_options(plan, options)?;
    let venv = python_environment(plan, needs, options)?;
    let name = if from.is_some() { first } else { &package };
    let programs = programs_of(&venv, &package);
    let listed = programs.iter().find(|program| from.is_none() && normal_name(program) == package);
    let program = venv.join("bin").join(listed.unwrap_or(name));
    if !is_executable(&program) {
        return Err(RunnerError::no_program(from.unwrap_or(first), name, &programs, "--from"));
    }
    plan.prefer_programs_in(&venv.join("bin"));
    Ok(command([program], arguments))
}

fn behind_uv_run(plan: &mut PlanBuilder, options: &Options, words: &[String]) -> Result<Vec<String>> {
    refuse_options(options)?;
    options.enter_folder(plan, "--directory")?;
    let (first, arguments) = words.split_first().ok_or(RunnerError::NothingToRun)?;
    let path = plan.absolute(first);
    let is_module = options.has("--module");
    let is_script = !is_module
        && (options.has("--script")
            || is_listed(extension_of(&path), "py pyw pyz")
            || (first.contains('/') && path.join("__main__.py").is_file()));
    if is_script && !path.exists() {
        return Err(RunnerError::bad_file(&path, "there is no such script"));
    }
    let inline = if is_script { Project::in_script(&path)? } else { None };
    let program = if is_module || is_script { None } else { Some(first.as_str()) };
    let (venv, added) = environments(plan, options, inline, program)?;
    let python = venv.join("bin/python");
    plan.prefer_programs_in(&venv.join("bin"));
    add_venv(plan, &venv);
    if let Some(added) = &added {
        lay_over(plan, added);
    }
    let added =
        added.map(|added| added.join("bin").join(first)).filter(|it| !first.contains('/') && it.is_file());
    Ok(match added {
        _ if is_module => command([python, "-m".into()], words),
        _ if is_script => command([python, path], arguments),
        _ if is_python(first) => command([python], arguments),
        Some(script) if read_regular(&script, 2).is_ok_and(|start| start == b"#!") => {
            command([python, script], arguments)
        }
        Some(binary) => command([binary], arguments),
        None => words.to_vec(),
    })
}

/// The environment to run in, and the one that `--with` lays over it if that is the project's own.
fn environments(
    plan: &mut PlanBuilder,
    options: &Options,
    inline: Option<Project>,
    program: Option<&str>,
) -> Result<(PathBuf, Option<PathBuf>)> {
    let start = plan.absolute(options.value("--project").unwrap_or("."));
    let start = start.canonicalize().map_err(|error| RunnerError::bad_file(&start, error))?;
    let may_reuse = inline.is_none() && !options.has("--isolated");
    let project = match inline {
        None if !options.has("--no-project") => Project::around(&start, options.value("--package"))?,
        inline => inline,
    };
    let active = plan.request.host_env.get("VIRTUAL_ENV").map(PathBuf::from);
    let active = active.filter(|_| project.is_none() || options.has("--active"));
    let own = match &project {
        Some(project) => Some(project.workspace().folder.join(".venv")),
        None => start.ancestors().map(|above| above.join(".venv")).find(|venv| venv.is_dir()),
    };
    let is_ready = |venv: &PathBuf| {
        let is_synced = |project: &Project| is_installed_in(project, venv, options, program);
        is_executable(&venv.join("bin/python"))
            && (options.has("--no-sync") || project.as_ref().is_none_or(is_synced))
            && options.value("--python").is_none_or(|wanted| is_of_version(venv, wanted))
    };
    let venv =
        active.or(own).and_then(|venv| venv.canonicalize().ok()).filter(|it| may_reuse && is_ready(it));
    let mut needs = Needs::new(options);
    if let Some(venv) = venv {
        needs.add_options(plan, options)?;
        needs.python = python_of(&venv);
        let added = if needs.is_empty() { None } else { Some(python_environment(plan, needs, options)?) };
        return Ok((venv, added));
    }
    needs.preferred_python = pinned_python(&start);
    if let Some(project) = &project {
        needs.add_run_project(plan, project, options)?;
    }
    needs.add_options(plan, options)?;
    Ok((python_environment(plan, needs, options)?, None))
}

fn lay_over(plan: &mut PlanBuilder, venv: &Path) {
    add_venv(plan, venv);
    add_sites_of(plan, &venv.join("bin/python"));
    let sites = site_folders(venv).into_iter().map(|site| word_for(&site));
    let path: Vec<_> = plan.env.get("PYTHONPATH").cloned().into_iter().chain(sites).collect();
    plan.set_variable("PYTHONPATH", path.join(":"));
}

/// The major and minor version of an environment's Python.
fn python_of(venv: &Path) -> Option<String> {
    let version = venv_setting(venv, "version_info").or_else(|| venv_setting(venv, "version"))?;
    Some(version.split('.').take(2).collect::<Vec<_>>().join("."))
}

fn is_of_version(venv: &Path, wanted: &str) -> bool {
    let wanted = format!("{}.", wanted.trim_start_matches("python"));
    let own = python_of(venv).map(|own| own + ".");
    own.is_some_and(|own| own.starts_with(&wanted) || wanted.starts_with(&own))
}

/// Whether an environment has the project's dependencies, by name, and the program if it is its own.
fn is_installed_in(project: &Project, venv: &Path, options: &Options, program: Option<&str>) -> bool {
    let installed = distributions(venv);
    let has = |name: &str| installed.iter().any(|(installed, _)| installed == name);
    let has_all =
        |lines: &[String]| lines.iter().filter(|line| !line.contains(';')).all(|line| has(&name_in(line)));
    let only = only_groups(options);
    let groups = options.values("--group").chain(only.iter().map(String::as_str));
    let mut wanted: Vec<_> =
        groups.flat_map(|group| strings_in(project.named("dependency-groups", group))).collect();
    if !only.is_empty() {
        return has_all(&wanted);
    }
    wanted.extend(project.strings("project.dependencies"));
    wanted.extend(options.values("--extra").flat_map(|extra| project.extra(extra)));
    let is_own = |program: &&str| project.scripts().iter().any(|(name, _)| name == program);
    has_all(&wanted)
        && (project.get("build-system").is_none()
            || project.get("tool.uv.package").is_some()
            || has(&project.name()))
        && program.filter(is_own).is_none_or(|program| venv.join("bin").join(program).is_file())
}
