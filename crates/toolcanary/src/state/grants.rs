//! Remembers, outside any project, what this user's own runs have saved. Only then may a saved finding name
//! mounts and variables, or a saved result stand for a test.

use std::path::PathBuf;

use serde::Serialize;

use crate::files::digest::digest;
use crate::files::folders;
use crate::files::state_dir::StateDir;

const SHELF: &str = "grants";

fn name_of(saved: &impl Serialize) -> Option<String> {
    // What cannot be written out must not share a record with others.
    serde_json::to_vec(saved).ok()?;
    Some(digest(saved))
}

fn record_of(saved: &impl Serialize) -> Option<PathBuf> {
    Some(folders::cache()?.join(SHELF).join(name_of(saved)?))
}

/// If it cannot be recorded, it counts as a stranger's.
pub fn grant(saved: &impl Serialize) {
    if let (Some(cache), Some(name)) = (folders::cache(), name_of(saved)) {
        let _ = StateDir::of_user(&cache, SHELF).and_then(|shelf| shelf.write(&name, b""));
    }
}

pub fn revoke(saved: &impl Serialize) {
    let _ = record_of(saved).map(std::fs::remove_file);
}

pub fn is_granted(saved: &impl Serialize) -> bool {
    record_of(saved).is_some_and(|record| record.exists())
}
