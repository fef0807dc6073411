//! Remembers, outside any project, what this user's own runs have saved. Only then may a saved finding name
//! mounts and variables, or a saved result stand for a test.

use std::path::PathBuf;

use serde::Serialize;

use crate::files::digest::digest;
use crate::files::folders;
use crate::files::state_dir::StateDir;

const SUBFOLDER: &str = "grants";

fn name_of(saved: &impl Serialize) -> Option<String> {
    // What cannot be written out must not share a record with others.
    serde_json::to_vec(saved).ok()?;
    Some(digest(saved))
}

fn record_of(saved: &impl Serialize) -> Option<PathBuf> {
    Some(folders::cache()?.join(SUBFOLDER).join(name_of(saved)?))
}

/// Records that this user's own run saved it. If that fails, it counts as a stranger's.
pub fn grant(saved: &impl Serialize) {
    if let Some(cache) = folders::cache()
        && let Some(name) = name_of(saved)
    {
        let _ = StateDir::of_user(&cache, SUBFOLDER).and_then(|dir| dir.write(&name, b""));
    }
}

pub fn revoke(saved: &impl Serialize) {
    if let Some(record) = record_of(saved) {
        let _ = std::fs::remove_file(record);
    }
}

pub fn is_granted(saved: &impl Serialize) -> bool {
    record_of(saved).is_some_and(|record| record.exists())
}
