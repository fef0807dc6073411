//! Waits for the reply to one call, and no longer than it must.

use std::time::{Duration, Instant};

use toolcanary_protocol::{Error as WireError, Reply};
use toolcanary_sandbox::ChildWatch;

use super::patience::Children;
use super::session::Session;
use crate::observation::{SlowChild, longest_duration_in};

/// How often a server is looked at while its reply is awaited.
const LOOK_INTERVAL: Duration = Duration::from_millis(30);
/// A server only waits if it has used the CPU for less than one part in so many of that time.
const IDLE_PARTS: u32 = 8;
/// A call that takes this long is not one of taking turns, and may have use for more cores.
const LONG_CALL: Duration = Duration::from_millis(400);
/// The most of a wait over which CPU use is measured.
const MAX_MEASURED_WAIT: Duration = Duration::from_millis(500);
/// A server that uses this much of a core and touches files is loading, and not stuck.
const LOADING_CPU_SHARE: f64 = 0.1;
/// A server that is still loading when its time is up may take this many times as long.
const LOADING_EXTENSION: u32 = 3;

/// How a wait ended.
pub(super) struct Wait {
    pub result: Result<Reply, WireError>,
    /// Of one core, toward the end of a wait in vain.
    pub cpu_share: f64,
    pub was_announced: bool,
}

impl Session<'_> {
    /// Waits for the call that was begun at `began`: for `timeout`, or while the server is loading, for longer.
    pub(super) fn await_reply(&mut self, server: usize, began: Instant, timeout: Duration) -> Wait {
        // The wait is split so that its last part can be measured without a cost to every call.
        let last_part = (timeout / 4).min(MAX_MEASURED_WAIT);
        let result = self.await_watching_children(server, began, timeout - last_part);
        let mut wait = Wait { result, cpu_share: 0.0, was_announced: false };
        if !matches!(wait.result, Err(WireError::Timeout)) {
            return wait;
        }
        wait.was_announced = self.take_notifications().iter().any(|it| it == "notifications/progress");
        let longest = timeout.saturating_mul(LOADING_EXTENSION);
        while matches!(wait.result, Err(WireError::Timeout)) {
            let (cpu, activity) = (self.sandbox.cpu_time(), self.sandbox.activity());
            wait.result = self.links.clients[server].keep_waiting(last_part);
            wait.cpu_share = self.sandbox.cpu_time().saturating_sub(cpu).div_duration_f64(last_part);
            let is_loading = wait.cpu_share > LOADING_CPU_SHARE && self.sandbox.activity() != activity;
            if !is_loading || began.elapsed() > longest {
                break;
            }
        }
        if matches!(wait.result, Err(WireError::Timeout)) {
            self.log.push_str(&self.sandbox.take_log());
            let names_its_wait = longest_duration_in(&self.log).is_some_and(|it| it >= began.elapsed());
            wait.was_announced |= names_its_wait || !self.take_notifications().is_empty();
        }
        wait
    }

    fn await_watching_children(
        &mut self,
        server: usize,
        began: Instant,
        limit: Duration,
    ) -> Result<Reply, WireError> {
        let (mut children, mut is_first_slow_child) = (ChildWatch::since(began), false);
        let (mut cpu, mut is_idle) = (None, false);
        let result = loop {
            let left = limit.saturating_sub(began.elapsed());
            let result = self.links.clients[server].keep_waiting(LOOK_INTERVAL.min(left));
            if !matches!(result, Err(WireError::Timeout)) || left <= LOOK_INTERVAL {
                break result;
            }
            let now = self.sandbox.cpu_clock();
            let used = cpu.replace(now).map(|before| now.saturating_sub(before));
            self.note_idleness(&mut is_idle, used.is_some_and(|it| it < LOOK_INTERVAL / IDLE_PARTS));
            if began.elapsed() >= LONG_CALL {
                self.sandbox.use_all_cores();
            }
            if !self.cuts_children || !self.sandbox.has_slow_children(&mut children) {
                continue;
            }
            match self.launcher.patience.lock().children {
                Children::Unknown => is_first_slow_child = true,
                Children::Jobs if !is_first_slow_child => {
                    self.sandbox.end_children(&mut children);
                    self.slow_child = Some(SlowChild::Cut);
                }
                _ => {}
            }
        };
        self.note_idleness(&mut is_idle, false);
        if is_first_slow_child {
            let outlives_call = result.is_ok() && self.sandbox.has_children(&children);
            let known = &mut self.launcher.patience.lock().children;
            if outlives_call {
                *known = Children::Needed;
            } else if *known != Children::Needed {
                *known = Children::Jobs;
                self.slow_child = self.slow_child.max(Some(SlowChild::Awaited));
            }
        }
        result
    }

    /// Lets the other workers know whether this call has left its core free since the last look.
    fn note_idleness(&self, was_idle: &mut bool, is_idle: bool) {
        if is_idle || *was_idle {
            let waits = &mut self.launcher.patience.lock().waits;
            waits.under_way = waits.under_way + usize::from(is_idle) - usize::from(*was_idle);
            waits.total += LOOK_INTERVAL * u32::from(is_idle);
        }
        *was_idle = is_idle;
    }
}
