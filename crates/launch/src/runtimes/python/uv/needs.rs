//! Gathers what a Python environment must hold, from the command and from projects.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_encode};
use toml::Value;

use super::project::{Project, read_text, strings_in};
use super::requirement::{Requirement, is_archive, name_in, normal_name};
use crate::error::{Result, RunnerError};
use crate::packages::cache::digest_of_file;
use crate::packages::installer::warn_of_settings;
use crate::packages::options::Options;
use crate::paths::{extension_of, name_of};
use crate::planner::builder::PlanBuilder;

/// What an environment must hold, gathered from the command, requirements files and projects.
#[derive(Default)]
pub(super) struct Needs {
    /// Lines for uv, each a package from a registry or a wheel.
    pub requirements: Vec<String>,
    pub constraints: Vec<String>,
    pub overrides: Vec<String>,
    pub locked: Vec<String>,
    pub wheel_digests: Vec<String>,
    /// Used where they lie, and never built.
    pub projects: Vec<Project>,
    /// The packages that the command itself names.
    pub typed: Vec<String>,
    pub python: Option<String>,
    /// Used if it is installed.
    pub preferred_python: Option<String>,
    /// Whether `tool.uv.sources` is passed over for all packages, and else for which.
    ignores_sources: bool,
    without_source: Vec<String>,
    seen: BTreeSet<(PathBuf, String)>,
}

/// The groups that are to be installed without the project.
pub(super) fn only_groups(options: &Options) -> Vec<String> {
    options
        .values("--only-group")
        .chain(options.has("--only-dev").then_some("dev"))
        .map(str::to_owned)
        .collect()
}

/// The lines of a requirements file, without comments and hashes.
fn lines_in(file: &Path) -> Result<Vec<String>> {
    let text = read_text(file)?.replace("\\\r\n", " ").replace("\\\n", " ");
    let lines = text.lines().filter_map(|line| line.split('#').next()?.split("--hash").next()).map(str::trim);
    Ok(lines.filter(|line| !line.is_empty()).map(str::to_owned).collect())
}

/// Lines that only narrow versions.
fn version_lines(lines: &[String]) -> impl Iterator<Item = String> {
    let requirements = lines.iter().filter_map(|line| Requirement::parse(line));
    requirements.filter(|it| it.place.is_none()).map(|it| it.line(it.versions))
}

/// Who asks for a package.
#[derive(Clone, Copy)]
enum Asker<'a> {
    Command,
    File(&'a Path),
}

impl Needs {
    pub fn new(options: &Options) -> Self {
        let names = options.values("--no-sources-package").flat_map(str::split_whitespace);
        let without_source = names.map(normal_name).collect();
        Self { ignores_sources: options.has("--no-sources"), without_source, ..Self::default() }
    }

    pub fn is_empty(&self) -> bool {
        self.requirements.is_empty() && self.projects.is_empty()
    }

    /// Adds a package that the command names, and returns its name.
    pub fn add_typed(&mut self, plan: &mut PlanBuilder, word: &str) -> Result<String> {
        let name = self.add_line(plan, word, Asker::Command)?;
        self.typed.push(name.clone());
        Ok(name)
    }

    pub fn add_options(&mut self, plan: &mut PlanBuilder, options: &Options) -> Result<()> {
        for value in options.values("--with --with-editable") {
            // A comma parts packages, unless it is among extras or versions.
            let mut words: Vec<String> = Vec::new();
            for part in value.split(',').map(str::trim) {
                let is_open = |last: &str| last.matches('[').count() > last.matches(']').count();
                let is_version = part.starts_with(['<', '>', '=', '!', '~']);
                match words.last_mut().filter(|last| is_open(last) || is_version) {
                    Some(last) => *last += &format!(",{part}"),
                    None => words.push(part.to_owned()),
                }
            }
            for word in &words {
                self.add_typed(plan, word)?;
            }
        }
        for word in options.values("--with-requirements") {
            self.add_listed(plan, &plan.absolute(word))?;
        }
        for (option, lines) in
            [("--constraints", &mut self.constraints), ("--overrides", &mut self.overrides)]
        {
            for word in options.values(option) {
                lines.extend(version_lines(&lines_in(&plan.absolute(word))?));
            }
        }
        Ok(())
    }

