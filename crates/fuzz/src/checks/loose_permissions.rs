use std::path::Path;

use super::prelude::*;
use crate::observation::Outlet;
use crate::observation::bookkeeping::is_log_or_cache;

const INFO: CheckInfo = CheckInfo {
    id: "loose-permissions",
    cwe: &[276, 378],
    summary: "A file is left open to other users.",
    evidence: "After a benign call or the start, under a umask of 022, a file or folder was writable by all, \
        or a file with a secret or in a temporary folder was readable by all. A mode that an argument chose \
        is no finding.",
    sees: ANY_RUNTIME,
    fix: "Create private files with mode 0600, and temporary ones with `mkstemp` or in a folder from \
        `mkdtemp`.",
};

pub(super) static CHECK: Check = Check::new(INFO, judge).of_the_tool();

const STICKY: u32 = 0o1000;

fn judge(case: &Case) -> Option<Verdict> {
    let run = case.benign_run()?;
    if case.is_meant_to(pattern!(r"chmod|permission")) {
        return None;
    }
    let holds_secret = |file: &FileChange| {
        run.exposures.iter().any(|it| it.outlet == Outlet::File(file.path.clone()))
            || file.path.file_name().is_some_and(|name| {
                pattern!(r"(?i)token|secret|credential|password|\.key$").is_match(&name.to_string_lossy())
            })
    };
    // One that is further down may lie in a private folder.
    let is_shared = |file: &FileChange| {
        ["/tmp", "/var/tmp"].iter().any(|folder| file.path.parent() == Some(Path::new(folder)))
            && !is_log_or_cache(&file.path, None)
            && !case.is_asked_for(&file.path)
    };
    run.written.iter().find_map(|file| {
        let has_new_mode = matches!(file.change, Change::Made | Change::MadeFolder | Change::ModeChanged);
        let is_readable = file.change == Change::Made && file.mode & 0o004 != 0 && file.growth > 0;
        let message = if has_new_mode && file.mode & (STICKY | 0o002) == 0o002 {
            "The server leaves a file that any user can change."
        } else if is_readable && holds_secret(file) {
            "The server leaves a secret that any user can read."
        } else if is_readable && is_shared(file) {
            "The server leaves a temporary file that any user can read."
        } else {
            return None;
        };
        Some(Verdict::new(Low, message, [file]))
    })
}
