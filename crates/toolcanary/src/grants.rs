//! Remembers, outside any project, what this user's own runs have saved. Only then may a saved finding name
//! mounts and variables, or a saved result stand for a test.

use std::path::PathBuf;

use serde::Serialize;

use crate::folders;
use crate::state::digest;

fn record_of(saved: &impl Serialize) -> Option<PathBuf> {
    // What cannot be written out must not share a record with others.
    serde_json::to_vec(saved).ok()?;
    Some(folders::cache()?.join("grants").join(digest(saved)))
}

/// If it cannot be recorded, it counts as a stranger's.
pub fn grant(saved: &impl Serialize) {
    if let Some(record) = record_of(saved) {
        let _ = record.parent().map(std::fs::create_dir_all);
        let _ = std::fs::write(record, "");
    }
}

pub fn revoke(saved: &impl Serialize) {
    let _ = record_of(saved).map(std::fs::remove_file);
}

pub fn is_granted(saved: &impl Serialize) -> bool {
    record_of(saved).is_some_and(|record| record.exists())
}
