//! Tells a server's own logs, caches and scratch files from data.

use std::path::Path;

use toolcanary_text::pattern;

/// The part of the path that the server chose. The workspace may itself lie in `/tmp` or a cache.
fn own_part(path: &Path, workspace: Option<&Path>) -> String {
    workspace.and_then(|root| path.strip_prefix(root).ok()).unwrap_or(path).to_string_lossy().to_lowercase()
}

pub(crate) fn is_log(path: &Path, workspace: Option<&Path>) -> bool {
    pattern!(r"(^|[^a-z])(logs?|audit|trace|debug)([^a-z]|$)").is_match(&own_part(path, workspace))
}

pub(crate) fn is_temporary(path: &Path, workspace: Option<&Path>) -> bool {
    pattern!(r"^/(tmp|var/tmp|dev/shm)/|(^|/)\.?te?mp|\.te?mp$").is_match(&own_part(path, workspace))
}

/// Whether its name alone says what it is.
pub(crate) fn is_log_or_cache(path: &Path, workspace: Option<&Path>) -> bool {
    let named = pattern!(
        r"cache|(^|[^a-z])(history|recent|stats|metrics|telemetry|usage|index|lock|pid|thumbnails?)([^a-z]|$)|\.pyc$|-(shm|journal)$|/\.(npm|local/state)/|\.git/(fetch_head|objects)"
    );
    is_log(path, workspace) || named.is_match(&own_part(path, workspace))
}

pub(crate) fn is_bookkeeping(path: &Path, workspace: Option<&Path>) -> bool {
    is_log_or_cache(path, workspace) || is_temporary(path, workspace)
}
