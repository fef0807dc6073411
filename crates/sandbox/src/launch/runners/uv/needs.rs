//! Gathers what a Python environment must hold, from the command and from projects.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use toml::Value;

use super::project::{Project, read_text, strings_in};
use super::requirement::{Requirement, is_archive, name_in, normal_name};
use crate::launch::places::{extension_of, name_of};
use crate::launch::plan::Plan;
use crate::launch::runners::RunnerError;
use crate::launch::runners::cache::digest_of_file;
use crate::launch::runners::options::Options;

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
    seen: BTreeSet<(PathBuf, String)>,
}

impl Needs {
    pub fn is_empty(&self) -> bool {
        self.requirements.is_empty() && self.projects.is_empty()
    }
}

/// The lines of a requirements file, without comments and hashes.
fn lines_in(file: &Path) -> Result<Vec<String>, RunnerError> {
    let text = read_text(file)?.replace("\\\r\n", " ").replace("\\\n", " ");
    let lines = text.lines().filter_map(|line| line.split('#').next()?.split("--hash").next()).map(str::trim);
    Ok(lines.filter(|line| !line.is_empty()).map(str::to_owned).collect())
}

/// Lines that only narrow versions.
fn version_lines(lines: &[String]) -> impl Iterator<Item = String> {
    lines
        .iter()
        .filter_map(|line| Requirement::parse(line))
        .filter(|it| it.place.is_none())
        .map(|it| it.line(it.versions))
}

/// Who asks for a package.
#[derive(Clone, Copy)]
enum Asker<'a> {
    Command,
    File(&'a Path),
}

