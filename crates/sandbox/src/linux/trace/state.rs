//! What the threads that watch one sandbox share.

use std::net::SocketAddr;
use std::os::fd::OwnedFd;
use std::sync::atomic::AtomicU64;

use parking_lot::Mutex;
use tracing::debug;

use super::swap::Swap;
use super::tail::LogTail;
use crate::effect::EffectLog;
use crate::linux::footprint::Footprint;
use crate::linux::fs::snapshot::Changes;
use crate::linux::processes::table::{Owner, ProcessTable};
use crate::linux::processes::{Tid, listeners, usage};
use crate::readings::{Exit, StopReason};

/// The state of one running sandbox, shared by its tracer, its watchdog, its listeners and its user.
pub(crate) struct SharedState {
    pub effects: EffectLog,
    /// A pidfd of the sandbox's first process, whose death takes all others with it.
    pub init: OwnedFd,
    init_id: Tid,
    pub table: Mutex<ProcessTable>,
    pub changes: Mutex<Changes>,
    pub footprint: Mutex<Footprint>,
    pub log: LogTail,
    /// The target's standard error, which does not block.
    log_pipe: Mutex<OwnedFd>,
    pub swap: Mutex<Option<Swap>>,
    /// Counts the target's traced calls, routine ones included.
    pub activity: AtomicU64,
}

impl SharedState {
    pub fn new(init: OwnedFd, init_id: Tid, log_pipe: OwnedFd) -> Self {
        Self {
            effects: EffectLog::default(),
            init,
            init_id,
            table: Mutex::default(),
            changes: Mutex::default(),
            footprint: Mutex::default(),
            log: LogTail::new("server"),
            log_pipe: Mutex::new(log_pipe),
            swap: Mutex::default(),
            activity: AtomicU64::new(0),
        }
    }

    pub fn kill(&self) {
        let _ = rustix::process::pidfd_send_signal(&self.init, rustix::process::Signal::KILL);
    }

    pub fn stop(&self, reason: StopReason) {
        debug!(%reason, "stopping the server");
        self.table.lock().stopped = Some(Exit::Stopped(reason));
        self.kill();
    }

    /// The target's own, without the backend's.
    pub fn processes(&self) -> Vec<Tid> {
        self.table.lock().processes_of(Owner::is_server)
    }

    pub fn listening(&self, is_wanted: impl Fn(Owner) -> bool) -> Vec<SocketAddr> {
        let processes = self.table.lock().processes_of(is_wanted);
        listeners::of(self.init_id, &processes)
    }

    /// Moves what is waiting in the pipe to the log. Returns whether more may come.
    pub fn drain_log(&self) -> bool {
        let pipe = self.log_pipe.lock();
        let mut buffer = [0; 16 << 10];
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

    pub fn process_total(&self) -> usize {
        let of_backend = self.table.lock().processes_of(Owner::is_backend).len();
        usage::process_total(self.init_id).saturating_sub(of_backend)
    }
}
