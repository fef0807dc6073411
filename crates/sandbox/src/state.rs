//! What the threads that watch one sandbox share.

use std::collections::BTreeSet;
use std::fmt;
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::sync::atomic::AtomicU64;

use crate::effect::EffectLog;
use crate::lock;
use crate::trace::Tid;

/// Past this many changed paths it is cheaper to start again than to restore them.
const MOST_CHANGES: usize = 10_000;
const LOG_TAIL_BYTES: usize = 8 << 10;

/// How the user's command ended.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum End {
    Exited(i32),
    Signalled(i32),
    /// The sandbox ended it for passing a limit, so this is no crash of its own.
    Stopped(String),
}

impl fmt::Display for End {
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

#[derive(Default)]
pub(crate) struct Changes {
    pub paths: BTreeSet<PathBuf>,
    /// Files opened for writing, which can go on changing without another traced call.
    pub opened: BTreeSet<PathBuf>,
    pub overflowed: bool,
}

pub(crate) struct State {
    pub effects: EffectLog,
    /// A pidfd of the sandbox's first process, whose death takes all others with it.
    init: OwnedFd,
    processes: Mutex<BTreeSet<Tid>>,
    changes: Mutex<Changes>,
    end: Mutex<Option<End>>,
    log_tail: Mutex<Vec<u8>>,
    /// Counts traced calls, routine ones included.
    pub activity: AtomicU64,
}

impl State {
    pub fn new(init: OwnedFd) -> Self {
        Self {
            effects: EffectLog::default(),
            init,
            processes: Mutex::default(),
            changes: Mutex::default(),
            end: Mutex::default(),
            log_tail: Mutex::default(),
            activity: AtomicU64::new(0),
        }
    }

    pub fn init(&self) -> &OwnedFd {
        &self.init
    }

    pub fn kill(&self) {
        let _ = rustix::process::pidfd_send_signal(&self.init, rustix::process::Signal::KILL);
    }

    pub fn stop(&self, reason: String) {
        *lock(&self.end) = Some(End::Stopped(reason));
        self.kill();
    }

    pub fn command_ended(&self, end: End) {
        lock(&self.end).get_or_insert(end);
    }

    pub fn end(&self) -> Option<End> {
        lock(&self.end).clone()
    }

    pub fn process_started(&self, process: Tid) {
        lock(&self.processes).insert(process);
    }

    pub fn process_ended(&self, process: Tid) {
        lock(&self.processes).remove(&process);
    }

    pub fn processes(&self) -> Vec<Tid> {
        lock(&self.processes).iter().copied().collect()
    }

    pub fn note_change(&self, path: &Path, opened: bool) {
        let mut changes = lock(&self.changes);
        if changes.paths.len() >= MOST_CHANGES {
            changes.overflowed = true;
            return;
        }
        changes.paths.insert(path.to_owned());
        if opened {
            changes.opened.insert(path.to_owned());
        }
    }

    pub fn take_changes(&self) -> Changes {
        std::mem::take(&mut lock(&self.changes))
    }

    pub fn append_log(&self, bytes: &[u8]) {
        let mut tail = lock(&self.log_tail);
        tail.extend_from_slice(bytes);
        let excess = tail.len().saturating_sub(LOG_TAIL_BYTES);
        tail.drain(..excess);
    }

    pub fn take_log(&self) -> String {
        String::from_utf8_lossy(&std::mem::take(&mut *lock(&self.log_tail))).into_owned()
    }
}
