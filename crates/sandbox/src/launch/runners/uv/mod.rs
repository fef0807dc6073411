//! What `uvx` and `uv run` would start.

mod environment;
mod needs;
mod project;
pub(crate) mod requirement;
mod unbuilt;

use std::path::{Path, PathBuf};

use super::RunnerError;
use super::options::{Grammar, Options};
use crate::launch::places::{
    children, extension_of, is_executable, is_listed, name_of, read_regular, text_of, word_for,
};
use crate::launch::plan::Plan;
use crate::launch::python::{is_python, site_folders, venv_setting};
use needs::Needs;
use project::Project;
use requirement::{name_in, normal_name};

pub(super) const GRAMMAR: Grammar = Grammar {
    runner: "uv",
    switches: "--module --script --no-project --isolated --active --no-sync --locked --frozen --exact --offline \
        --all-extras --no-dev --dev --all-groups --no-default-groups --all-packages --no-editable --no-sources \
        --no-env-file --no-index --upgrade --refresh --reinstall --no-cache --no-build --compile-bytecode --quiet \
        --verbose --no-progress --no-config --native-tls --system-certs --managed-python --no-managed-python \
        --no-python-downloads --preview --pre",
    with_value: "--from --with --with-editable --with-requirements --constraints --overrides --python --directory \
        --project --package --extra --no-extra --group --no-group --env-file --index --default-index --index-url \
        --extra-index-url --find-links --index-strategy --allow-insecure-host --prerelease --resolution \
        --exclude-newer --upgrade-package --refresh-package --reinstall-package --link-mode --cache-dir --color \
        --python-preference",
    aliases: "-m=--module -s=--script -w=--with -p=--python -c=--constraints --constraint=--constraints \
        --override=--overrides -i=--index-url -f=--find-links -U=--upgrade -P=--upgrade-package -n=--no-cache \
        -q=--quiet -v=--verbose --spec=--from --no-workspace=--no-project",
};

/// The `.dist-info` folder of each distribution in an environment, with its name.
fn distributions(venv: &Path) -> Vec<(String, PathBuf)> {
    let entries = site_folders(venv).into_iter().flat_map(|site| children(&site));
    let records = entries.filter(|entry| is_listed(extension_of(entry), "dist-info egg-info"));
    records.map(|it| (normal_name(name_of(&it).split('-').next().unwrap_or_default()), it)).collect()
}

fn programs_of(venv: &Path, package: &str) -> Vec<String> {
    let records = distributions(venv).into_iter().filter(|(name, _)| name == package);
    let rows: String = records.map(|(_, folder)| text_of(&folder.join("RECORD"))).collect();
    rows.lines()
        .filter_map(|row| Some(row.strip_prefix("../../../bin/")?.split(',').next()?.to_owned()))
        .collect()
}

fn command(start: impl IntoIterator<Item = PathBuf>, rest: &[String]) -> Vec<String> {
    start.into_iter().map(|path| word_for(&path)).chain(rest.iter().cloned()).collect()
}

