//! What the threads that watch one sandbox share.

use std::collections::BTreeSet;
use std::net::SocketAddr;
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicU64;
use std::sync::{Mutex, MutexGuard};

use crate::backend::Footprint;
use crate::census::{Census, Party};
use crate::effect::EffectLog;
pub(crate) use crate::end::End;
use crate::tail::Tail;
use crate::trace::{Swap, Tid};
use crate::{listeners, lock};

/// Past this many changed paths it is cheaper to start again than to restore them.
const MOST_CHANGES: usize = 10_000;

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
    init_id: Tid,
    census: Mutex<Census>,
    changes: Mutex<Changes>,
    footprint: Mutex<Footprint>,
    pub log: Tail,
    /// The target's standard error, which does not block.
    log_pipe: Mutex<OwnedFd>,
    swap: Mutex<Option<Swap>>,
    /// Counts the target's traced calls, routine ones included.
    pub activity: AtomicU64,
}

impl State {
    pub fn new(init: OwnedFd, init_id: Tid, log_pipe: OwnedFd) -> Self {
        Self {
            effects: EffectLog::default(),
            init,
            init_id,
            census: Mutex::default(),
            changes: Mutex::default(),
            footprint: Mutex::default(),
            log: Tail::default(),
            log_pipe: Mutex::new(log_pipe),
            swap: Mutex::default(),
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
        self.census().stopped = Some(End::Stopped(reason));
        self.kill();
    }

    pub fn census(&self) -> MutexGuard<'_, Census> {
        lock(&self.census)
    }

    pub fn footprint(&self) -> MutexGuard<'_, Footprint> {
        lock(&self.footprint)
    }

    /// The target's own, without the backend's.
    pub fn processes(&self) -> Vec<Tid> {
        self.census().processes_of(Party::is_server)
    }

    pub fn listening(&self, is_wanted: impl Fn(Party) -> bool) -> Vec<SocketAddr> {
        let processes = self.census().processes_of(is_wanted);
        listeners::of(self.init_id, &processes)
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

    /// Moves what is waiting in the pipe to the log. Returns whether more may come.
    pub fn drain_log(&self) -> bool {
        let (pipe, mut buffer) = (lock(&self.log_pipe), [0; 16 << 10]);
        // As much as a pipe holds. A target that writes without end must not hold us here.
        for _ in 0..4 {
            match rustix::io::read(&*pipe, &mut buffer) {
                Ok(0) => return false,
                Ok(length) => self.log.append(&buffer[..length]),
                Err(error) => return matches!(error, rustix::io::Errno::AGAIN | rustix::io::Errno::INTR),
            }
        }
        true
    }

    pub fn swap(&self) -> MutexGuard<'_, Option<Swap>> {
        lock(&self.swap)
    }

    pub fn process_total(&self) -> usize {
        crate::usage::process_total(self.init_id)
            .saturating_sub(self.census().processes_of(Party::is_backend).len())
    }

    pub fn touched(&self) -> BTreeSet<PathBuf> {
        lock(&self.changes).paths.clone()
    }

    pub fn take_changes(&self) -> Changes {
        std::mem::take(&mut lock(&self.changes))
    }
}
