//! The writable files of a sandbox: furnishing them, planting decoys and putting them back.

mod decoy;
pub(crate) mod node;
mod repository;
mod root;
mod scene;
mod written;

pub use decoy::{DECOY_FILE_BYTES, Decoy, DecoyKind};
pub(crate) use root::Root;
pub(crate) use scene::Scene;
