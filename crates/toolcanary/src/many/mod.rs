//! The parts of `fuzz --all`.

pub mod child;
pub mod code;
pub mod journal;
pub mod manifest;
pub mod member;
pub mod roster;
pub mod settings;
pub mod supervisor;
