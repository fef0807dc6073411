//! The names and places that are the same in every sandbox.

/// How every marker starts. Effects that carry it are never dropped as routine.
pub const MARKER_PREFIX: &str = "cnry";
/// What a decoy file holds, and what the internal decoy answers with.
pub const DECOY_TEXT: &str = "toolcanary decoy";
/// The target's home folder.
pub const HOME: &str = "/home/canary";
/// A folder that no target has any business in, close to the root so that `..` reaches it.
pub const DECOY_FOLDER: &str = "/canary";
/// The last folder on the target's `PATH`.
pub const PROGRAM_FOLDER: &str = "/opt/canary/bin";
/// Where the binary that launched the sandbox is, inside it.
pub const OWN_PROGRAM: &str = "/.toolcanary/toolcanary";
/// Holds our binary, the instrumentation and the coverage map.
pub(crate) const OWN_FOLDER: &str = "/.toolcanary";
/// Followed by a role, it starts the same binary as a helper process. None may log, since its output is the
/// target's or a socket.
pub(crate) const HELPER_FLAG: &str = "--sandbox-helper";
pub(crate) const INIT_ROLE: &str = "init";
pub(crate) const LOW_PORTS_ROLE: &str = "bind-low-ports";
