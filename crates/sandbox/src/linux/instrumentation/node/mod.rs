//! Node's instrumentation, for which a server's JavaScript and TypeScript is rewritten before it starts.
//!
//! Each copy is named after the SHA-256 of its original. Our code in Node hashes a module as it
//! is loaded, so it never runs a stale copy, and a target can find only the copies of files that
//! it can already read.

mod comparisons;
mod discover;
pub(crate) mod rewrite;

use std::fs::{self, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use sha2::{Digest, Sha256};

use super::instrumenter::{Instrumenter, Rewritten, embed};
use super::isolate;
use super::scratch::Scratch;

const FILE_TIMEOUT_SECONDS: u32 = 10;
const TOTAL_TIMEOUT: Duration = Duration::from_secs(20);

pub(super) const INSTRUMENTER: Instrumenter = Instrumenter {
    sources: embed![
        "node/comparisons.cjs",
        "node/hits.cjs",
        "node/loading.cjs",
        "node/misses.cjs",
        "node/notes.cjs",
        "node/own-code.cjs",
        "node/own-use.cjs",
        "node/packages.cjs",
        "node/preload.cjs",
        "node/replies.cjs",
        "node/stack.cjs",
        "node/watch/deserializing.cjs",
        "node/watch/evaluation.cjs",
        "node/watch/hashing.cjs",
        "node/watch/nonces.cjs",
        "node/watch/pollution.cjs",
        "node/watch/queries.cjs",
        "node/watch/randomness.cjs",
        "node/watch/sites.cjs",
        "node/watch/sql.cjs",
        "node/watch/variables.cjs",
        "node/wrapping.cjs",
    ],
    variable: "NODE_OPTIONS",
    entry: "--require /.toolcanary/instrumentation/node/preload.cjs",
    separator: ' ',
    refusing_options: &["--permission", "--experimental-permission"],
    rewrite: Some(rewrite_all),
};

fn rewrite_all(own_code: &[PathBuf], cache: Option<&Path>, warnings: &mut Vec<String>) -> Option<Rewritten> {
    let found = discover::scripts(own_code);
    if found.is_partial {
        let warning = "the server's folder is too large to cover in full; some scripts run without coverage";
        warnings.push(warning.to_owned());
    }
    if found.scripts.is_empty() {
        return None;
    }
    match write_copies(&found.scripts, cache, warnings) {
        Ok(scratch) => Some(Rewritten { scratch, inside: "/.toolcanary/rewritten" }),
        Err(error) => {
            warnings.push(format!("JavaScript runs without coverage: {error}"));
            None
        }
    }
}

fn write_copies(
    scripts: &[PathBuf],
    cache: Option<&Path>,
    warnings: &mut Vec<String>,
) -> io::Result<Scratch> {
    let scratch = Scratch::new(cache)?;
    let folder = scratch.folder();
    let deadline = Instant::now() + TOTAL_TIMEOUT;
    let results =
        isolate::each(scripts, FILE_TIMEOUT_SECONDS, deadline, |it| write_copy(it, &folder).is_some())?;
    let mut failed = scripts.iter().enumerate().filter(|(index, _)| results.get(*index) != Some(&true));
    if let Some(first) = failed.next().map(|(_, script)| script.display()) {
        warnings.push(match failed.count() {
            0 => format!("{first} could not be rewritten, and runs without coverage"),
            more => format!("{first} and {more} more could not be rewritten, and run without coverage"),
        });
    }
    Ok(scratch)
}

/// Runs in a forked child, so it must not log.
fn write_copy(script: &Path, folder: &Path) -> Option<()> {
    let source = fs::read_to_string(script).ok()?;
    let extension = script.extension().unwrap_or_default();
    let digest = Sha256::digest(&source);
    let first_slot = u16::from_be_bytes([digest[0], digest[1]]);
    let copy = rewrite::with_hits(&source, extension.to_str()?, first_slot)?;
    if copy.len() == source.len() {
        return Some(());
    }
    let name = data_encoding::HEXLOWER.encode(&digest);
    // A copy that was cut short must never be loaded.
    let mut unfinished = tempfile::NamedTempFile::new_in(folder).ok()?;
    unfinished.write_all(copy.as_bytes()).ok()?;
    unfinished.as_file().set_permissions(Permissions::from_mode(0o644)).ok()?;
    unfinished.persist(folder.join(name).with_extension(extension)).ok()?;
    Some(())
}
