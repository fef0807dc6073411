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

/// How our code gets into the processes of one runtime.
pub(super) struct Instrumenter {
    /// The files to put in the [`INSTRUMENTATION_FOLDER`], by name.
    pub sources: &'static [(&'static str, &'static str)],
    /// The variable that makes the interpreter load them. It holds a list, in which `entry` goes first.
    pub variable: &'static str,
    pub entry: &'static str,
    pub separator: char,
    /// The options under which a command would refuse to load them, and then to start.
    pub refusing_options: &'static [&'static str],
    pub rewrite: Option<Rewrite>,
}

/// Rewrites the server's code ahead of time, where that cannot be done inside.
type Rewrite =
    fn(own_code: &[PathBuf], cache: Option<&Path>, warnings: &mut Vec<String>) -> Option<Rewritten>;

/// A folder of rewritten code, and where to mount it.
pub(super) struct Rewritten {
    pub scratch: Scratch,
    pub inside: &'static str,
}
