//! The steps that several verbs share, from the flags to a target and from a report to an exit status.

pub mod agents;
pub mod campaign;
pub mod checks;
pub mod locations;
#[cfg_attr(not(feature = "model"), path = "no_model.rs")]
pub mod model;
pub mod package_runner;
pub mod reporter;

pub mod rule_tests;
pub mod target;
mod users;
