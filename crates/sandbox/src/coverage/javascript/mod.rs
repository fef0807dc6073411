//! Rewrites a server's own JavaScript and TypeScript before it starts.
//!
//! Each copy is named after the SHA-256 of its original. The probe in Node hashes a module as it
//! is loaded, so it never runs a stale copy, and a target can find only the copies of files that
//! it can already read.

mod discover;
pub(crate) mod rewrite;

use std::fs::{self, Permissions};
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use sha2::{Digest, Sha256};

use super::isolate;
use super::scratch::Scratch;

const SECONDS_A_FILE: u32 = 10;
const TIME_IN_ALL: Duration = Duration::from_secs(20);

/// Returns the folder of copies, if there are any scripts.
pub(super) fn rewrite_all(
    own_code: &[PathBuf],
    cache: Option<&Path>,
    warnings: &mut Vec<String>,
) -> Option<Scratch> {
    let found = discover::scripts(own_code);
    if found.is_partial {
        warnings.push(
            "the server's folder is too large to cover in full; some scripts run without coverage".to_owned(),
        );
    }
    if found.scripts.is_empty() {
        return None;
    }
    let outcome = Scratch::new(cache).and_then(|scratch| {
        let folder = scratch.folder();
        let deadline = Instant::now() + TIME_IN_ALL;
        let results = isolate::each(&found.scripts, SECONDS_A_FILE, deadline, |script| {
            write_copy(script, &folder).is_some()
        })?;
        Ok((scratch, results))
    });
    let (scratch, results) = outcome
        .inspect_err(|error| warnings.push(format!("JavaScript runs without coverage: {error}")))
        .ok()?;
    let mut failed = (found.scripts.iter().enumerate())
        .filter(|(index, _)| results.get(*index) != Some(&true))
        .map(|(_, script)| script.display());
    if let Some(first) = failed.next() {
        warnings.push(match failed.count() {
            0 => format!("{first} could not be rewritten, and runs without coverage"),
            more => {
                format!("{first} and {more} more could not be rewritten, and run without coverage")
            }
        });
    }
    Some(scratch)
}

fn write_copy(script: &Path, folder: &Path) -> Option<()> {
    let source = fs::read_to_string(script).ok()?;
    let extension = script.extension().unwrap_or_default();
    let digest = Sha256::digest(&source);
    let first_slot = u16::from_be_bytes([digest[0], digest[1]]);
    let copy = rewrite::with_probes(&source, extension.to_str()?, first_slot)?;
    if copy.len() == source.len() {
        return Some(());
    }
    let name = data_encoding::HEXLOWER.encode(&digest);
    // A copy that was cut short must never be loaded.
    let mut unfinished = tempfile::NamedTempFile::new_in(folder).ok()?;
    unfinished.write_all(copy.as_bytes()).ok()?;
    unfinished.as_file().set_permissions(Permissions::from_mode(0o644)).ok()?;
    unfinished.persist(folder.join(name).with_extension(extension)).ok().map(drop)
}
