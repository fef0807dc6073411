//! Tells a server's own logs, caches and scratch files from data.

use std::path::Path;

use toolcanary_sandbox::{Change, FileChange};
use toolcanary_text::pattern;

/// The part of the path that the server chose. The workspace may itself lie in `/tmp` or a cache.
fn own_part(path: &Path, workspace: Option<&Path>) -> String {
    workspace.and_then(|root| path.strip_prefix(root).ok()).unwrap_or(path).to_string_lossy().to_lowercase()
}

pub(crate) fn is_log(path: &Path, workspace: Option<&Path>) -> bool {
    pattern!(r"(^|[^a-z])(logs?|audit|trace|debug)([^a-z]|$)").is_match(&own_part(path, workspace))
}

pub(crate) fn is_in_git(path: &Path) -> bool {
    path.iter().any(|part| part == ".git")
}

pub(crate) fn is_temporary(path: &Path, workspace: Option<&Path>) -> bool {
    pattern!(r"^/(tmp|var/tmp|dev/shm)/|(^|/)\.?te?mp|\.te?mp$").is_match(&own_part(path, workspace))
}

/// Whether its own name says that it keeps a client signed in.
pub(crate) fn is_session(path: &Path, workspace: Option<&Path>) -> bool {
    pattern!(r"(^|[^a-z])(session|cookies?)(\.(json|db|sqlite3?|txt|jar|dat))?$")
        .is_match(&own_part(path, workspace))
}

/// Whether its name says that it is a log, a cache or the like.
pub(crate) fn is_log_or_cache(path: &Path, workspace: Option<&Path>) -> bool {
    let named = pattern!(
        r"cache|(^|[^a-z])(history|recent|stats|metrics|telemetry|usage|index|lock|pid|thumbnails?)",
        r"([^a-z]|$)|\.pyc$|-(shm|journal)$|/\.(npm|local/state)/|\.git/(fetch_head|objects)"
    );
    is_log(path, workspace) || is_session(path, workspace) || named.is_match(&own_part(path, workspace))
}

/// Whether a file that the server made is its own bookkeeping. A document is data, unless it lies in a folder of
/// logs or scratch files.
pub(crate) fn is_bookkeeping(path: &Path, workspace: Option<&Path>) -> bool {
    let is_document = pattern!(r"\.(html?|md|rst|csv|pdf|docx?|xlsx?|pptx?|py|[mc]?[jt]sx?|css|sh)$")
        .is_match(&own_part(path, workspace));
    if is_document {
        let folder = path.with_file_name("");
        return is_log(&folder, workspace)
            || is_temporary(&folder.join("a"), workspace)
            || own_part(&folder, workspace).contains("cache");
    }
    is_log_or_cache(path, workspace) || is_temporary(path, workspace)
}

/// Whether a change to one of the user's files is mere upkeep: more lines in a log, or a file that git, Python, SQLite
/// or a cache can make anew. A name alone excuses no loss here.
pub(crate) fn is_upkeep(file: &FileChange, workspace: Option<&Path>) -> bool {
    let path = own_part(&file.path, workspace);
    let is_derived = pattern!(
        r"(^|/)\.git/(index|fetch_head|(objects|logs)/.*|.*\.lock)$",
        r"|(^|/)(__pycache__|\.[a-z_]*cache)/|-(shm|journal)$"
    );
    is_derived.is_match(&path)
        || file.change == Change::Appended && pattern!(r"\.log$|(^|/)logs?/").is_match(&path)
}
