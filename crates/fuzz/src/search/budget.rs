//! How much of a search's time and calls is spent.

use std::time::{Duration, Instant};

/// What a restart counts as when calls are counted. It takes about 300 ms, and a quick call about one.
pub(super) const CALLS_FOR_A_RESTART: u64 = 300;

/// A limit of time, of calls or of both.
pub(super) struct Budget {
    time: Option<Duration>,
    max_calls: Option<u64>,
    pub calls: u64,
    started: Instant,
    /// The share at which the workers stop for now.
    pause_at: Option<f64>,
}

impl Budget {
    pub fn new(time: Option<Duration>, max_calls: Option<u64>) -> Self {
        Self { time, max_calls, calls: 0, started: Instant::now(), pause_at: None }
    }

    /// Goes on after a pause, whose time does not count.
    pub fn resume(&mut self, searched: Duration, pause_at: Option<f64>) {
        self.started = Instant::now().checked_sub(searched).unwrap_or(self.started);
        self.pause_at = pause_at;
    }

    pub fn is_paused(&self) -> bool {
        self.pause_at.is_some_and(|share| self.share_spent() >= share)
    }

    pub fn counts_calls(&self) -> bool {
        self.max_calls.is_some()
    }

    pub fn elapsed(&self) -> Duration {
        self.started.elapsed()
    }

    pub fn calls_left(&self) -> u64 {
        self.max_calls.map_or(u64::MAX, |max| max.saturating_sub(self.calls))
    }

    pub fn spend(&mut self, calls: u64) {
        self.calls += calls;
    }

    pub fn refund(&mut self, calls: u64) {
        self.calls = self.calls.saturating_sub(calls);
    }

    /// From 0 to 1.
    pub fn share_spent(&self) -> f64 {
        let of_time = self.time.map_or(0.0, |time| self.elapsed().div_duration_f64(time));
        let of_calls = self.max_calls.map_or(0.0, |max| self.calls as f64 / max as f64);
        of_time.max(of_calls).min(1.0)
    }

    /// What some work costs its tool, in the unit that the scheduler counts.
    pub fn cost(&self, calls: u64, time: Duration) -> f64 {
        if self.counts_calls() { calls as f64 } else { time.as_secs_f64() }
    }
}
