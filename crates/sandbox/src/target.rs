//! The input of a sandbox.

use std::collections::BTreeMap;
use std::path::PathBuf;

use toolcanary_launch::Downloads;

use crate::setup::Setup;

/// What to run, and what it may see.
#[derive(Clone, Debug, Default)]
pub struct Target {
    pub command: Vec<String>,
    /// Further servers, which share the sandbox with the first.
    pub more_commands: Vec<Vec<String>>,
    /// The variables of each user. The first are those of `command`, which is started once more for each other.
    pub users: Vec<BTreeMap<String, String>>,
    /// The folder that the command was typed in.
    pub typed_in: PathBuf,
    pub workspace: Option<PathBuf>,
    pub exclude: Vec<String>,
    pub mounts: Vec<PathBuf>,
    pub env: BTreeMap<String, String>,
    /// Folders of the sandbox that come first on the `PATH`.
    pub leading_path: Vec<PathBuf>,
    pub setup: Option<Setup>,
    /// HAR files, whose replies the outside stand-in gives.
    pub recordings: Vec<PathBuf>,
    pub downloads: Downloads,
}
