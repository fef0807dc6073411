//! Enforces a policy between an agent and its tools.
//!
//! A [`Guard`] judges calls by a [`Policy`], and by where their values came from. It stands before one MCP
//! server, or before a model's API. [`Replay`] gives the same decisions on what was recorded.

mod approvals;
mod callee;
mod decision;
mod definitions;
mod error;
mod freshness;
#[cfg(any(test, fuzzing))]
pub mod fuzzing;
mod gateway;
mod guard;
mod hub;
mod install;
mod judge;
mod keeper;
mod learn;
mod log;
mod policy;
mod processes;
mod provenance;
mod proxy;
mod records;
mod replay;
mod secrets;
mod tally;
mod values;
mod web;

pub use approvals::approve;
pub use decision::{Decision, Level};
pub use error::Error;
pub use gateway::{Answered, Asked, Keys, Tap, TappedGateway, ToolCall, Turn, serve_gateway};
pub use guard::{Guard, Options};
pub use hub::serve_hub;
pub use install::{Rewired, Wrapping, unwrap_servers, wrap_servers};
pub use keeper::serve_keeper;
pub use learn::Draft;
pub use log::{Verified, log_files, verify_log};
pub use policy::{Layer, Policy};
pub use proxy::{bridge, serve_http, serve_stdio};
pub use replay::{Objection, Outcome, Place, Replay, Replayed, Subject};
pub use values::path::set_home;
pub use web::Listener;

/// A thread that panicked leaves nothing half done that matters more than going on.
fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}

/// A word that neither side of a connection can guess.
fn nonce() -> String {
    use std::hash::BuildHasher;
    format!("{:016x}", std::hash::RandomState::new().hash_one(std::time::Instant::now()))
}

fn private_folder(path: &std::path::Path) -> std::io::Result<()> {
    use std::os::unix::fs::DirBuilderExt;
    std::fs::DirBuilder::new().recursive(true).mode(0o700).create(path)
}

fn digest(bytes: impl AsRef<[u8]>) -> String {
    use sha2::Digest;
    data_encoding::HEXLOWER.encode(&sha2::Sha256::digest(bytes))
}

fn now_ms() -> u64 {
    std::time::UNIX_EPOCH.elapsed().map_or(0, |time| time.as_millis() as u64)
}

/// After this long without a call, a client is taken to be in a new conversation.
const IDLE_CONVERSATION: std::time::Duration = std::time::Duration::from_secs(30 * 60);
