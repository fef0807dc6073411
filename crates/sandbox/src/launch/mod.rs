//! Works out what a command needs from the host, by reading files and running none of its code.

mod arguments;
mod error;
mod node;
mod package;
pub(crate) mod places;
mod plan;
mod program;
mod python;
pub(crate) mod runners;
mod shell;
mod shims;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

pub use error::LaunchError;
use plan::Plan;
pub use runners::Downloads;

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
}

/// What a sandbox has to show for a command to start, beyond the system folders.
#[derive(Clone, Debug)]
pub struct Launch {
    /// The command, with its program and the files that it names as absolute paths.
    pub argv: Vec<String>,
    /// The folder that the command means to run in.
    pub folder: PathBuf,
    /// Parents come before their children.
    pub mounts: Vec<Mount>,
    /// Symbolic links to create, as (link, target), because no mount shows them.
    pub links: Vec<(PathBuf, PathBuf)>,
    /// The folders and files of the server's own code.
    pub own_code: Vec<PathBuf>,
    /// `PATH` inside the sandbox.
    pub search_path: Vec<PathBuf>,
    /// Variables to set. They take in the given values of the same name, and so replace them.
    pub env: BTreeMap<String, String>,
    pub warnings: Vec<String>,
}

/// A file or folder to mount read-only at its own canonical path.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Mount {
    pub path: PathBuf,
    /// Whether it has to be searched for secrets: true for a project, false for installed software.
    pub holds_user_files: bool,
}

impl Launch {
    pub fn resolve(request: &LaunchRequest) -> Result<Launch, LaunchError> {
        let mut plan = Plan::new(*request);
        for path in request.mounts {
            plan.add_user_mount(path)?;
        }
        plan.add_given_import_paths();
        let argv = plan.add_command(request.command)?;
        plan.add_default_interpreters();
        Ok(plan.finish(argv))
    }
}
