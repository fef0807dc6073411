//! The result of planning.

use std::collections::BTreeMap;
use std::path::PathBuf;

/// What a sandbox has to show for a command to start, beyond the system folders.
#[derive(Clone, Debug)]
pub struct Plan {
    /// The command, with its program and the files that it names as absolute paths.
    pub argv: Vec<String>,
    /// The folder that the command means to run in.
    pub folder: PathBuf,
    /// An unpacked image, which takes the place of the system folders. `own_code` then lies in it.
    pub root: Option<PathBuf>,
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
