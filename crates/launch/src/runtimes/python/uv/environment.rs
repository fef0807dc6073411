//! Makes a virtual environment in the cache from wheels alone.
//!
//! Its Python is never started once it holds any of them.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use toolcanary_text::pattern;

use super::needs::Needs;
use super::requirement::{is_python_version, name_in, normal_name};
use super::unbuilt::Unbuilt;
use crate::error::{Result, RunnerError};
use crate::packages::cache::{Notes, PackageRequest, Recipe, Resolution, fetch};
use crate::packages::installer::{Installer, one_line, warn_of_settings};
use crate::packages::options::Options;
use crate::paths::{children, extension_of, is_listed, name_of, word_for};
use crate::planner::builder::PlanBuilder;
use crate::runtimes::python::layout::{is_python, site_folders, venv_of};

const PASSED_ON: &str = "--no-index --index-strategy --prerelease --prerelease-package --pre --resolution \
    --fork-strategy --exclude-newer --exclude-newer-package --python-platform --torch-backend --keyring-provider \
    --native-tls --system-certs --tls-ca-store --no-config";
const NAMING_HOSTS: &str =
    "--index --default-index --index-url --extra-index-url --find-links --allow-insecure-host";
const RENEWING: &str =
    "--upgrade --refresh --reinstall --no-cache --upgrade-package --upgrade-group --refresh-package";
/// `--no-build` alone still builds what a `tool.uv.sources` marks as editable.
const SAFEGUARDS: [&str; 2] = ["--no-build", "--no-sources"];
/// How uv says that a package has no wheel to use.
const NEEDS_BUILD: &[&str] =
    &["no usable wheels", "building from source is disabled", "building source distributions"];
const PROGRAM_FOLDERS: &str = "/bin /usr/bin /usr/local/bin";
const VENV: &str = "venv";
const RESOLVED: &str = "resolved.txt";

/// One installation by uv.
struct Wheels {
    installer: Installer,
    needs: Needs,
    unbuilt: Vec<Unbuilt>,
    options: Vec<String>,
    python: PathBuf,
    warnings: Vec<String>,
}

pub(super) fn python_environment(
    plan: &mut PlanBuilder,
    mut needs: Needs,
    options: &Options,
) -> Result<PathBuf> {
    if let Some(typed) = options.value("--python") {
        needs.python = Some(typed.to_owned());
        needs.preferred_python = None;
    }
    if let Some(request) = needs.python.as_mut().filter(|request| !is_python_version(request)) {
        let real = Path::new(request).canonicalize().ok().filter(|_| request.starts_with('/'));
        // uv runs the interpreter to learn its version, so it must not be one that came with a project.
        let is_machines =
            |real: &Path| real.parent().is_some_and(|it| is_listed(&word_for(it), PROGRAM_FOLDERS));
        let real = real.filter(|real| is_machines(real) && is_python(name_of(real)));
        *request = word_for(&real.ok_or_else(|| RunnerError::NotAVersion(request.clone()))?);
    }
    warn_of_settings(plan, &plan.folder.join("uv.toml"), "index", "--index");
    let passed = options.passed_on(plan, PASSED_ON, NAMING_HOSTS)?;
    let unbuilt: Vec<_> = needs.projects.iter().map(Unbuilt::of).collect();
    let Needs { requirements, constraints, overrides, locked, wheel_digests, .. } = &needs;
    let is_exact = |line: &String| {
        let line = line.split(';').next().unwrap_or_default();
        let is_locked = locked.iter().any(|pin| name_in(pin) == name_in(line));
        is_locked || (line.contains("==") && !line.contains('*')) || line.contains(" @ file:")
    };
    let name = match (needs.projects.first(), requirements.as_slice()) {
        (Some(project), _) => format!("the dependencies of {}", project.name()),
        (None, []) => "Python".to_owned(),
        (None, lines) => {
            lines.iter().map(|it| it.split(" @ ").next().unwrap_or(it)).collect::<Vec<_>>().join(", ")
        }
    };
    let pythons = (&needs.python, &needs.preferred_python);
    let inputs = (requirements, constraints, overrides, locked, wheel_digests, &unbuilt, pythons, &passed);
    let request = PackageRequest {
        key: format!("uv {inputs:?}"),
        is_pinned: requirements.iter().all(is_exact) && !options.has(RENEWING),
        is_offline: options.has("--offline") && !requirements.is_empty(),
        name,
    };
    let folders: Vec<_> = needs.projects.iter().map(|project| project.folder.clone()).collect();
    let installer = Installer::find(plan, "uv", &request.name, &folders);
    let mut wheels =
        Wheels { installer, needs, unbuilt, options: passed, python: PathBuf::new(), warnings: Vec::new() };
    Ok(fetch(plan, &request, &mut wheels)?.join(VENV))
}

impl Wheels {
    fn uv(&self, words: &str) -> Result<Command> {
        let mut command = self.installer.command()?;
        command.args(words.split(' ')).args(["--no-python-downloads", "--no-progress", "--color=never"]);
        Ok(command)
    }

    fn run(&self, command: &mut Command) -> Result<String> {
        self.installer.run(command, |stderr| self.explain(stderr)).map(|said| said.stdout)
    }

