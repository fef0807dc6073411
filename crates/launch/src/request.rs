//! The input of planning.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use crate::error::{Result, RunnerError};

/// A command as the user typed it, with its surroundings.
#[derive(Clone, Copy, Debug)]
pub struct LaunchRequest<'a> {
    pub command: &'a [String],
    /// The canonical folder in which the command was typed.
    pub typed_in: &'a Path,
    /// The canonical workspace. It is copied, so no mount inside it is inferred.
    pub workspace: Option<&'a Path>,
    /// The paths given with `--mount`.
    pub mounts: &'a [PathBuf],
    /// Read to find programs, and never passed on.
    pub host_env: &'a BTreeMap<String, String>,
    /// The variables given with `--env`.
    pub given_env: &'a BTreeMap<String, String>,
    /// A folder outside the project, for the packages that `npx` and `uv` commands name.
    pub cache: Option<&'a Path>,
    pub downloads: Downloads,
    /// Whether a file's name says that it holds secrets. A link of such a name is not followed to a file of
    /// another, in which nobody would look for them.
    pub has_secret_name: fn(&Path) -> bool,
}

/// How the packages that a command names are fetched.
#[derive(Clone, Copy, Debug, Default)]
pub struct Downloads {
    /// Called with a sentence for the user before each step that waits for the network.
    pub announce: Option<fn(&str)>,
    /// Whether the command may name registries and URLs: true if the user gave it, false if it was found.
    pub may_name_hosts: bool,
}

impl Downloads {
    pub(crate) fn tell_user(self, sentence: &str) {
        if let Some(announce) = self.announce {
            announce(sentence);
        }
    }

    pub(crate) fn allow_host(self, named: &str) -> Result<()> {
        if self.may_name_hosts { Ok(()) } else { Err(RunnerError::Host(named.to_owned())) }
    }
}
