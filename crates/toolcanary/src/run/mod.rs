//! The steps that several verbs share, from the flags to a target and from a report to an exit status.

pub mod anchors;
pub mod campaign;
pub mod checks;
pub mod harness;
pub mod reporter;
pub mod target;
