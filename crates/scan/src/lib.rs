//! Finds MCP configs and skills, and judges the text that reaches a model and the code of skills. It launches
//! nothing.
//!
//! [`discover`] and [`read`] turn files into [`Server`]s, which a caller may fill in by launching them.
//! [`judge`] gives their findings, and a [`Lock`] their changes.

mod across;
mod clients;
mod code;
mod config;
mod connection;
mod discover;
mod document;
#[cfg(any(test, fuzzing))]
pub mod fuzz_targets;
mod harm;
mod hygiene;
mod judge;
mod lock;
mod opinion;
pub mod poison;
mod server;
mod skill;
mod tool_list;
mod variables;
mod walk;

use toolcanary_report::CheckInfo;

pub use clients::{ConfigRoots, Maintainer};
pub use code::{Act, Carriage, File, Language, Origin};
pub use connection::{Connection, command_words};
pub use discover::{Discovery, discover, discover_configs, read};
pub use document::{FileProblem, Syntax};
pub use harm::{Fit, HARMFUL_SCRIPT, Harm, HarmKind, is_cited, weigh};
pub use judge::{Judgement, judge};
pub use lock::{Lock, LockError, definition_diff, definition_digest, pinned_form};
pub use opinion::second_opinion;
pub use server::{Server, Text};
pub use skill::{Content, Entry, Example, Hook, Markdown, Passage, Skill, with_placeholders_as};
pub use tool_list::as_mcp_tool;
pub use variables::Variables;

/// What users are told about each check of `scan`.
pub fn all_checks() -> impl Iterator<Item = &'static CheckInfo> {
    let own =
        [&harm::HARMFUL_SCRIPT, &hygiene::PLAINTEXT_SECRET, &hygiene::UNPINNED_PACKAGE, &hygiene::PLAIN_HTTP];
    let across =
        [&across::SHADOWED_TOOL, &across::LOOKALIKE_TOOL, &across::TOXIC_FLOW, &lock::DEFINITION_CHANGED];
    poison::checks().iter().copied().chain(own).chain(across)
}
