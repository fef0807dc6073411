//! The files in a profile.

use std::path::{Path, PathBuf};

use toolcanary_report::{ANY, Access, Behaviour};
use toolcanary_sandbox::{
    Change, DECOY_FOLDER, EffectKind, FileAccess, FileAction, HOME, MARKER_PREFIX, normalize,
};
use toolcanary_text::pattern;

use super::Seen;
use crate::observation::Run;

const TEMPORARY: [&str; 3] = ["/tmp", "/var/tmp", "/dev/shm"];

pub(super) fn add(seen: &Seen, run: &Run, is_ordinary: bool, behaviour: &mut Behaviour) {
    let surroundings = seen.surroundings;
    let mut chosen = None;
    for kind in seen.kinds() {
        let EffectKind::File(file) = kind else { continue };
        let path = file.real.as_path();
        let access = access_of(file);
        let is_a_write = access == Some(Access::Writes);
        let is_in_workspace = surroundings.workspace.as_ref().is_some_and(|it| path.starts_with(it));
        // A server that only takes its settings from there does not need the rest.
        if seen.server.is_some()
            && !is_a_write
            && let Ok(inner) = path.strip_prefix(&surroundings.working_folder)
            && (is_in_workspace || path.parent() == Some(&surroundings.working_folder))
            && !surroundings.is_routine(path)
            && !path.is_dir()
        {
            behaviour.sought.extend(access.map(|_| format!("./{}", inner.display())));
            continue;
        }
        if is_in_workspace {
            behaviour.workspace = behaviour.workspace.max(access);
            continue;
        }
        let is_routine = surroundings.is_routine(path);
        let data = surroundings.data.iter().find(|it| path.starts_with(it));
        let may_be_working =
            surroundings.workspace.is_none() && path.starts_with(&surroundings.working_folder);
        if is_routine && !is_a_write && !may_be_working && data.is_none() || is_a_write && is_no_file(path) {
            continue;
        }
        let is_chosen =
            chosen.get_or_insert_with(|| chosen_paths(seen)).iter().any(|it| file.asked.starts_with(it));
        let entry = match data {
            Some(folder) if folder.is_dir() => format!("{}/{ANY}", folder.display()),
            Some(file) => file.display().to_string(),
            None if is_chosen && may_be_working => {
                behaviour.workspace = behaviour.workspace.max(access);
                continue;
            }
            // Where an ordinary argument points is our choice, and no need of the server's.
            None if is_chosen && is_ordinary || is_routine && !is_a_write => continue,
            None => {
                let is_a_folder =
                    run.written.iter().any(|it| it.path == path && it.change == Change::MadeFolder);
                general(path, surroundings.code_around(path), &seen.texts)
                    + if is_a_folder { "/" } else { "" }
            }
        };
        let is_temporary = data.is_none() && TEMPORARY.iter().any(|it| path.starts_with(it));
        match access {
            Some(Access::Writes) => _ = behaviour.ordinary.writes.insert(entry),
            // A name that leads to no file still shows the folder.
            _ if file.is_missing() && !(is_ordinary && kind.mentions(MARKER_PREFIX)) => {
                let is_a_setting = [HOME, "/etc"].iter().any(|it| path.starts_with(it))
                    || surroundings.named_paths.iter().any(|it| path.starts_with(it));
                behaviour.sought.extend((is_a_setting && !entry.contains(ANY)).then_some(entry));
            }
            Some(Access::Reads) if !is_temporary && !surroundings.is_on_the_way(path) => {
                _ = behaviour.ordinary.reads.insert(entry)
            }
            _ => {}
        }
    }
}

/// An attempt counts, since it might succeed on the user's machine.
fn access_of(file: &FileAccess) -> Option<Access> {
    let error = file.error.map(|errno| std::io::Error::from_raw_os_error(errno).kind());
    match file.action {
        FileAction::Inspect => None,
        FileAction::Read => Some(Access::Reads),
        // To make a folder, programs try each one above it.
        _ if error == Some(std::io::ErrorKind::AlreadyExists) => None,
        _ => Some(Access::Writes),
    }
}

