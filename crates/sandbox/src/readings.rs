//! What a sandbox hands to its user, besides effects.

use std::collections::HashSet;
use std::fmt;
use std::os::fd::OwnedFd;
use std::path::PathBuf;
use std::time::{Duration, Instant};

/// The target's standard input and output.
pub struct Pipes {
    pub to_target: OwnedFd,
    pub from_target: OwnedFd,
}

/// A file that the target changed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FileChange {
    pub path: PathBuf,
    pub change: Change,
    pub mode: u32,
    /// By how many bytes it grew.
    pub growth: u64,
    /// What was appended, or else all of it. Of a large file it is the end, and after many files nothing.
    pub content: Vec<u8>,
}

/// What became of a file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Change {
    Made,
    MadeFolder,
    MadeLink,
    Appended,
    Rewritten,
    Removed,
    ModeChanged,
}

/// How far a reset got.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reset {
    Clean,
    /// A changed file is still open, so it was left as it is. A restart would restore it.
    OpenFileChanged,
    /// The files cannot be put back; the sandbox must be started again.
    Failed,
}

/// What the target holds at one moment.
#[derive(Clone, Copy, Debug, Default)]
pub struct Usage {
    /// With those that have ended and were never waited for.
    pub processes: u64,
    pub descriptors: u64,
    pub memory_bytes: u64,
}

/// How the user's command ended.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Exit {
    Exited(i32),
    Signalled(i32),
    /// The sandbox ended it for passing a limit, so this is no crash of its own.
    Stopped(StopReason),
}

/// Why the sandbox ended a target.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum StopReason {
    #[error("it used more than {mebibytes} MiB of memory")]
    Memory { mebibytes: u64 },
    #[error("it wrote more than {mebibytes} MiB")]
    Disk { mebibytes: u64 },
    #[error("it made more than {0} files")]
    Files(u64),
    #[error("it started more than {0} processes and threads")]
    Tasks(u64),
    #[error("it tried to reach the host's socket {0}")]
    HostSocket(PathBuf),
    #[error("its output could not be read: {0}")]
    UnreadOutput(String),
}

impl Exit {
    /// Whether it was stopped for the bytes that it took, of memory or disk. Files and tasks do not count.
    pub fn is_over_limit(&self) -> bool {
        matches!(self, Self::Stopped(StopReason::Memory { .. } | StopReason::Disk { .. }))
    }
}

impl fmt::Display for Exit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Exited(status) => write!(f, "exited with status {status}"),
            Self::Signalled(signal) => match signal_hook::low_level::signal_name(*signal) {
                Some(name) => write!(f, "was killed by {name}"),
                None => write!(f, "was killed by signal {signal}"),
            },
            Self::Stopped(reason) => write!(f, "was stopped by the sandbox: {reason}"),
        }
    }
}

/// What [`crate::Sandbox::has_slow_children`] remembers between its looks at one call.
pub struct ChildWatch {
    pub(crate) call_began: Instant,
    /// The CPU time of the call's children, if all slept at the last look.
    pub(crate) resting_at: Option<Duration>,
    pub(crate) asked_to_end: HashSet<i32>,
}

impl ChildWatch {
    pub fn since(call_began: Instant) -> Self {
        Self { call_began, resting_at: None, asked_to_end: HashSet::new() }
    }
}
