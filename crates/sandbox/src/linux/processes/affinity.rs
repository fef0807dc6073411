//! Keeps a sandbox, its tracer and its user on one core.
//!
//! They only ever take turns, and each stop of the tracer is two such turns. Waking a thread on another core can
//! cost several times as much as switching to it on the same one.

use std::hash::{BuildHasher, RandomState};
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use rustix::process::Pid;
use rustix::thread::{CpuSet, gettid, sched_getaffinity, sched_getcpu, sched_setaffinity};

use super::Tid;
use super::usage::threads;

/// How often it looks for a quieter core. The kernel counts idle time in hundredths of a second.
const REVIEW_INTERVAL: Duration = Duration::from_millis(200);
/// A core is free if it was idle for this share of the time.
const FREE_SHARE: f64 = 0.7;

/// The cores that this process was given, from before any thread was pinned.
static ALLOWED: LazyLock<Option<CpuSet>> = LazyLock::new(|| sched_getaffinity(None).ok());

/// Where the threads that belong to one sandbox run.
pub(crate) struct Affinity {
    tracer: Pid,
    /// While they are pinned, the thread that uses the sandbox.
    user: Option<Pid>,
    reviewed: Instant,
    idle_times: Vec<(usize, Duration)>,
}

impl Affinity {
    /// Called on the tracer's thread before it starts anything, since a new thread is pinned if its maker is.
    pub fn of_tracer() -> Self {
        release(None);
        Self { tracer: gettid(), user: None, reviewed: Instant::now(), idle_times: Vec::new() }
    }

    /// Brings the calling thread and the others together, or moves them on to a free core. Mostly it does nothing.
    pub fn gather(&mut self, processes: impl FnOnce() -> Vec<Tid>) {
        let is_pinned = self.user.replace(gettid()) == self.user;
        let core = if is_pinned { self.free_core() } else { Some(sched_getcpu()) };
        let Some(core) = core.filter(|core| *core < CpuSet::MAX_CPU) else { return };
        let mut only = CpuSet::new();
        only.set(core);
        for thread in self.threads(&processes()) {
            // A thread may have ended, and pinning is only for speed.
            let _ = sched_setaffinity(thread, &only);
        }
    }

    /// Gives all of them every core back.
    pub fn scatter(&mut self, processes: impl FnOnce() -> Vec<Tid>) {
        if self.user.take().is_some() {
            self.threads(&processes()).for_each(release);
        }
    }

    /// `None` is the calling thread.
    fn threads(&self, processes: &[Tid]) -> impl Iterator<Item = Option<Pid>> {
        let inside = processes.iter().flat_map(|process| threads(*process)).filter_map(Pid::from_raw);
        inside.chain([self.tracer]).map(Some).chain([None])
    }

    /// Another sandbox on the same core sees the same free ones. So each moves only every other time, and to a
    /// random one, which soon parts them.
    fn free_core(&mut self) -> Option<usize> {
        let elapsed = self.reviewed.elapsed();
        if elapsed < REVIEW_INTERVAL {
            return None;
        }
        self.reviewed = Instant::now();
        let statistics = std::fs::read_to_string("/proc/stat").unwrap_or_default();
        let before = std::mem::replace(&mut self.idle_times, idle_times(&statistics));
        let mut free = Vec::new();
        for ((core, now), (_, earlier)) in self.idle_times.iter().zip(before) {
            if now.saturating_sub(earlier).div_duration_f64(elapsed) >= FREE_SHARE {
                free.push(*core);
            }
        }
        // A move costs what the core has cached, and gains something only if threads are queueing.
        let runnable = statistics.lines().find_map(|line| line.strip_prefix("procs_running ")?.parse().ok());
        if runnable.is_some_and(|count: usize| count <= self.idle_times.len() - free.len()) {
            return None;
        }
        let draw = RandomState::new().hash_one(()) as usize;
        free.get(draw.checked_rem(free.len() * 2)?).copied()
    }
}

fn release(thread: Option<Pid>) {
    if let Some(allowed) = &*ALLOWED {
        let _ = sched_setaffinity(thread, allowed);
    }
}

/// For each core that we may use, how long it has been idle since the machine started.
fn idle_times(statistics: &str) -> Vec<(usize, Duration)> {
    let is_allowed = |core| core < CpuSet::MAX_CPU && ALLOWED.as_ref().is_some_and(|set| set.is_set(core));
    let of_line = |line: &str| {
        let mut words = line.split(' ');
        let core = words.next()?.strip_prefix("cpu")?.parse().ok().filter(|core| is_allowed(*core))?;
        Some((core, super::usage::from_ticks(words.nth(3)?.parse().ok()?)))
    };
    statistics.lines().filter_map(of_line).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_thread_is_pinned_and_then_gets_its_cores_back() {
        let cores = || sched_getaffinity(None).unwrap().count();
        let (mut affinity, all) = (Affinity::of_tracer(), cores());
        affinity.gather(Vec::new);
        assert_eq!(cores(), 1);
        affinity.scatter(Vec::new);
        assert_eq!(cores(), all);
        assert_eq!(idle_times(&std::fs::read_to_string("/proc/stat").unwrap()).len(), all as usize);
    }
}