    fn explain(&self, stderr: &str) -> RunnerError {
        let lines =
            stderr.lines().filter(|line| !line.starts_with("warning:") && !line.starts_with("Using "));
        let said = lines.flat_map(str::split_whitespace).collect::<Vec<_>>().join(" ");
        let has = |phrases: &[&str]| phrases.iter().any(|phrase| said.to_lowercase().contains(phrase));
        let reason = said.find("Because").map_or(said.as_str(), |start| &said[start..]);
        let reason = one_line(reason.split(" hint:").next().unwrap_or(reason));
        let wanted = self.installer.wanted.clone();
        if has(&["git operation failed", "git executable"]) {
            RunnerError::Git(wanted)
        } else if has(NEEDS_BUILD) {
            RunnerError::NeedsBuild { wanted, said: format!(" (uv: {reason})") }
        } else if has(&["was not found in the", "there is no version of", "there are no versions of"]) {
            RunnerError::NoSuchPackage { wanted, said: reason }
        } else {
            self.installer.failed(&said)
        }
    }

    /// One of the machine's interpreters. Looking at a virtual environment would start its Python.
    fn find_python(&self, request: Option<&str>) -> Result<PathBuf> {
        let missing = || RunnerError::NoPython(request.unwrap_or("3").to_owned());
        let mut command = self.uv("python find --system --no-project")?;
        let explain = |said: &str| {
            if said.contains("No interpreter") { missing() } else { self.installer.failed(said) }
        };
        let found = self.installer.run(command.args(request), explain)?.stdout;
        Path::new(found.trim()).canonicalize().ok().filter(|real| venv_of(real).is_none()).ok_or_else(missing)
    }

    fn choose_python(&mut self) -> Result<PathBuf> {
        if let Some(preferred) = &self.needs.preferred_python {
            match self.find_python(Some(preferred)) {
                Err(RunnerError::NoPython(_)) => self.warnings.push(format!(
                    ".python-version asks for Python {preferred}, which was not installed, so another was \
                     used"
                )),
                found => return found,
            }
        }
        self.find_python(self.needs.python.as_deref())
    }

    fn compile(&self, folder: &Path, has_fallback: bool) -> Result<String> {
        let mut command = self.uv("pip compile --no-header --no-annotate --quiet --refresh")?;
        command.args(SAFEGUARDS).args(&self.options).arg("--python").arg(&self.python);
        // uv keeps the versions that it finds in its output file, as long as they fit.
        let Needs { requirements, constraints, overrides, locked, .. } = &self.needs;
        for (option, name, lines) in [
            ("--constraints", "constraints.txt", constraints),
            ("--overrides", "overrides.txt", overrides),
            ("--output-file", RESOLVED, locked),
            ("--", "requirements.txt", requirements),
        ] {
            fs::write(folder.join(name), lines.join("\n"))?;
            command.arg(option).arg(folder.join(name));
        }
        if has_fallback {
            command.env("UV_HTTP_RETRIES", "0").env("UV_HTTP_TIMEOUT", "15");
        }
        self.run(&mut command)?;
        Ok(fs::read_to_string(folder.join(RESOLVED))?)
    }
}

impl Recipe for Wheels {
    fn resolve(&mut self, folder: &Path, has_fallback: bool) -> Result<Resolution> {
        self.python = self.choose_python()?;
        let mut versions = self.compile(folder, has_fallback);
        if let Err(error) = &versions
            && self.needs.python.is_none()
            && let Some(said) = error.installer_output()
            && let Some(newer) = pattern!(r"does not satisfy Python ?(>=\d+\.\d+)").captures(said)
        {
            self.python = self.find_python(Some(&newer[1]))?;
            versions = self.compile(folder, has_fallback);
        }
        Ok(Resolution { versions: format!("{}\n{}", self.python.display(), versions?), is_stale: false })
    }

    fn install(&mut self, folder: &Path) -> Result<Notes> {
        let venv = folder.join(VENV);
        self.run(self.uv("venv --no-project --relocatable")?.arg("--python").arg(&self.python).arg(&venv))?;
        let site =
            site_folders(&venv).pop().ok_or_else(|| self.installer.failed("it made no environment"))?;
        // uv compiles with the environment's Python, which would run the packages' `.pth` files.
        let mut command = self.uv("pip install --no-deps --no-compile-bytecode --link-mode=copy")?;
        command.args(SAFEGUARDS).args(&self.options).arg("--python").arg(&venv);
        self.run(command.arg("--requirements").arg(folder.join(RESOLVED)))?;
        for project in &self.unbuilt {
            project.write(&venv, &site)?;
        }
        // The sandbox cannot save bytecode, and would compile at each start. A file that fails is left to it.
        let mut compiler = self.installer.other_command(&self.python);
        let _ = compiler.args(["-I", "-S", "-m", "compileall", "-qq"]).arg(&site).output();

        let is_local = |name: &str| self.needs.projects.iter().any(|project| project.name() == name);
        let typed = self.needs.typed.join(" ");
        let named =
            distributions(&venv).into_iter().filter(|(name, _)| is_listed(name, &typed) && !is_local(name));
        let versions = named.filter_map(|(name, info)| {
            Some(format!("{name} {}", name_of(&info).strip_suffix(".dist-info")?.split_once('-')?.1))
        });
        Ok(Notes { versions: versions.collect(), warnings: std::mem::take(&mut self.warnings) })
    }

    fn is_usable(&self, copy: &Path) -> bool {
        copy.join(VENV).join("bin/python").exists()
    }
}

/// The `.dist-info` folder of each distribution in an environment, with its name.
pub(super) fn distributions(venv: &Path) -> Vec<(String, PathBuf)> {
    let entries = site_folders(venv).into_iter().flat_map(|site| children(&site));
    let records = entries.filter(|entry| is_listed(extension_of(entry), "dist-info egg-info"));
    records.map(|it| (normal_name(name_of(&it).split('-').next().unwrap_or_default()), it)).collect()
}
