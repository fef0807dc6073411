//! The parts of `fuzz --all`.

pub mod child;
pub mod code;
pub mod fingerprint;
pub mod journal;
pub mod list;
pub mod manifest;
pub mod server;
pub mod supervisor;
