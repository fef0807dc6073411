//! Drains a target's log, and stops a target that passes the caps which the kernel cannot hold.

use std::os::fd::OwnedFd;
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec, poll};

use super::state::SharedState;
use crate::limits::{Limits, SHARED_MEMORY_BYTES};
use crate::linux::fs::root::Root;
use crate::linux::processes::usage;
use crate::readings::StopReason;

const INTERVAL: Duration = Duration::from_millis(100);

/// Runs until the sandbox is gone.
pub(crate) fn watch(log: OwnedFd, state: &SharedState, root: &Root, limits: Limits) {
    let timeout = Timespec { tv_sec: 0, tv_nsec: INTERVAL.subsec_nanos().into() };
    let mut log_is_open = true;
    let mut checked = Instant::now();
    loop {
        let mut watched = [PollFd::new(&state.init, PollFlags::IN), PollFd::new(&log, PollFlags::IN)];
        let _ = poll(&mut watched[..1 + usize::from(log_is_open)], Some(&timeout));
        if !watched[1].revents().is_empty() {
            log_is_open = state.drain_log();
        } else if !watched[0].revents().is_empty() {
            return;
        }
        if checked.elapsed() >= INTERVAL {
            if let Some(reason) = broken_limit(state, root, limits) {
                state.stop(reason);
            }
            checked = Instant::now();
        }
    }
}

fn broken_limit(state: &SharedState, root: &Root, limits: Limits) -> Option<StopReason> {
    let processes = state.table.lock().processes_of(|_| true);
    let disk = root.usage();
    if usage::memory_exceeds(&processes, limits.memory_bytes) {
        Some(StopReason::Memory { mebibytes: limits.memory_bytes >> 20 })
    } else if disk.files > limits.files {
        Some(StopReason::Files(limits.files))
    } else if disk.bytes > limits.disk_bytes + SHARED_MEMORY_BYTES {
        // Only a bubblewrap that cannot size a tmpfs lets it get this far.
        Some(StopReason::Disk { mebibytes: limits.disk_bytes >> 20 })
    } else if usage::tasks(&processes) > limits.tasks {
        // The kernel exempts root's own uid, which a namespace may leave us no way out of.
        Some(StopReason::Tasks(limits.tasks))
    } else {
        None
    }
}