impl Plan<'_> {
    fn enter_directory(&mut self, options: &Options) -> Result<(), RunnerError> {
        if let Some(folder) = options.value("--directory").map(|word| self.absolute(word)) {
            self.folder =
                folder.join(".").canonicalize().map_err(|error| RunnerError::bad_file(&folder, error))?;
        }
        if let Some(file) = options.value("--env-file") {
            self.warn(format!(
                "--env-file {file} was not read, to keep its secrets out; give values with --env"
            ));
        }
        Ok(())
    }

    pub(super) fn behind_uvx(
        &mut self,
        options: &Options,
        words: &[String],
    ) -> Result<Vec<String>, RunnerError> {
        self.enter_directory(options)?;
        let (first, arguments) = words.split_first().ok_or(RunnerError::NothingToRun)?;
        let mut needs = Needs::default();
        let from = options.value("--from");
        let package = match from {
            None if is_python(first) => first.clone(),
            _ => self.need_typed(&mut needs, from.unwrap_or(first))?,
        };
        self.need_options(&mut needs, options)?;
        let venv = self.python_environment(needs, options)?;
        let name = if from.is_some() { first } else { &package };
        let programs = programs_of(&venv, &package);
        let listed = programs.iter().find(|program| from.is_none() && normal_name(program) == package);
        let program = venv.join("bin").join(listed.unwrap_or(name));
        if !is_executable(&program) {
            return Err(RunnerError::no_program(from.unwrap_or(first), name, &programs, "--from"));
        }
        self.prefer_programs_in(&venv.join("bin"));
        Ok(command([program], arguments))
    }

    pub(super) fn behind_uv_run(
        &mut self,
        options: &Options,
        words: &[String],
    ) -> Result<Vec<String>, RunnerError> {
        self.enter_directory(options)?;
        let (first, arguments) = words.split_first().ok_or(RunnerError::NothingToRun)?;
        let path = self.absolute(first);
        let is_module = options.has("--module");
        let is_script = !is_module
            && (options.has("--script")
                || is_listed(extension_of(&path), "py pyw pyz")
                || (first.contains('/') && path.join("__main__.py").is_file()));
        if is_script && !path.exists() {
            return Err(RunnerError::bad_file(&path, "there is no such script"));
        }
        let inline = if is_script { Project::in_script(&path)? } else { None };
        let program = Some(first.as_str()).filter(|_| !is_module && !is_script);
        let (venv, added) = self.environments(options, inline, program)?;
        let python = venv.join("bin/python");
        self.prefer_programs_in(&venv.join("bin"));
        self.add_venv(&venv);
        if let Some(added) = &added {
            self.lay_over(added);
        }
        let added = added
            .map(|added| added.join("bin").join(first))
            .filter(|it| !first.contains('/') && it.is_file());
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
        &mut self,
        options: &Options,
        inline: Option<Project>,
        program: Option<&str>,
    ) -> Result<(PathBuf, Option<PathBuf>), RunnerError> {
        let start = self.absolute(options.value("--project").unwrap_or("."));
        let start = start.canonicalize().map_err(|error| RunnerError::bad_file(&start, error))?;
        let may_reuse = inline.is_none() && !options.has("--isolated");
        let project = match inline {
            None if !options.has("--no-project") => Project::around(&start, options.value("--package"))?,
            inline => inline,
        };
        let active = self.request.host_env.get("VIRTUAL_ENV").map(PathBuf::from);
        let active = active.filter(|_| project.is_none() || options.has("--active"));
        let own = match &project {
            Some(project) => Some(project.workspace_root().join(".venv")),
            None => start.ancestors().map(|above| above.join(".venv")).find(|venv| venv.is_dir()),
        };
        let is_ready = |venv: &PathBuf| {
            let is_synced = |project: &Project| project.is_installed_in(venv, options, program);
            is_executable(&venv.join("bin/python"))
                && (options.has("--no-sync") || project.as_ref().is_none_or(is_synced))
                && options.value("--python").is_none_or(|wanted| is_of_version(venv, wanted))
        };
        let venv =
            active.or(own).and_then(|venv| venv.canonicalize().ok()).filter(|it| may_reuse && is_ready(it));
        let mut needs = Needs::default();
        if let Some(venv) = venv {
            self.need_options(&mut needs, options)?;
            needs.python = python_of(&venv);
            let added = (!needs.is_empty()).then(|| self.python_environment(needs, options)).transpose()?;
            return Ok((venv, added));
        }
        needs.preferred_python = project::pinned_python(&start);
        if let Some(project) = &project {
            self.need_project(&mut needs, project, options)?;
        }
        self.need_options(&mut needs, options)?;
        Ok((self.python_environment(needs, options)?, None))
    }

    fn lay_over(&mut self, venv: &Path) {
        self.add_venv(venv);
        self.add_python(&venv.join("bin/python"));
        let sites = site_folders(venv).into_iter().map(|site| word_for(&site));
        let path: Vec<_> = self.env.remove("PYTHONPATH").into_iter().chain(sites).collect();
        self.env.insert("PYTHONPATH".to_owned(), path.join(":"));
    }
}

/// The major and minor version of an environment's Python.
fn python_of(venv: &Path) -> Option<String> {
    let version = venv_setting(venv, "version_info").or_else(|| venv_setting(venv, "version"))?;
    Some(version.split('.').take(2).collect::<Vec<_>>().join("."))
}

fn is_of_version(venv: &Path, wanted: &str) -> bool {
    let wanted = format!("{}.", wanted.trim_start_matches("python"));
    python_of(venv)
        .map(|own| own + ".")
        .is_some_and(|own| own.starts_with(&wanted) || wanted.starts_with(&own))
}

impl Project {
    /// Whether an environment has the project's dependencies, by name, and the program if that is the project's.
    fn is_installed_in(&self, venv: &Path, options: &Options, program: Option<&str>) -> bool {
        let installed = distributions(venv);
        let has = |name: &str| installed.iter().any(|(installed, _)| installed == name);
        let mut wanted = self.strings("project.dependencies");
        wanted.extend(options.values("--extra").flat_map(|extra| self.extra(extra)));
        let is_own = |program: &&str| self.scripts().iter().any(|(name, _)| name == program);
        wanted.iter().filter(|line| !line.contains(';')).all(|line| has(&name_in(line)))
            && (self.get("build-system").is_none()
                || self.get("tool.uv.package").is_some()
                || has(&self.name()))
            && program.filter(is_own).is_none_or(|program| venv.join("bin").join(program).is_file())
    }
}
