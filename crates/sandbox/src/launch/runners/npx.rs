//! What `npx` and `npm exec` would start.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::Regex;

use super::RunnerError;
use super::cache::{Request, digest_of_file};
use super::npm::{Npm, manifest_of, named_packages};
use super::options::{Grammar, Options};
use crate::launch::places::{is_executable, is_javascript, word_for};
use crate::launch::plan::Plan;

pub(super) const GRAMMAR: Grammar = Grammar {
    runner: "npx",
    switches: "--yes --no-yes --quiet --silent --offline --prefer-offline --prefer-online --ignore-scripts \
        --ignore-existing --legacy-peer-deps --force --no-audit --no-fund --no-update-notifier --no-progress \
        --no-color --verbose",
    with_value: "--package --call --prefix --registry --loglevel --cache --before --node-options",
    aliases: "-y=--yes --no=--no-yes --no-install=--no-yes -q=--quiet -s=--silent -p=--package -c=--call \
        -C=--prefix --dir=--prefix -f=--force",
};

static NAMED: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"^((?:@\w[\w.-]*/)?\w[\w.-]*)(?:@((?:npm:(?:@[\w.-]+/)?[\w.-]+@?)?(?:[\w^~<>=*][\w.+^~<>=*| -]*)?))?$")
        .expect("a valid pattern")
});
static EXACT: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"^\d+\.\d+\.\d+([-+][\w.+-]+)?$").expect("a valid pattern"));
static GIT: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(^|@)(git[+:@]|(github|gitlab|bitbucket|gist):|\w[\w-]*/[\w.-]+(#.*)?$)|\.git(#.*)?$|^https?://[^/]+/[^/]+/[^/.]+/?$")
        .expect("a valid pattern")
});

enum Source<'w> {
    Registry { name: &'w str, version: &'w str },
    Url,
    Tarball(PathBuf),
    Folder(PathBuf),
}

/// The programs of a package, each with its file.
fn programs_of(package: &Path) -> Vec<(String, PathBuf)> {
    let manifest = manifest_of(package);
    let entry = |name: &str, file: &serde_json::Value| {
        let file = crate::normalize(&package.join(file.as_str()?));
        file.starts_with(package).then(|| (unscoped(name).to_owned(), file))
    };
    match manifest["bin"].as_object() {
        Some(programs) => programs.iter().filter_map(|(name, file)| entry(name, file)).collect(),
        None => Vec::from_iter(entry(manifest["name"].as_str().unwrap_or_default(), &manifest["bin"])),
    }
}

fn unscoped(name: &str) -> &str {
    name.rsplit('/').next().unwrap_or(name)
}

/// As npm chooses: the only program, or the one that is named like the package.
fn main_program(package: &Path, spec: &str) -> Result<PathBuf, RunnerError> {
    let (programs, manifest) = (programs_of(package), manifest_of(package));
    let name = unscoped(manifest["name"].as_str().unwrap_or(spec));
    let only = programs.first().filter(|(_, first)| programs.iter().all(|(_, file)| file == first));
    let chosen = programs.iter().find(|(program, _)| program == name).or(only);
    chosen.map(|(program, file)| linked(package, program, file)).ok_or_else(|| {
        let names: Vec<_> = programs.iter().map(|(name, _)| name.clone()).collect();
        RunnerError::no_program(spec, name, &names, "-p")
    })
}

/// A program by its link in `.bin`, if it has one: some act on the name that they were called by.
fn linked(package: &Path, program: &str, file: &Path) -> PathBuf {
    let mut links = package.ancestors().skip(1).take(2).map(|modules| modules.join(".bin").join(program));
    links
        .find(|link| link.exists() && link.canonicalize().ok() == file.canonicalize().ok())
        .unwrap_or(file.to_owned())
}

/// A checked-out program often lacks the mode that installing it would set.
fn started(program: &Path, arguments: &[String]) -> Vec<String> {
    let node =
        (!is_executable(program) && (is_javascript(program) || program.is_file())).then(|| "node".to_owned());
    node.into_iter().chain([word_for(program)]).chain(arguments.iter().cloned()).collect()
}

