//! What `npx` and `npm exec` would start.

use std::path::{Path, PathBuf};

use toolcanary_text::pattern;

use super::is_javascript;
use super::modules::add_module_folder;
use super::npm::{Npm, manifest_of, named_packages};
use super::npx_options::{GRAMMAR, REFUSED, enter_project, newest_release};
use crate::error::{Result, RunnerError};
use crate::packages::cache::{PackageRequest, digest_of_file, fetch};
use crate::packages::installer::{Installer, warn_of_settings};
use crate::packages::options::Options;
use crate::paths::{is_executable, normalize, read_regular, word_for};
use crate::planner::builder::PlanBuilder;
use crate::planner::program::find_program;
use crate::planner::runtime::Unwrapped;

/// A package's name, and its version, range, tag or alias if it has one.
const NAMED: &str = concat!(
    r"^((?:@\w[\w.-]*/)?\w[\w.-]*)",
    r"(?:@((?:npm:(?:@[\w.-]+/)?[\w.-]+@?)?(?:[\w^~<>=*][\w.+^~<>=*| -]*)?))?$"
);
const EXACT: &str = r"^\d+\.\d+\.\d+([-+][\w.+-]+)?$";
const GIT: &str = concat!(
    r"(^|@)(git[+:@]|(github|gitlab|bitbucket|gist):|\w[\w-]*/[\w.-]+(#.*)?$)",
    r"|\.git(#.*)?$|^https?://[^/]+/[^/]+/[^/.]+/?$"
);

/// Where a package that the command names comes from.
enum PackageSource<'w> {
    Registry { name: &'w str, version: &'w str },
    Url,
    Tarball(PathBuf),
    Folder(PathBuf),
}

/// The programs of a package, each with its file.
fn programs_of(package: &Path) -> Vec<(String, PathBuf)> {
    let manifest = manifest_of(package);
    let entry = |name: &str, file: &serde_json::Value| {
        let file = normalize(&package.join(file.as_str()?));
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
fn main_program(package: &Path, spec: &str) -> Result<PathBuf> {
    let programs = programs_of(package);
    let manifest = manifest_of(package);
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
    let found = links.find(|link| link.exists() && link.canonicalize().ok() == file.canonicalize().ok());
    found.unwrap_or(file.to_owned())
}

/// A checked-out program often lacks the mode that installing it would set.
fn started(program: &Path, arguments: &[String]) -> Vec<String> {
    let mut command = vec![word_for(program)];
    if !is_executable(program) && (is_javascript(program) || program.is_file()) {
        command.insert(0, "node".to_owned());
    }
    [&command, arguments].concat()
}

/// The command that `npx` or one of its like would start.
pub(super) fn unwrap(plan: &mut PlanBuilder, program: &str, words: &[String]) -> Unwrapped {
    let verbs: &[&str] = match program {
        "npx" | "bunx" | "pnpx" => &[],
        "npm" | "pnpm" | "yarn" => &["exec x dlx"],
        "bun" => &["x"],
        _ => return Ok(None),
    };
    let Some((options, words)) = Options::after_verbs(&GRAMMAR, words, verbs)? else { return Ok(None) };
    let mut words = words.to_vec();
    if program == "npm"
        && let Some(separator) = words.iter().position(|word| word == "--")
    {
        words.remove(separator);
    }
    options.refuse(REFUSED)?;
    let command = behind_npx(plan, &options, &words)?;
    Ok(Some(if options.has("--bun") { under_bun(command) } else { command }))
}

/// The command with Bun wherever Node would start it.
fn under_bun(mut command: Vec<String>) -> Vec<String> {
    let program = Path::new(command.first().map_or("", String::as_str));
    let start = read_regular(program, 128).unwrap_or_default();
    if program == "node" {
        command[0] = "bun".to_owned();
    } else if pattern!(r"^#!.*\bnode\b").is_match(&String::from_utf8_lossy(&start)) {
        command.insert(0, "bun".to_owned());
    }
    command
}

fn behind_npx(plan: &mut PlanBuilder, options: &Options, words: &[String]) -> Result<Vec<String>> {
    let project = enter_project(plan, options)?;
    if let Some(value) = options.value("--node-options") {
        plan.set_variable("NODE_OPTIONS", value.to_owned());
    }
    let call = options.value("--call").map(|text| ["sh", "-c", text].map(str::to_owned));
    let words = call.as_ref().map_or(words, |call| call);
    let (first, arguments) = words.split_first().ok_or(RunnerError::NothingToRun)?;
    let local: Vec<_> = project.ancestors().map(|above| above.join("node_modules/.bin")).collect();
    for bin in local.iter().rev().filter(|bin| bin.is_dir()) {
        plan.prefer_programs_in(bin);
    }

    let specs: Vec<_> = options.values("--package").collect();
    if !specs.is_empty() || call.is_some() {
        let packages = node_packages(plan, &specs, &project, options)?;
        let mut names = Vec::new();
        for package in &packages {
            for (name, file) in programs_of(package) {
                if name == *first {
                    return Ok(started(&linked(package, &name, &file), arguments));
                }
                names.push(name);
            }
        }
        if find_program(plan, first).is_err() {
            return Err(RunnerError::no_program(&specs.join(" -p "), first, &names, "-p"));
        }
        return Ok(words.to_vec());
    }
    let own = project.ancestors().find(|above| above.join("package.json").is_file()).map(programs_of);
    let own = own.into_iter().flatten().find(|(name, _)| name == first).map(|(_, file)| file);
    let installed =
        local.iter().map(|bin| bin.join(first)).find(|it| !first.contains('/') && is_executable(it));
    let file = plan.absolute(first);
    let named = (first.contains('/') && is_javascript(&file)).then_some(file);
    if let Some(program) = own.or(installed).or(named) {
        return Ok(started(&program, arguments));
    }
    let packages = node_packages(plan, &[first], &project, options)?;
    let package = packages.first().ok_or_else(|| RunnerError::NotAPackage(first.clone()))?;
    Ok(started(&main_program(package, first)?, arguments))
}

fn source_of<'w>(plan: &PlanBuilder, spec: &'w str) -> Result<PackageSource<'w>> {
    let path = spec.strip_prefix("file:").unwrap_or(spec);
    let is_archive = [".tgz", ".tar.gz", ".tar"].iter().any(|ending| spec.ends_with(ending));
    let is_url = spec.starts_with("https://") || spec.starts_with("http://");
    if !is_url && (path.starts_with(['.', '/']) || path != spec || is_archive) {
        return match plan.absolute(path).canonicalize() {
            Ok(folder) if folder.join("package.json").is_file() => Ok(PackageSource::Folder(folder)),
            Ok(file) if file.is_file() => Ok(PackageSource::Tarball(file)),
            _ => Err(RunnerError::NotAPackage(spec.to_owned())),
        };
    }
    match pattern!(NAMED).captures(spec) {
        Some(parts) => {
            let part = |index| parts.get(index).map_or("", |part| part.as_str());
            Ok(PackageSource::Registry { name: part(1), version: part(2) })
        }
        None if pattern!(GIT).is_match(spec) => Err(RunnerError::Git(spec.to_owned())),
        None if is_url => plan.request.downloads.allow_host(spec).map(|()| PackageSource::Url),
        None => Err(RunnerError::NotAPackage(spec.to_owned())),
    }
}