impl Plan<'_> {
    /// Adds a package that the command names, and returns its name.
    pub(super) fn need_typed(&mut self, needs: &mut Needs, word: &str) -> Result<String, RunnerError> {
        let name = self.need_line(needs, word, Asker::Command)?;
        needs.typed.push(name.clone());
        Ok(name)
    }

    pub(super) fn need_options(&mut self, needs: &mut Needs, options: &Options) -> Result<(), RunnerError> {
        for value in options.values("--with --with-editable") {
            // A comma parts packages, unless it is among extras or versions.
            let mut words: Vec<String> = Vec::new();
            for part in value.split(',').map(str::trim) {
                let is_open = |last: &str| last.matches('[').count() > last.matches(']').count();
                match words
                    .last_mut()
                    .filter(|last| is_open(last) || part.starts_with(['<', '>', '=', '!', '~']))
                {
                    Some(last) => *last += &format!(",{part}"),
                    None => words.push(part.to_owned()),
                }
            }
            words.iter().try_for_each(|word| self.need_typed(needs, word).map(drop))?;
        }
        for word in options.values("--with-requirements") {
            self.need_listed(needs, &self.absolute(word))?;
        }
        for (option, lines) in
            [("--constraints", &mut needs.constraints), ("--overrides", &mut needs.overrides)]
        {
            for word in options.values(option) {
                lines.extend(version_lines(&lines_in(&self.absolute(word))?));
            }
        }
        Ok(())
    }

    fn need_listed(&mut self, needs: &mut Needs, file: &Path) -> Result<(), RunnerError> {
        let file = &file.canonicalize().map_err(|error| RunnerError::bad_file(file, error))?;
        if !needs.seen.insert((file.clone(), String::new())) {
            return Ok(());
        }
        for line in lines_in(file)? {
            match line.split_once([' ', '=']).map(|(option, value)| (option, value.trim())) {
                Some(("-r" | "--requirement", other)) => {
                    self.need_listed(needs, &file.with_file_name(other))?
                }
                Some(("-e" | "--editable", place)) => _ = self.need_line(needs, place, Asker::File(file))?,
                _ if line.starts_with('-') => {
                    self.warn(format!("the options in {} were ignored", file.display()))
                }
                _ => _ = self.need_line(needs, &line, Asker::File(file))?,
            }
        }
        Ok(())
    }

    fn need_line(&mut self, needs: &mut Needs, line: &str, asker: Asker) -> Result<String, RunnerError> {
        let Some(wanted) = Requirement::parse(line) else {
            let (place, extras) =
                line.strip_suffix(']').and_then(|it| it.rsplit_once('[')).unwrap_or((line, ""));
            let named = format!("unnamed[{extras}]");
            let mut wanted =
                Requirement::parse(&named).ok_or_else(|| RunnerError::NotAPackage(line.to_owned()))?;
            wanted.name.clear();
            return self.need_place(needs, wanted, place, asker);
        };
        let is_version =
            |place: &str| Requirement::parse(&format!("a=={place}")).is_some() && !is_archive(place);
        let choice = match wanted.place {
            None => wanted.versions.to_owned(),
            Some("latest") => String::new(),
            Some(place) if place.starts_with(|c: char| c.is_ascii_digit()) && is_version(place) => {
                format!("=={place}")
            }
            Some(place) => return self.need_place(needs, wanted, place, asker),
        };
        needs.requirements.push(wanted.line(&choice));
        Ok(wanted.name)
    }

    /// A package at a URL or path.
    fn need_place(
        &mut self,
        needs: &mut Needs,
        mut wanted: Requirement,
        place: &str,
        asker: Asker,
    ) -> Result<String, RunnerError> {
        if place.starts_with("git+")
            || place.contains("@ git+")
            || place.starts_with("git@")
            || place.ends_with(".git")
        {
            return Err(RunnerError::Git(place.to_owned()));
        }
        let needs_build = || RunnerError::NeedsBuild { wanted: place.to_owned(), said: String::new() };
        let local = place.strip_prefix("file://").unwrap_or(place);
        let path = match asker {
            Asker::Command => self.absolute(local),
            Asker::File(file) => file.parent().unwrap_or(file).join(local),
        };
        let location = if local.contains("://") {
            match asker {
                Asker::Command => self.allow_host(place)?,
                Asker::File(_) => return Err(RunnerError::Host(place.to_owned())),
            }
            Some(place.to_owned())
                .filter(|url| url.ends_with(".whl") && !url.contains(char::is_whitespace))
                .ok_or_else(needs_build)?
        } else {
            let real = path.canonicalize().map_err(|_| RunnerError::NotAPackage(place.to_owned()))?;
            if real.join("pyproject.toml").is_file() {
                let project = Project::at(&real)?;
                project.get("project").ok_or_else(needs_build)?;
                self.need_local(needs, &project, wanted.extras)?;
                return Ok(project.name());
            }
            if !real.is_file() || extension_of(&real) != "whl" {
                return Err(needs_build());
            }
            needs.wheel_digests.push(digest_of_file(&real)?);
            file_url(&real)
        };
        if wanted.name.is_empty() {
            wanted.name = name_in(name_of(&path).split('-').next().unwrap_or_default());
        }
        needs.requirements.push(wanted.line(&format!(" @ {location}")));
        Ok(wanted.name)
    }

    /// The project that `uv run` runs in, with its extras and groups.
    pub(super) fn need_project(
        &mut self,
        needs: &mut Needs,
        project: &Project,
        options: &Options,
    ) -> Result<(), RunnerError> {
        let chosen = |option: &str, all: &str, table: &str, left_out: &str| {
            let mut names: Vec<_> = options.values(option).map(str::to_owned).collect();
            names.extend(project.keys(table).into_iter().filter(|_| options.has(all)));
            names.retain(|name| options.values(left_out).all(|other| other != name));
            names
        };
        let extras = chosen("--extra", "--all-extras", "project.optional-dependencies", "--no-extra");
        self.need_local(needs, project, &extras.join(","))?;
        if options.has("--all-packages") || project.get("project").is_none() {
            project.members().iter().try_for_each(|member| self.need_local(needs, member, ""))?;
        }
        let mut groups = chosen("--group", "--all-groups", "dependency-groups", "--no-group");
        let defaults =
            project.get("tool.uv.default-groups").map_or(vec!["dev".to_owned()], |it| strings_in(Some(it)));
        groups.extend(defaults.into_iter().filter(|group| {
            !(options.has("--no-default-groups")
                || (group == "dev" && options.has("--no-dev"))
                || options.values("--no-group").any(|other| other == group))
        }));
        while let Some(group) = groups.pop() {
            let entries = project.named("dependency-groups", &group);
            if needs.seen.insert((project.file.clone(), format!("group {group}"))) {
                let included = entries.and_then(Value::as_array).into_iter().flatten();
                groups.extend(included.flat_map(|entry| strings_in(entry.get("include-group"))));
                let older =
                    project.strings("tool.uv.dev-dependencies").into_iter().filter(|_| group == "dev");
                for line in strings_in(entries).into_iter().chain(older) {
                    self.need_dependency(needs, project, &line)?;
                }
            }
        }
        let root = project.workspace();
        needs.constraints.extend(version_lines(&root.strings("tool.uv.constraint-dependencies")));
        needs.overrides.extend(version_lines(&root.strings("tool.uv.override-dependencies")));
        needs.locked = project.locked_versions()?;
        Ok(())
    }

    fn need_local(&mut self, needs: &mut Needs, project: &Project, extras: &str) -> Result<(), RunnerError> {
        let mut lines = Vec::new();
        if needs.seen.insert((project.file.clone(), String::new())) {
            needs.python = needs.python.take().or(project.text("project.requires-python").map(str::to_owned));
            needs.projects.extend((!project.is_script()).then(|| project.clone()));
            lines = project.strings("project.dependencies");
            if project.strings("project.dynamic").iter().any(|key| key == "dependencies") {
                let files = project.strings("tool.setuptools.dynamic.dependencies.file");
                if files.is_empty() {
                    let wanted = project.folder.display().to_string();
                    return Err(RunnerError::NeedsBuild {
                        wanted,
                        said: " (its dependencies are dynamic)".to_owned(),
                    });
                }
                files.iter().try_for_each(|file| self.need_listed(needs, &project.folder.join(file)))?;
            }
            if ["index", "index-url", "extra-index-url"]
                .iter()
                .any(|key| project.get(&format!("tool.uv.{key}")).is_some())
            {
                self.warn_of_settings(&project.file, "index", "--index");
            }
        }
        for extra in extras.split(',').map(str::trim).filter(|extra| !extra.is_empty()) {
            if needs.seen.insert((project.file.clone(), format!("extra {}", normal_name(extra)))) {
                lines.extend(project.extra(extra));
            }
        }
        lines.iter().try_for_each(|line| self.need_dependency(needs, project, line))
    }

    /// A project's dependency, which its `tool.uv.sources` may place elsewhere.
    fn need_dependency(
        &mut self,
        needs: &mut Needs,
        project: &Project,
        line: &str,
    ) -> Result<(), RunnerError> {
        let unreadable = || RunnerError::bad_file(&project.file, format!("`{line}` is not a requirement"));
        let wanted = Requirement::parse(line).ok_or_else(unreadable)?;
        if wanted.name == project.name() {
            return self.need_local(needs, project, wanted.extras);
        }
        let root = project.workspace();
        let source = [project, &root]
            .into_iter()
            .find_map(|it| Some((it, it.named("tool.uv.sources", &wanted.name)?)));
        if let Some((owner, source)) = source {
            let source = source.get(0).unwrap_or(source);
            if source.get("git").is_some() {
                return Err(RunnerError::Git(wanted.name));
            }
            if source.get("workspace").is_some() {
                return self.need_local(needs, &project.member(&wanted.name)?, wanted.extras);
            }
            if let Some(place) = source.get("path").or(source.get("url")).and_then(Value::as_str) {
                return self.need_place(needs, wanted, place, Asker::File(&owner.file)).map(drop);
            }
        }
        self.need_line(needs, line, Asker::File(&project.file)).map(drop)
    }
}

/// Escapes all that a requirements file could take for syntax.
fn file_url(path: &Path) -> String {
    let escaped = |&byte: &u8| match byte {
        _ if byte.is_ascii_alphanumeric() || b"/._-+".contains(&byte) => char::from(byte).to_string(),
        _ => format!("%{byte:02X}"),
    };
    format!("file://{}", path.as_os_str().as_encoded_bytes().iter().map(escaped).collect::<String>())
}