impl Plan<'_> {
    pub(super) fn behind_npx(
        &mut self,
        options: &Options,
        words: &[String],
    ) -> Result<Vec<String>, RunnerError> {
        let project = self.absolute(options.value("--prefix").unwrap_or("."));
        if let Some(value) = options.value("--node-options") {
            self.env.insert("NODE_OPTIONS".to_owned(), value.to_owned());
        }
        let call = options.value("--call").map(|text| ["sh", "-c", text].map(str::to_owned));
        let words = call.as_ref().map_or(words, |call| call);
        let (first, arguments) = words.split_first().ok_or(RunnerError::NothingToRun)?;
        let local: Vec<_> = project.ancestors().map(|above| above.join("node_modules/.bin")).collect();
        local.iter().rev().filter(|bin| bin.is_dir()).for_each(|bin| self.prefer_programs_in(bin));

        let specs: Vec<_> = options.values("--package").collect();
        if !specs.is_empty() || call.is_some() {
            let packages = self.node_packages(&specs, &project, options)?;
            let programs =
                packages.iter().flat_map(|it| programs_of(it).into_iter().map(move |found| (it, found)));
            let (mut names, mut chosen) = (Vec::new(), None);
            for (package, (name, file)) in programs {
                chosen = chosen.or((name == *first).then(|| linked(package, &name, &file)));
                names.push(name);
            }
            return match chosen {
                Some(program) => Ok(started(&program, arguments)),
                None if self.find_program(first).is_ok() => Ok(words.to_vec()),
                None => Err(RunnerError::no_program(&specs.join(" -p "), first, &names, "-p")),
            };
        }
        let own = project.ancestors().find(|above| above.join("package.json").is_file()).map(programs_of);
        let own = own.into_iter().flatten().find(|(name, _)| name == first).map(|(_, file)| file);
        let installed =
            local.iter().map(|bin| bin.join(first)).find(|it| !first.contains('/') && is_executable(it));
        let named = Some(self.absolute(first)).filter(|file| first.contains('/') && is_javascript(file));
        if let Some(program) = own.or(installed).or(named) {
            return Ok(started(&program, arguments));
        }
        let packages = self.node_packages(&[first], &project, options)?;
        let package = packages.first().ok_or_else(|| RunnerError::NotAPackage(first.clone()))?;
        Ok(started(&main_program(package, first)?, arguments))
    }

    fn source_of<'w>(&self, spec: &'w str) -> Result<Source<'w>, RunnerError> {
        let path = spec.strip_prefix("file:").unwrap_or(spec);
        let is_archive = [".tgz", ".tar.gz", ".tar"].iter().any(|ending| spec.ends_with(ending));
        let is_url = spec.starts_with("https://") || spec.starts_with("http://");
        if !is_url && (path.starts_with(['.', '/']) || path != spec || is_archive) {
            return match self.absolute(path).canonicalize() {
                Ok(folder) if folder.join("package.json").is_file() => Ok(Source::Folder(folder)),
                Ok(file) if file.is_file() => Ok(Source::Tarball(file)),
                _ => Err(RunnerError::NotAPackage(spec.to_owned())),
            };
        }
        match NAMED.captures(spec) {
            Some(parts) => {
                let part = |index| parts.get(index).map_or("", |part| part.as_str());
                Ok(Source::Registry { name: part(1), version: part(2) })
            }
            None if GIT.is_match(spec) => Err(RunnerError::Git(spec.to_owned())),
            None if is_url => self.allow_host(spec).map(|()| Source::Url),
            None => Err(RunnerError::NotAPackage(spec.to_owned())),
        }
    }

    /// The folders of these packages: the project's copies where they fit, and else the cache's.
    fn node_packages(
        &mut self,
        specs: &[&str],
        project: &Path,
        options: &Options,
    ) -> Result<Vec<PathBuf>, RunnerError> {
        let (mut packages, mut missing, mut remote, mut tarballs) = (vec![], vec![], vec![], vec![]);
        let mut is_pinned = true;
        for &spec in specs {
            match self.source_of(spec)? {
                Source::Folder(folder) => {
                    let has_needs =
                        manifest_of(&folder)["dependencies"].as_object().is_some_and(|it| !it.is_empty());
                    let has_modules = |above: &Path| above.join("node_modules").is_dir();
                    if has_needs && !folder.ancestors().any(has_modules) {
                        return Err(RunnerError::NoModules(folder));
                    }
                    packages.push(folder);
                    continue;
                }
                Source::Registry { name, version } => {
                    let fits = |package: &PathBuf| {
                        let manifest = manifest_of(package);
                        manifest.is_object() && (version.is_empty() || manifest["version"] == version)
                    };
                    let mut installed =
                        project.ancestors().map(|above| above.join("node_modules").join(name));
                    if let Some(package) = installed.find(fits) {
                        packages.push(package);
                        continue;
                    }
                    is_pinned &= EXACT.is_match(version);
                    remote.push(spec.to_owned());
                }
                Source::Url => {
                    is_pinned = false;
                    remote.push(spec.to_owned());
                }
                Source::Tarball(file) => tarballs.push(file),
            }
            missing.push(spec);
        }
        if missing.is_empty() {
            return Ok(packages);
        }
        let name = missing.join(" ");
        if options.has("--no-yes") {
            return Err(RunnerError::NotInstalled { wanted: name, because: "--no-install" });
        }
        self.warn_of_settings(&project.join(".npmrc"), "registry", "--registry");
        let passed = self.passed_on(options, "--legacy-peer-deps --force --before", "--registry")?;
        let digests = tarballs.iter().map(|file| digest_of_file(file)).collect::<Result<Vec<_>, _>>()?;
        let installer = self.installer("npm", &name, &[&packages[..], &[project.to_owned()]].concat());
        let request = Request {
            name,
            key: format!("npm {remote:?} {digests:?} {passed:?}"),
            is_pinned: is_pinned || options.has("--prefer-offline"),
            is_offline: options.has("--offline"),
        };
        let copy = self.fetch(&request, &mut Npm { installer, specs: remote, tarballs, options: passed })?;
        self.add_module_folder(&copy.join("node_modules"));
        self.prefer_programs_in(&copy.join("node_modules/.bin"));
        packages.extend(named_packages(&copy));
        Ok(packages)
    }
}