/// The folders of these packages: the project's copies where they fit, and else the cache's.
fn node_packages(
    plan: &mut PlanBuilder,
    specs: &[&str],
    project: &Path,
    options: &Options,
) -> Result<Vec<PathBuf>> {
    let mut packages = Vec::new();
    let mut missing = Vec::new();
    let mut remote = Vec::new();
    let mut tarballs = Vec::new();
    let mut is_pinned = true;
    for &spec in specs {
        match source_of(plan, spec)? {
            PackageSource::Folder(folder) => {
                let has_needs =
                    manifest_of(&folder)["dependencies"].as_object().is_some_and(|it| !it.is_empty());
                let has_modules = |above: &Path| above.join("node_modules").is_dir();
                if has_needs && !folder.ancestors().any(has_modules) {
                    return Err(RunnerError::NoModules(folder));
                }
                packages.push(folder);
                continue;
            }
            PackageSource::Registry { name, version } => {
                let fits = |package: &PathBuf| {
                    let manifest = manifest_of(package);
                    manifest.is_object() && (version.is_empty() || manifest["version"] == version)
                };
                let mut installed = project.ancestors().map(|above| above.join("node_modules").join(name));
                if let Some(package) = installed.find(fits) {
                    packages.push(package);
                    continue;
                }
                is_pinned &= pattern!(EXACT).is_match(version);
                remote.push(spec.to_owned());
            }
            PackageSource::Url => {
                is_pinned = false;
                remote.push(spec.to_owned());
            }
            PackageSource::Tarball(file) => tarballs.push(file),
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
    warn_of_settings(plan, &project.join(".npmrc"), "registry", "--registry");
    let mut passed = options.passed_on(plan, "--legacy-peer-deps --force --before", "--registry")?;
    passed.extend(newest_release(options)?.map(|day| format!("--before={day}")));
    let digests = tarballs.iter().map(|file| digest_of_file(file)).collect::<Result<Vec<_>, _>>()?;
    let installer = Installer::find(plan, "npm", &name, &[&packages[..], &[project.to_owned()]].concat());
    let request = PackageRequest {
        name,
        key: format!("npm {remote:?} {digests:?} {passed:?}"),
        is_pinned: is_pinned || options.has("--prefer-offline"),
        is_offline: options.has("--offline"),
    };
    let copy = fetch(plan, &request, &mut Npm { installer, specs: remote, tarballs, options: passed })?;
    add_module_folder(plan, &copy.join("node_modules"));
    plan.prefer_programs_in(&copy.join("node_modules/.bin"));
    packages.extend(named_packages(&copy));
    Ok(packages)
}
