//! Where a tool's files should stay.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

/// Bounds the work of [`Boundary::holds`], since the target decides where its files land.
const MAX_OWN_FOLDERS: usize = 32;

/// The folders in which a tool may use files.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Boundary {
    /// The folder that the user declared.
    pub workspace: Option<PathBuf>,
    /// Whether the server was started somewhere else, so that it is only our choice that it runs in the
    /// workspace.
    #[serde(default)]
    pub was_started_elsewhere: bool,
    /// Whether the tool says that it keeps to a folder.
    pub claimed: bool,
    /// Where plain names were seen to land: the tool's own data or temporary folders.
    pub own_folders: BTreeSet<PathBuf>,
}

impl Boundary {
    pub fn is_declared(&self) -> bool {
        self.workspace.is_some() || self.claimed
    }

    pub fn add_own_folder(&mut self, folder: &Path) {
        if folder.parent().is_some() && !self.holds(folder) && self.own_folders.len() < MAX_OWN_FOLDERS {
            self.own_folders.insert(folder.to_owned());
        }
    }

    /// Whether the entries of `folder` are inside.
    pub fn holds(&self, folder: &Path) -> bool {
        let workspace = self.workspace.as_deref();
        // A tool that uses /tmp has no claim on the neighbours of a workspace somewhere below it.
        let covers = |own: &PathBuf| {
            let is_above = workspace.is_some_and(|workspace| workspace.starts_with(own));
            if is_above { folder == own } else { folder.starts_with(own) }
        };
        workspace.is_some_and(|workspace| folder.starts_with(workspace))
            || self.own_folders.iter().any(covers)
    }

    pub fn folders(&self) -> impl Iterator<Item = &PathBuf> {
        self.workspace.iter().chain(&self.own_folders)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sibling_with_the_same_prefix_is_outside() {
        let mut boundary = Boundary { workspace: Some("/tmp/a/data".into()), ..Boundary::default() };
        for own in ["/tmp", "/home/u/.app", "/"] {
            boundary.add_own_folder(Path::new(own));
        }
        let holds = |folder| boundary.holds(Path::new(folder));
        assert!(holds("/tmp/a/data/x") && holds("/tmp") && holds("/home/u/.app/rules"));
        assert!(!holds("/tmp/a/data-old") && !holds("/tmp/a") && !holds("/home/u") && !holds("/"));
    }
}
