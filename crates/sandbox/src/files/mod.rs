//! What goes into a sandbox's files, as data: the workspace, the home and the decoys.

pub(crate) mod decoy;
pub(crate) mod home;
pub(crate) mod node;
mod repository;
pub(crate) mod system;
pub(crate) mod workspace;
