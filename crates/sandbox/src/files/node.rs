//! A file, folder or link as it should be.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{SystemTime, UNIX_EPOCH};

use rustix::fs::Timespec;

/// Long enough ago that the kernel updates an access time on the first read.
pub(crate) const LONG_AGO: Timespec = Timespec { tv_sec: 1_700_000_000, tv_nsec: 0 };

/// Nodes by their absolute paths, ordered so that a folder comes before what is in it.
pub(crate) type Tree = BTreeMap<PathBuf, Node>;

/// One entry of a file system, apart from its path.
#[derive(Clone, Debug)]
pub(crate) struct Node {
    pub content: Content,
    pub mode: u32,
    pub modified: Timespec,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Content {
    Folder,
    File(Arc<[u8]>),
    Link(PathBuf),
}

impl Node {
    pub fn new(content: Content, mode: u32, modified: SystemTime) -> Self {
        let since_epoch = modified.duration_since(UNIX_EPOCH).ok();
        let modified = since_epoch.and_then(|time| time.try_into().ok()).unwrap_or(LONG_AGO);
        Self { content, mode, modified }
    }

    pub fn folder() -> Self {
        Self { content: Content::Folder, mode: 0o755, modified: LONG_AGO }
    }

    pub fn file(bytes: impl AsRef<[u8]>) -> Self {
        Self { content: Content::File(bytes.as_ref().into()), mode: 0o644, modified: LONG_AGO }
    }

    pub fn link(target: impl Into<PathBuf>) -> Self {
        Self { content: Content::Link(target.into()), mode: 0o777, modified: LONG_AGO }
    }

    pub fn with_mode(self, mode: u32) -> Self {
        Self { mode, ..self }
    }

    pub fn size(&self) -> u64 {
        match &self.content {
            Content::File(bytes) => bytes.len() as u64,
            Content::Folder | Content::Link(_) => 0,
        }
    }
}

/// Adds `node`, and a folder for each ancestor that the tree lacks.
pub(crate) fn insert(tree: &mut Tree, path: &Path, node: Node) {
    insert_ancestors(tree, path);
    tree.insert(path.to_owned(), node);
}

pub(crate) fn insert_ancestors(tree: &mut Tree, path: &Path) {
    for folder in path.ancestors().skip(1) {
        if tree.contains_key(folder) {
            break;
        }
        tree.insert(folder.to_owned(), Node::folder());
    }
}

pub(crate) fn subtree<'a>(tree: &'a Tree, path: &'a Path) -> impl Iterator<Item = (&'a PathBuf, &'a Node)> {
    tree.range(path.to_owned()..).take_while(move |(inner, _)| inner.starts_with(path))
}
