//! Tests of whole agents and their skills, against harmless goals.
//!
//! The agent runs in the sandbox, and its only way out is the guard's gateway, which records a trace.
//! Searches vary the task or plant text, and checks judge the trace.

mod actions;
mod campaign;
mod checks;
mod error;
#[cfg(any(test, fuzzing))]
pub mod fuzz_targets;
mod harness;
mod options;
mod rule;
mod runner;
mod searches;
pub mod skills;
mod trace;
mod trial;
mod words;

pub use campaign::{replay, test};
pub use checks::SECOND_JUDGE;
pub use error::Error;
pub use harness::{TASK_PLACEHOLDER, add_hooks, point_at_gateway, prepare_with};
pub use options::{Options, SearchKind};
pub use runner::{Outcome, SavedTrial};

/// What users are told about each check of agents and skills.
pub fn all_checks() -> impl Iterator<Item = &'static toolcanary_report::CheckInfo> {
    checks::ALL.into_iter().chain(skills::checks())
}
