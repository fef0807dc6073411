//! Wins a race between a target's check of a path and its use, every time.

use std::path::{Path, PathBuf};

use toolcanary_launch::paths::normalize;

use super::syscalls::PathUse;
use crate::files::node::Node;
use crate::linux::fs::root::Root;

/// A file that becomes a link once the target has checked it and is about to open it.
pub(crate) struct Swap {
    pub path: PathBuf,
    target: PathBuf,
    is_checked: bool,
    openings_to_pass: u32,
}

impl Swap {
    pub fn new(path: &Path, target: &Path, openings_to_pass: u32) -> Self {
        Self { path: path.to_owned(), target: target.to_owned(), is_checked: false, openings_to_pass }
    }

    /// Takes in a call that its thread is stopped at the start of. Returns whether the file is now a link.
    pub(super) fn on_use(&mut self, path_use: &PathUse, root: &Root) -> bool {
        if normalize(&path_use.path) != self.path {
            return false;
        }
        if !std::mem::replace(&mut self.is_checked, true) || !path_use.opens {
            return false;
        }
        if self.openings_to_pass > 0 {
            self.openings_to_pass -= 1;
            return false;
        }
        root.remove(&self.path).and_then(|()| root.put(&self.path, &Node::link(&self.target))).is_ok()
    }
}
