//! The files in which users say what to test and how, one module a file.

pub mod chains;
pub mod client_config;
pub mod config;
pub mod contracts;
pub mod known_bugs;
pub mod lock_file;
pub mod policies;
pub mod skill_rules;
pub mod sources;
pub mod triage;
