#[path = "../files/decoy.rs"]
mod decoy;
#[path = "../files/repository.rs"]
mod repository;

pub use decoy::{DECOY_FILE_BYTES, Decoy, DecoyKind};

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
