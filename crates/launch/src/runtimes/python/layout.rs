//! Where Python keeps things: its interpreters' names, library folders and virtual environments.

use std::path::{Path, PathBuf};

use crate::paths::{children, is_listed, name_of, text_of};
use crate::planner::runtime::Runtimes;

pub(super) const MANIFESTS: &str = "pyproject.toml setup.py setup.cfg requirements.txt Pipfile";

pub(super) fn is_python(name: &str) -> bool {
    let version = name.strip_prefix("python").or(name.strip_prefix("pypy"));
    version.is_some_and(|version| version.chars().all(|c| c.is_ascii_digit() || ".t".contains(c)))
}

/// The `lib/python3.N` folders of a prefix.
pub(super) fn library_folders(prefix: &Path) -> Vec<PathBuf> {
    children(&prefix.join("lib")).into_iter().filter(|folder| is_python(name_of(folder))).collect()
}

pub(super) fn site_folders(prefix: &Path) -> Vec<PathBuf> {
    let libraries = [library_folders(prefix), library_folders(&prefix.join("local"))].concat();
    let folders =
        libraries.into_iter().flat_map(|lib| [lib.join("site-packages"), lib.join("dist-packages")]);
    folders.filter(|folder| folder.is_dir()).collect()
}

/// The virtual environment whose `bin` folder holds a program.
pub(super) fn venv_of(program: &Path) -> Option<PathBuf> {
    let venv = program.parent()?.canonicalize().ok()?.parent()?.to_owned();
    venv.join("pyvenv.cfg").is_file().then_some(venv)
}

pub(super) fn venv_setting(venv: &Path, name: &str) -> Option<String> {
    let settings = text_of(&venv.join("pyvenv.cfg"));
    let (_, value) =
        settings.lines().filter_map(|line| line.split_once('=')).find(|(key, _)| key.trim() == name)?;
    Some(value.trim().to_owned())
}

/// Whether a folder is a virtual environment and nothing else: `python -m venv .` makes a project one too.
pub(super) fn is_pure_venv(folder: &Path, all: Runtimes) -> bool {
    folder.join("pyvenv.cfg").is_file()
        && folder.join("bin").is_dir()
        && !children(folder).iter().any(|child| {
            all.is_source(child) || is_listed(name_of(child), ".env .git pyproject.toml requirements.txt src")
        })
}
