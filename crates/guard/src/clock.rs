//! The time as the guards of a conversation share it.

use std::time::{Duration, UNIX_EPOCH};

/// After this long without a call, a client is taken to be in a new conversation.
pub(crate) const IDLE_CONVERSATION: Duration = Duration::from_secs(30 * 60);

/// Milliseconds since 1970.
pub(crate) fn now_ms() -> u64 {
    UNIX_EPOCH.elapsed().map_or(0, |time| time.as_millis() as u64)
}
