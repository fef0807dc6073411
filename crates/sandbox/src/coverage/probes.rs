//! What a sandbox needs so that interpreters inside it load the probes.

use std::collections::{BTreeMap, BTreeSet};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::javascript;
use super::scratch::Scratch;

// The probes find one another, the map and the rewritten scripts by relative paths.
const PROBES_PATH: &str = "/.toolcanary/probes";
const REWRITTEN_PATH: &str = "/.toolcanary/rewritten";

macro_rules! embed {
    ($($name:literal),* $(,)?) => {
        &[$(($name, include_str!(concat!("../../probes/", $name)))),*]
    };
}

const SOURCES: &[(&str, &str)] = embed![
    "node/hits.cjs",
    "node/loading.cjs",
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
    "node/watch/randomness.cjs",
    "node/watch/sites.cjs",
    "node/watch/sql.cjs",
    "node/wrapping.cjs",
    "python/_toolcanary/__init__.py",
    "python/_toolcanary/audit.py",
    "python/_toolcanary/imports.py",
    "python/_toolcanary/loading.py",
    "python/_toolcanary/monitoring.py",
    "python/_toolcanary/notes.py",
    "python/_toolcanary/own_code.py",
    "python/_toolcanary/rewriting.py",
    "python/_toolcanary/slots.py",
    "python/_toolcanary/stack.py",
    "python/_toolcanary/watch/__init__.py",
    "python/_toolcanary/watch/deserializing.py",
    "python/_toolcanary/watch/environment.py",
    "python/_toolcanary/watch/evaluation.py",
    "python/_toolcanary/watch/hashing.py",
    "python/_toolcanary/watch/nonces.py",
    "python/_toolcanary/watch/randomness.py",
    "python/_toolcanary/watch/sites.py",
    "python/_toolcanary/watch/sql.py",
    "python/_toolcanary/wrapping.py",
    "python/sitecustomize.py",
];

/// The probes for one server. Prepared once a run and shared by its sandboxes, which it must
/// outlive: dropping it removes the folder that they mount.
#[derive(Debug)]
pub struct Probes {
    own_code: Vec<PathBuf>,
    rewritten: Option<Scratch>,
    warnings: Vec<String>,
}

impl Probes {
    /// Prepares coverage of `own_code`, a list of folders and files. Dependencies installed below
    /// an entry are left out. Whatever cannot be covered runs as it is, with a warning.
    pub fn prepare(own_code: &[PathBuf], cache: Option<&Path>) -> Self {
        let own_code: BTreeSet<PathBuf> =
            own_code.iter().filter_map(|path| path.canonicalize().ok()).collect();
        let own_code = Vec::from_iter(own_code);
        let mut warnings = Vec::new();
        let rewritten = javascript::rewrite_all(&own_code, cache, &mut warnings);
        Self { own_code, rewritten, warnings }
    }

    /// What will run without coverage, and why.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }

    /// Files to write inside the sandbox.
    pub(crate) fn files(&self) -> Vec<(PathBuf, Vec<u8>)> {
        let own_code: Vec<&[u8]> = self.own_code.iter().map(|path| path.as_os_str().as_bytes()).collect();
        SOURCES
            .iter()
            .map(|(name, source)| (*name, source.as_bytes().to_vec()))
            .chain([("own-code", own_code.join(&0))])
            .map(|(name, content)| (Path::new(PROBES_PATH).join(name), content))
            .collect()
    }

    /// Folders to mount read-only, as pairs of the host's path and the path inside.
    pub(crate) fn mounts(&self) -> Vec<(PathBuf, PathBuf)> {
        self.rewritten.iter().map(|scratch| (scratch.folder(), REWRITTEN_PATH.into())).collect()
    }

    /// Makes Python and Node load the probes ahead of whatever the user has them load.
    pub(crate) fn extend_environment(&self, env: &mut BTreeMap<String, String>) {
        let python = format!("{PROBES_PATH}/python");
        let node = format!("--require {PROBES_PATH}/node/preload.cjs");
        for (name, ours, separator) in [("PYTHONPATH", python, ':'), ("NODE_OPTIONS", node, ' ')] {
            let value = env.entry(name.to_owned()).or_default();
            // An empty entry in PYTHONPATH would stand for the working folder.
            *value = if value.is_empty() { ours } else { format!("{ours}{separator}{value}") };
        }
    }
}
