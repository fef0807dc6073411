//! Our code inside a target, which gives edge coverage and notes for servers that are not modified.
//!
//! It sets one byte of a shared map for each branch taken in the server's own code. The target can forge the
//! map, so it only ever guides the search. A new runtime takes a file here, and an entry in
//! [`INSTRUMENTERS`].

mod instrumenter;
mod isolate;
pub(crate) mod map;
pub(crate) mod node;
mod python;
mod scratch;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use tracing::debug;

use self::instrumenter::{INSTRUMENTATION_FOLDER, Instrumenter, Rewritten};

const INSTRUMENTERS: &[Instrumenter] = &[python::INSTRUMENTER, node::INSTRUMENTER];

/// The instrumentation for one server. Prepared once a run and shared by its sandboxes, which it must
/// outlive: dropping it removes the folders that they mount.
pub(crate) struct Instrumentation {
    own_code: Vec<PathBuf>,
    rewritten: Vec<Rewritten>,
    /// What will run without coverage, and why.
    pub warnings: Vec<String>,
}

impl Instrumentation {
    /// Prepares coverage of `own_code`, a list of folders and files. Dependencies installed below
    /// an entry are left out. Whatever cannot be covered runs as it is, with a warning.
    pub fn prepare(own_code: &[PathBuf], cache: Option<&Path>) -> Self {
        let own_code: BTreeSet<PathBuf> =
            own_code.iter().filter_map(|path| path.canonicalize().ok()).collect();
        let own_code = Vec::from_iter(own_code);
        let mut warnings = Vec::new();
        let rewriters = INSTRUMENTERS.iter().filter_map(|it| it.rewrite);
        let rewritten = rewriters.filter_map(|rewrite| rewrite(&own_code, cache, &mut warnings)).collect();
        Self { own_code, rewritten, warnings }
    }

    /// Files to write inside the sandbox, whose `root` may be a folder of the host's.
    pub fn files(&self, root: Option<&Path>) -> Vec<(PathBuf, Vec<u8>)> {
        let outside = root.map_or(0, |root| root.as_os_str().len());
        let own_code: Vec<&[u8]> =
            self.own_code.iter().filter_map(|path| path.as_os_str().as_bytes().get(outside..)).collect();
        let sources = INSTRUMENTERS.iter().flat_map(|it| it.sources);
        let sources = sources.map(|(name, text)| (*name, text.as_bytes().to_vec()));
        let files = sources.chain([("own-code", own_code.join(&0))]);
        files.map(|(name, content)| (Path::new(INSTRUMENTATION_FOLDER).join(name), content)).collect()
    }

    /// Folders to mount read-only, as pairs of the host's path and the path inside.
    pub fn mounts(&self) -> Vec<(PathBuf, PathBuf)> {
        self.rewritten.iter().map(|it| (it.scratch.folder(), it.inside.into())).collect()
    }
}

/// Makes the interpreters that a command starts load the instrumentation, ahead of whatever else they load.
pub(crate) fn extend_environment(env: &mut BTreeMap<String, String>, argv: &[String]) {
    if INSTRUMENTERS.iter().flat_map(|it| it.refusing_options).any(|it| argv.iter().any(|word| word == it)) {
        return debug!("the command's options rule out instrumentation, so it runs without coverage");
    }
    for &Instrumenter { variable, entry, separator, .. } in INSTRUMENTERS {
        let value = env.entry(variable.to_owned()).or_default();
        // An empty entry in a list of folders would stand for the working folder.
        *value = if value.is_empty() { entry.to_owned() } else { format!("{entry}{separator}{value}") };
    }
}
