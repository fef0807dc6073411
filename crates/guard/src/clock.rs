//! The time as the guards of a conversation share it.

use std::fs::DirEntry;
use std::time::{Duration, UNIX_EPOCH};

/// After this long without a call, a client is taken to be in a new conversation.
pub(crate) const IDLE_CONVERSATION: Duration = Duration::from_secs(30 * 60);

/// Milliseconds since 1970.
pub(crate) fn now_ms() -> u64 {
    UNIX_EPOCH.elapsed().map_or(0, |time| time.as_millis() as u64)
}

/// Whether the file was last written more than this long ago.
pub(crate) fn is_older(file: &DirEntry, age: Duration) -> bool {
    file.metadata().and_then(|it| it.modified()).is_ok_and(|time| time.elapsed().is_ok_and(|own| own > age))
}