    fn add_listed(&mut self, plan: &mut PlanBuilder, file: &Path) -> Result<()> {
        let file = &file.canonicalize().map_err(|error| RunnerError::bad_file(file, error))?;
        if !self.seen.insert((file.clone(), String::new())) {
            return Ok(());
        }
        for line in lines_in(file)? {
            match line.split_once([' ', '=']).map(|(option, value)| (option, value.trim())) {
                Some(("-r" | "--requirement", other)) => {
                    self.add_listed(plan, &file.with_file_name(other))?
                }
                Some(("-e" | "--editable", place)) => _ = self.add_line(plan, place, Asker::File(file))?,
                _ if line.starts_with('-') => {
                    plan.warn(format!("the options in {} were ignored", file.display()))
                }
                _ => _ = self.add_line(plan, &line, Asker::File(file))?,
            }
        }
        Ok(())
    }

    fn add_line(&mut self, plan: &mut PlanBuilder, line: &str, asker: Asker) -> Result<String> {
        let Some(wanted) = Requirement::parse(line) else {
            let (place, extras) =
                line.strip_suffix(']').and_then(|it| it.rsplit_once('[')).unwrap_or((line, ""));
            let named = format!("unnamed[{extras}]");
            let mut wanted =
                Requirement::parse(&named).ok_or_else(|| RunnerError::NotAPackage(line.to_owned()))?;
            wanted.name.clear();
            return self.add_place(plan, wanted, place, asker);
        };
        let is_version =
            |place: &str| Requirement::parse(&format!("a=={place}")).is_some() && !is_archive(place);
        let choice = match wanted.place {
            None => wanted.versions.to_owned(),
            Some("latest") => String::new(),
            Some(place) if place.starts_with(|c: char| c.is_ascii_digit()) && is_version(place) => {
                format!("=={place}")
            }
            Some(place) => return self.add_place(plan, wanted, place, asker),
        };
        self.requirements.push(wanted.line(&choice));
        Ok(wanted.name)
    }

    /// A package at a URL or path.
    fn add_place(
        &mut self,
        plan: &mut PlanBuilder,
        mut wanted: Requirement,
        place: &str,
        asker: Asker,
    ) -> Result<String> {
        let is_git_url = place.starts_with("git+") || place.contains("@ git+");
        if is_git_url || place.starts_with("git@") || place.ends_with(".git") {
            return Err(RunnerError::Git(place.to_owned()));
        }
        let needs_build = || RunnerError::NeedsBuild { wanted: place.to_owned(), said: String::new() };
        let local = place.strip_prefix("file://").unwrap_or(place);
        let path = match asker {
            Asker::Command => plan.absolute(local),
            Asker::File(file) => file.parent().unwrap_or(file).join(local),
        };
        let location = if local.contains("://") {
            match asker {
                Asker::Command => plan.request.downloads.allow_host(place)?,
                Asker::File(_) => return Err(RunnerError::Host(place.to_owned())),
            }
            if !place.ends_with(".whl") || place.contains(char::is_whitespace) {
                return Err(needs_build());
            }
            place.to_owned()
        } else {
            let real = path.canonicalize().map_err(|_| RunnerError::NotAPackage(place.to_owned()))?;
            if real.join("pyproject.toml").is_file() {
                let project = Project::at(&real)?;
                project.get("project").ok_or_else(needs_build)?;
                self.add_local(plan, &project, wanted.extras)?;
                return Ok(project.name());
            }
            if !real.is_file() || extension_of(&real) != "whl" {
                return Err(needs_build());
            }
            self.wheel_digests.push(digest_of_file(&real)?);
            file_url(&real)
        };
        if wanted.name.is_empty() {
            wanted.name = name_in(name_of(&path).split('-').next().unwrap_or_default());
        }
        self.requirements.push(wanted.line(&format!(" @ {location}")));
        Ok(wanted.name)
    }

