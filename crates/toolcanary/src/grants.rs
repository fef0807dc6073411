//! Remembers, outside any project, which launches the user typed. A saved finding may name mounts and
//! variables only if it was this user's own run that saved them.

use std::path::PathBuf;

use crate::folders;
use crate::saved::Launch;
use crate::state::digest;

fn record_of(launch: &Launch) -> Option<PathBuf> {
    // A launch that cannot be written out must not share a record with others.
    serde_json::to_vec(launch).ok()?;
    Some(folders::cache()?.join("grants").join(digest(launch)))
}

/// If it cannot be recorded, a replay asks for the command again.
pub fn grant(launch: &Launch) {
    if let Some(record) = record_of(launch) {
        let _ = record.parent().map(std::fs::create_dir_all);
        let _ = std::fs::write(record, "");
    }
}

pub fn is_granted(launch: &Launch) -> bool {
    record_of(launch).is_some_and(|record| record.exists())
}
