//! The interface behind which each runtime's instrumentation stands.

use std::path::{Path, PathBuf};

use super::scratch::Scratch;

/// Where the instrumentation is inside a sandbox. It finds the map and the rewritten scripts by relative
/// paths.
pub(super) const INSTRUMENTATION_FOLDER: &str = "/.toolcanary/instrumentation";

/// Pairs the names of files in this crate's `instrumentation` folder with their text.
macro_rules! embed {
    ($($name:literal),* $(,)?) => {
        &[$(($name, include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/instrumentation/", $name)))),*]
    };
}
pub(super) use embed;

/// Gets our code into the processes of one runtime.
pub(super) trait Instrumenter: Sync {
    /// The files to put in the [`INSTRUMENTATION_FOLDER`], by name.
    fn sources(&self) -> &'static [(&'static str, &'static str)];

    /// What makes the interpreter load them.
    fn preload(&self) -> Preload;

    /// Whether a command would refuse to load them, and then to start.
    fn is_refused_by(&self, _argv: &[String]) -> bool {
        false
    }

    /// Rewrites the server's code ahead of time, if that cannot be done inside.
    fn rewrite(
        &self,
        _own_code: &[PathBuf],
        _cache: Option<&Path>,
        _warnings: &mut Vec<String>,
    ) -> Option<Rewritten> {
        None
    }
}

/// An entry to put first in a variable that holds a list.
pub(super) struct Preload {
    pub variable: &'static str,
    pub entry: String,
    pub separator: char,
}

/// A folder of rewritten code, and where to mount it.
pub(super) struct Rewritten {
    pub scratch: Scratch,
    pub inside: &'static str,
}
