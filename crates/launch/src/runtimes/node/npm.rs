//! Installs npm packages without running any script of theirs.

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::error::{Result, RunnerError};
use crate::packages::cache::{Notes, Recipe, Resolution};
use crate::packages::installer::{Installer, InstallerOutput, one_line};
use crate::paths::{normalize, text_of};

/// Set in the environment too, where they outrank the `.npmrc` of anything that npm starts itself in.
/// The shell and git are disabled because some releases run `prepare` in spite of `ignore-scripts`.
const SAFEGUARDS: &[(&str, &str)] = &[
    ("ignore-scripts", "true"),
    ("script-shell", "/bin/false"),
    ("git", "/bin/false"),
    ("install-links", "false"),
];
/// The user's settings for these would change where things go, or ask the registry for more.
const SETTINGS: &str = "--global=false --workspaces=false --package-lock=true --lockfile-version=3 \
    --save=true --bin-links=true --dry-run=false --audit=false --fund=false --update-notifier=false \
    --color=false --progress=false --json=false --loglevel=http";

/// One installation by npm: of `specs` from a registry or a URL, and of local `tarballs`.
pub(super) struct Npm {
    pub installer: Installer,
    pub specs: Vec<String>,
    pub tarballs: Vec<PathBuf>,
    pub options: Vec<String>,
}

pub(super) fn manifest_of(package: &Path) -> Value {
    serde_json::from_str(&text_of(&package.join("package.json"))).unwrap_or_default()
}

/// The packages that were asked for, as opposed to what they depend on.
pub(super) fn named_packages(copy: &Path) -> Vec<PathBuf> {
    let manifest = manifest_of(copy);
    let names = manifest["dependencies"].as_object().into_iter().flat_map(|named| named.keys());
    names.map(|name| copy.join("node_modules").join(name)).collect()
}

impl Npm {
    fn run(&self, folder: &Path, words: &[String]) -> Result<InstallerOutput> {
        let mut command = self.installer.command()?;
        command.current_dir(folder).arg("install").args(&self.options).args(SETTINGS.split_whitespace());
        for (name, value) in SAFEGUARDS {
            let variable = format!("npm_config_{}", name.replace('-', "_"));
            command.arg(format!("--{name}={value}")).env_remove(variable.to_uppercase()).env(variable, value);
        }
        command.env("npm_config_allow_git", "none");
        self.installer.run(command.args(words), |stderr| self.explain(stderr))
    }

    fn explain(&self, stderr: &str) -> RunnerError {
        let errors =
            stderr.lines().filter_map(|it| it.strip_prefix("npm error").or(it.strip_prefix("npm ERR!")));
        let errors: Vec<_> = errors.map(str::trim).filter(|line| !line.contains("complete log")).collect();
        let has_code = |code: &str| errors.contains(&format!("code {code}").as_str());
        let wanted = self.installer.wanted.clone();
        if has_code("E404") || has_code("ETARGET") || has_code("ENOVERSIONS") {
            let said = errors.iter().find(|line| !line.starts_with("code ")).unwrap_or(&"");
            RunnerError::NoSuchPackage { wanted, said: one_line(said.trim_start_matches("notarget")) }
        } else if has_code("EALLOWGIT")
            || errors.iter().any(|it| it.contains("git error") || it.contains("git dep"))
        {
            RunnerError::Git(wanted)
        } else if errors.is_empty() {
            self.installer.failed(stderr)
        } else {
            let telling =
                errors.iter().filter(|line| !line.starts_with("syscall") && !line.starts_with("errno"));
            self.installer.failed(&telling.take(2).copied().collect::<Vec<_>>().join(": "))
        }
    }

    /// The lock file's packages, provided that all of them are archives.
    fn locked(&self, folder: &Path) -> Result<serde_json::Map<String, Value>> {
        let lock: Value =
            serde_json::from_slice(&fs::read(folder.join("package-lock.json"))?).unwrap_or_default();
        let packages =
            lock["packages"].as_object().ok_or_else(|| self.installer.failed("npm 7 or later is needed"))?;
        for package in packages.values() {
            let source = package["resolved"].as_str().unwrap_or_default();
            let wanted = self.installer.wanted.clone();
            if source.starts_with("git") {
                return Err(RunnerError::Git(wanted));
            }
            let target = normalize(&folder.join(source));
            if package["link"] == true && !target.starts_with(folder) {
                return Err(RunnerError::LinksOut { wanted, folder: target.display().to_string() });
            }
        }
        Ok(packages.clone())
    }
}

impl Recipe for Npm {
    fn resolve(&mut self, folder: &Path, has_fallback: bool) -> Result<Resolution> {
        fs::write(folder.join("package.json"), r#"{"name": "toolcanary-packages", "private": true}"#)?;
        let retries: &[_] = if has_fallback {
            &["--fetch-retries=0", "--fetch-timeout=15000"]
        } else {
            &["--fetch-retries=1", "--fetch-retry-mintimeout=1000"]
        };
        let flags = retries.iter().chain(&["--package-lock-only", "--prefer-online", "--"]);
        let mut words: Vec<_> = flags.map(|&flag| flag.to_owned()).chain(self.specs.clone()).collect();
        for (index, tarball) in self.tarballs.iter().enumerate() {
            let name = format!("./{index}.tgz");
            fs::copy(tarball, folder.join(&name)).map_err(|error| RunnerError::bad_file(tarball, error))?;
            words.push(name);
        }
        let said = self.run(folder, &words)?;
        let versions = Value::Object(self.locked(folder)?).to_string();
        Ok(Resolution { versions, is_stale: said.stderr.contains("(cache stale)") })
    }

    fn install(&mut self, folder: &Path) -> Result<Notes> {
        self.run(folder, &[])?;
        let locked = self.locked(folder)?;
        let with_scripts = locked
            .iter()
            .filter(|(place, package)| package["hasInstallScript"] == true && folder.join(place).exists());
        let names: Vec<_> =
            with_scripts.filter_map(|(place, _)| place.rsplit("node_modules/").next()).collect();
        let warning = format!(
            "the install scripts of {} were not run; if the server fails for want of what they build, \
             install it yourself and name its own program",
            names.join(", ")
        );
        let version_of = |package: &PathBuf| {
            let manifest = manifest_of(package);
            Some(format!("{} {}", manifest["name"].as_str()?, manifest["version"].as_str()?))
        };
        Ok(Notes {
            versions: named_packages(folder).iter().filter_map(version_of).collect(),
            warnings: if names.is_empty() { Vec::new() } else { vec![warning] },
        })
    }
}
