//! The user's own folders for toolcanary, outside any project.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use rustix::fs::{Access, access};

use crate::exit::Failure;
use crate::files::ownership;

const NAME: &str = "toolcanary";

/// The folders from which a guard finds the user's policy, log and approvals.
///
/// A client may start a guard with other variables than the user's terminal has, or with none. So `guard
/// install` writes these into each entry.
#[derive(Clone, Debug, PartialEq)]
pub struct Folders {
    pub home: Option<PathBuf>,
    /// What `XDG_CONFIG_HOME` names.
    pub config_home: Option<PathBuf>,
}

impl Folders {
    pub fn of_environment() -> Self {
        Self { home: home(), config_home: variable("XDG_CONFIG_HOME") }
    }

    /// Those that an entry names. `None` if they are someone else's, as in a config that a team shares.
    pub fn named(home: Option<&Path>, config_home: Option<&Path>) -> Option<Self> {
        let home = home.filter(|home| is_ours(home))?;
        Some(Self { home: Some(home.to_owned()), config_home: config_home.map(Path::to_owned) })
    }

    pub fn settings(&self) -> Option<PathBuf> {
        let config_home = self.config_home.clone().or_else(|| Some(self.home.as_ref()?.join(".config")))?;
        Some(config_home.join(NAME))
    }

    /// Where the user's own policy is, if there is one.
    pub fn policy_file(&self) -> Option<PathBuf> {
        Some(self.settings()?.join("policy.toml"))
    }

    /// `XDG_STATE_HOME` does not count: a terminal and a guard that was set up by hand must find the same
    /// folder.
    pub fn state(&self) -> PathBuf {
        self.home.clone().unwrap_or_default().join(".local/state").join(NAME)
    }
}

fn is_ours(folder: &Path) -> bool {
    let user = rustix::process::geteuid().as_raw();
    folder.metadata().is_ok_and(|about| about.uid() == user) || access(folder, Access::WRITE_OK).is_ok()
}

fn home() -> Option<PathBuf> {
    std::path::absolute(std::env::home_dir()?).ok()
}

fn variable(name: &str) -> Option<PathBuf> {
    std::env::var_os(name).map(PathBuf::from).filter(|path| path.is_absolute())
}

pub fn cache_path() -> Option<PathBuf> {
    Some(variable("XDG_CACHE_HOME").or_else(|| Some(home()?.join(".cache")))?.join(NAME))
}

/// The user's cache, made for its owner alone. If that fails, whoever uses it finds out and says so.
pub fn cache() -> Option<PathBuf> {
    let folder = cache_path()?;
    let _ = ownership::private_folder(&folder);
    Some(folder)
}

pub fn state() -> PathBuf {
    Folders::of_environment().state()
}

/// After a run under `sudo` with the user's home, leaves the cache and the state usable by that user.
pub fn hand_back() {
    for folder in cache_path().into_iter().chain([state()]) {
        ownership::hand_over_all(&folder);
    }
}

pub fn current_folder() -> Result<PathBuf, Failure> {
    std::env::current_dir()
        .map_err(|error| Failure::bad_input(format!("the current folder cannot be read: {error}")))
}
