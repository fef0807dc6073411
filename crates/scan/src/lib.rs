//! Finds MCP configs and skills, and judges the text that reaches a model. It launches nothing.
//!
//! [`discover`] and [`read`] turn files into [`Server`]s, which a caller may fill in by launching them.
//! [`judge`] gives their findings, and a [`Lock`] their changes.

mod across;
mod clients;
mod config;
mod discover;
mod document;
#[cfg(any(test, fuzzing))]
pub mod fuzzing;
mod hygiene;
mod judge;
mod lock;
mod opinion;
pub mod poison;
mod server;
mod skill;
mod tool_list;

use toolcanary_report::CheckInfo;

pub use clients::Places;
pub use config::{Connection, Variables, command_words};
pub use discover::{Found, discover, read};
pub use document::Problem;
pub use judge::judge;
pub use lock::{Lock, LockError, definition_digest, pinned_form};
pub use opinion::second_opinion;
pub use server::{Server, Text};
pub use tool_list::as_mcp_tool;

pub fn all_checks() -> impl Iterator<Item = &'static CheckInfo> {
    let own = [&hygiene::PLAINTEXT_SECRET, &hygiene::UNPINNED_PACKAGE, &hygiene::PLAIN_HTTP];
    let across =
        [&across::SHADOWED_TOOL, &across::LOOKALIKE_TOOL, &across::TOXIC_FLOW, &lock::DEFINITION_CHANGED];
    poison::checks().iter().copied().chain(own).chain(across)
}
