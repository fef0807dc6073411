//! Tells every wait when to give up.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use parking_lot::Mutex;

/// The user's interrupt and the current phase's deadline, shared by all threads of a run.
#[derive(Clone, Default)]
pub(crate) struct Control {
    interrupt: Arc<AtomicBool>,
    deadline: Arc<Mutex<Option<Instant>>>,
}

impl Control {
    pub fn new(interrupt: Arc<AtomicBool>) -> Self {
        Self { interrupt, deadline: Arc::default() }
    }

    /// Starts a phase that may take `time`, or as long as it needs.
    pub fn allow(&self, time: Option<Duration>) {
        *self.deadline.lock() = time.and_then(|time| Instant::now().checked_add(time));
    }

    pub fn time_left(&self) -> Option<Duration> {
        self.deadline.lock().map(|deadline| deadline.saturating_duration_since(Instant::now()))
    }

    pub fn is_interrupted(&self) -> bool {
        self.interrupt.load(Ordering::Relaxed)
    }

    pub fn must_stop(&self) -> bool {
        self.is_interrupted() || self.time_left() == Some(Duration::ZERO)
    }

    /// Sleeps for `time`, or until the phase must stop.
    pub fn sleep(&self, time: Duration) {
        self.wait(time, || false);
    }

    /// Sleeps for `time`, or until `done` holds or the phase must stop.
    pub fn wait(&self, time: Duration, done: impl Fn() -> bool) {
        let started = Instant::now();
        while started.elapsed() < time && !done() && !self.must_stop() {
            std::thread::sleep(Duration::from_millis(2));
        }
    }
}
