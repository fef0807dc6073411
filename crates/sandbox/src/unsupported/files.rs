#[path = "../files/decoy.rs"]
mod decoy;
#[path = "../files/repository.rs"]
mod repository;

use std::path::PathBuf;

pub use decoy::{DECOY_FILE_BYTES, Decoy, DecoyKind};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reset {
    Clean,
    OpenFileChanged,
    Failed,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Written {
    pub path: PathBuf,
    pub change: Change,
    pub mode: u32,
    pub growth: u64,
    pub content: Vec<u8>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Change {
    Made,
    MadeFolder,
    MadeLink,
    Appended,
    Rewritten,
    Removed,
    ModeChanged,
}

pub(crate) mod node {
    use std::path::{Path, PathBuf};

    pub type Tree = std::collections::BTreeMap<PathBuf, Node>;

    pub struct Node(std::convert::Infallible);

    impl Node {
        uncallable! {
            pub fn file(bytes: impl AsRef<[u8]>) -> Self;
            pub fn link(target: impl Into<PathBuf>) -> Self;
            pub fn with_mode(self, mode: u32) -> Self;
        }
    }

    uncallable! {
        pub fn insert(tree: &mut Tree, path: &Path, node: Node);
    }
}