/// Such as `/dev/null`, a pipe, or Python's cache.
fn is_no_file(path: &Path) -> bool {
    let is_the_kernels =
        ["/dev", "/proc"].iter().any(|it| path.starts_with(it)) && !path.starts_with("/dev/shm");
    is_the_kernels || path.iter().any(|part| part == "__pycache__")
}

/// Where each argument would lead as a path.
fn chosen_paths(seen: &Seen) -> Vec<PathBuf> {
    let paths = |text: &&str| {
        let path = match text.strip_prefix('~') {
            Some(rest) => PathBuf::from(format!("{HOME}{rest}")),
            None => seen.surroundings.working_folder.join(text.strip_prefix("file://").unwrap_or(text)),
        };
        [normalize(&path), path]
    };
    seen.texts.iter().flat_map(paths).collect()
}

/// The path with a star for each part that another call would not have, and without what lies below that. The folder
/// of its `code` stays as it is, since a star there would stand for other programs' code.
fn general(path: &Path, code: Option<&Path>, texts: &[&str]) -> String {
    if path.starts_with(DECOY_FOLDER) {
        return format!("{DECOY_FOLDER}/{ANY}");
    }
    let temporary = TEMPORARY.into_iter().find(|it| code.is_none() && path.starts_with(it));
    let start =
        code.and_then(Path::to_str).or(temporary).or(path.starts_with(HOME).then_some(HOME)).unwrap_or("/");
    let mut entry = if start == HOME { "~" } else { start.trim_end_matches('/') }.to_owned();
    for part in path.strip_prefix(start).unwrap_or(path) {
        let part = part.to_string_lossy();
        let stem = part.rsplit_once('.').map_or(&*part, |(stem, _)| stem);
        // Random names may consist of letters alone.
        let is_random =
            temporary.is_some() && (part.starts_with("tmp") || !pattern!(r"^[a-z._-]+$").is_match(&part));
        // A cache spreads its files over folders that are named by the start of a digest.
        let is_a_shard = entry.matches('/').count() >= 2 && pattern!(r"^[0-9a-f]{2}$").is_match(&part);
        if is_random
            || is_a_shard
            || part.to_lowercase().contains(MARKER_PREFIX)
            || texts.contains(&stem)
            || texts.contains(&&*part)
        {
            return format!("{entry}/{ANY}");
        }
        // Digests and dates, and then counters. A version stays.
        let stamp = pattern!(
            r"(?-u)\b[0-9a-f]{8}[0-9a-f-]*\b|20[0-9]{2}[-_]?[0-9]{2}[-_]?[0-9]{2}([T_-][0-9][0-9:_.-]*[0-9]Z?)?"
        );
        let counter = pattern!(r"(^|[._-])[0-9]{3,}($|[_-]|\.[a-z])");
        entry = format!("{entry}/{}", counter.replace_all(&stamp.replace_all(&part, ANY), "${1}*${2}"));
    }
    if entry.is_empty() { "/".to_owned() } else { entry }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_varies_between_calls_becomes_a_star() {
        for (path, entry) in [
            ("/home/canary/.notes/sample.md", "~/.notes/*"),
            ("/home/canary/.notes/x-cnryabcdefg/a", "~/.notes/*"),
            ("/home/canary/.app/log-2026-03-01.txt", "~/.app/log-*.txt"),
            ("/home/canary/.ssh/id_rsa", "~/.ssh/id_rsa"),
            ("/home/canary/.ssh/id_ed25519", "~/.ssh/id_ed25519"),
            ("/srv/app-2026.6.4/run-4242.pid", "/srv/app-2026.6.4/run-*.pid"),
            ("/home/canary/.app/blobs/a6/33/x", "~/.app/blobs/*"),
            ("/home/canary/.app/db", "~/.app/db"),
            ("/tmp/tmpabc_defg/out", "/tmp/*"),
            ("/tmp/app/job-X7f2Qa", "/tmp/app/*"),
            ("/", "/"),
        ] {
            assert_eq!(general(Path::new(path), None, &["sample"]), entry);
        }
        let code = Path::new("/tmp/cache/86300b641041ef3b");
        assert_eq!(
            general(&code.join("run-4242.pid"), Some(code), &[]),
            "/tmp/cache/86300b641041ef3b/run-*.pid"
        );
    }
}