    /// The project that `uv run` runs in, with its extras and groups.
    pub fn add_run_project(
        &mut self,
        plan: &mut PlanBuilder,
        project: &Project,
        options: &Options,
    ) -> Result<()> {
        let chosen = |option: &str, all: &str, table: &str, left_out: &str| {
            let mut names: Vec<_> = options.values(option).map(str::to_owned).collect();
            names.extend(project.keys(table).into_iter().filter(|_| options.has(all)));
            names.retain(|name| options.values(left_out).all(|other| other != name));
            names
        };
        let extras = chosen("--extra", "--all-extras", "project.optional-dependencies", "--no-extra");
        let only = only_groups(options);
        if only.is_empty() {
            self.add_local(plan, project, &extras.join(","))?;
        } else {
            self.python = project.text("project.requires-python").map(str::to_owned);
        }
        if only.is_empty() && (options.has("--all-packages") || project.get("project").is_none()) {
            for member in project.members() {
                self.add_local(plan, &member, "")?;
            }
        }
        let mut groups = chosen("--group", "--all-groups", "dependency-groups", "--no-group");
        let defaults =
            project.get("tool.uv.default-groups").map_or(vec!["dev".to_owned()], |it| strings_in(Some(it)));
        groups.extend(defaults.into_iter().filter(|group| {
            !(options.has("--no-default-groups")
                || (group == "dev" && options.has("--no-dev"))
                || options.values("--no-group").any(|other| other == group))
        }));
        if !only.is_empty() {
            groups = only;
        }
        while let Some(group) = groups.pop() {
            let entries = project.named("dependency-groups", &group);
            if self.seen.insert((project.file.clone(), format!("group {group}"))) {
                let included = entries.and_then(Value::as_array).into_iter().flatten();
                groups.extend(included.flat_map(|entry| strings_in(entry.get("include-group"))));
                let older =
                    project.strings("tool.uv.dev-dependencies").into_iter().filter(|_| group == "dev");
                for line in strings_in(entries).into_iter().chain(older) {
                    self.add_dependency(plan, project, &line)?;
                }
            }
        }
        let root = project.workspace();
        self.constraints.extend(version_lines(&root.strings("tool.uv.constraint-dependencies")));
        self.overrides.extend(version_lines(&root.strings("tool.uv.override-dependencies")));
        self.locked = project.locked_versions()?;
        Ok(())
    }

    fn add_local(&mut self, plan: &mut PlanBuilder, project: &Project, extras: &str) -> Result<()> {
        let mut lines = Vec::new();
        if self.seen.insert((project.file.clone(), String::new())) {
            self.python = self.python.take().or(project.text("project.requires-python").map(str::to_owned));
            if !project.is_script() {
                self.projects.push(project.clone());
            }
            lines = project.strings("project.dependencies");
            if project.strings("project.dynamic").iter().any(|key| key == "dependencies") {
                let files = project.strings("tool.setuptools.dynamic.dependencies.file");
                if files.is_empty() {
                    let wanted = project.folder.display().to_string();
                    let said = " (its dependencies are dynamic)".to_owned();
                    return Err(RunnerError::NeedsBuild { wanted, said });
                }
                for file in files {
                    self.add_listed(plan, &project.folder.join(file))?;
                }
            }
            let index_keys = ["tool.uv.index", "tool.uv.index-url", "tool.uv.extra-index-url"];
            if index_keys.iter().any(|key| project.get(key).is_some()) {
                warn_of_settings(plan, &project.file, "index", "--index");
            }
        }
        for extra in extras.split(',').map(str::trim).filter(|extra| !extra.is_empty()) {
            if self.seen.insert((project.file.clone(), format!("extra {}", normal_name(extra)))) {
                lines.extend(project.extra(extra));
            }
        }
        lines.iter().try_for_each(|line| self.add_dependency(plan, project, line))
    }

    /// A project's dependency, which its `tool.uv.sources` may place elsewhere.
    fn add_dependency(&mut self, plan: &mut PlanBuilder, project: &Project, line: &str) -> Result<()> {
        let unreadable = || RunnerError::bad_file(&project.file, format!("`{line}` is not a requirement"));
        let wanted = Requirement::parse(line).ok_or_else(unreadable)?;
        if wanted.name == project.name() {
            return self.add_local(plan, project, wanted.extras);
        }
        let root = project.workspace();
        let mut owners = [project, &root].into_iter();
        let source = owners.find_map(|it| Some((it, it.named("tool.uv.sources", &wanted.name)?)));
        let has_source = !self.ignores_sources && !self.without_source.contains(&wanted.name);
        if let Some((owner, source)) = source.filter(|_| has_source) {
            let source = source.get(0).unwrap_or(source);
            if source.get("git").is_some() {
                return Err(RunnerError::Git(wanted.name));
            }
            if source.get("workspace").is_some() {
                return self.add_local(plan, &project.member(&wanted.name)?, wanted.extras);
            }
            if let Some(place) = source.get("path").or(source.get("url")).and_then(Value::as_str) {
                return self.add_place(plan, wanted, place, Asker::File(&owner.file)).map(drop);
            }
        }
        self.add_line(plan, line, Asker::File(&project.file)).map(drop)
    }
}

/// Escapes all that a requirements file could take for syntax.
fn file_url(path: &Path) -> String {
    const ESCAPED: &AsciiSet =
        &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'_').remove(b'-').remove(b'+');
    format!("file://{}", percent_encode(path.as_os_str().as_encoded_bytes(), ESCAPED))
}
