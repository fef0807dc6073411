//! The procedures that make more calls than an input lists, and measure what comes of them.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use toolcanary_protocol::Error as WireError;
use toolcanary_report::Call;
use toolcanary_sandbox::{Change, Usage};

use super::Server;
use crate::bookkeeping::{is_bookkeeping, is_log_or_cache, is_temporary};
use crate::chains;
use crate::error::Error;
use crate::input::{Input, Procedure, replace_text};
use crate::observation::{Measure, Run, Sample};

/// The first calls load code and fill pools.
const WARM_UP: u64 = 4;
/// More than any usual pool holds.
pub(crate) const LEAKED_DESCRIPTORS: u64 = 120;
pub(crate) const LEAKED_PROCESSES: u64 = 24;
/// More than a collector lets garbage pile up to.
pub(crate) const LEAKED_BYTES: u64 = 160 << 20;
const LEAKED_BYTES_A_CALL: u64 = 64 << 10;
const LONGEST_REPEAT: Duration = Duration::from_secs(4);
/// Scaling stops at a call that costs this much.
pub(crate) const COSTLY: Duration = Duration::from_millis(500);
/// Far enough past [`COSTLY`] to show the growth from the call before.
const MOST_COST: Duration = Duration::from_millis(1500);
pub(crate) const LONG_BUSY: Duration = Duration::from_millis(1500);
const GLANCE: Duration = Duration::from_millis(25);
/// Long enough for a process to get its turn on a busy machine.
const LONG_LOOK: Duration = Duration::from_millis(300);
const PING_PATIENCE: Duration = Duration::from_millis(200);

/// Small steps at first, where an exponential cost shows, and then large ones.
pub(crate) fn scale_counts(most: u32) -> impl Iterator<Item = usize> {
    let next = |count: &usize| Some(if *count < 40 { count + 2 } else { count * 3 / 2 });
    std::iter::successors(Some(10), next).take_while(move |count| *count <= most as usize)
}

impl Server<'_> {
    /// Comes after the input's own calls. They were answered, so even a tool that has stalled gets the full wait.
    pub(super) fn follow_procedure(&mut self, input: &Input, run: &mut Run) -> Result<(), Error> {
        let patience = self.launcher.options.call_timeout;
        run.measure = match &input.procedure {
            Some(Procedure::Repeat { most }) => self.repeat(input, run, u64::from(*most), patience)?,
            Some(Procedure::Scale { before, unit, after, most }) => {
                let texts = scale_counts(*most).map(|count| format!("{before}{}{after}", unit.repeat(count)));
                self.scale(input, run, texts, patience)?
            }
            Some(Procedure::Pace { .. }) => self.pace(input, run, patience)?,
            Some(Procedure::Settle) => {
                self.settle();
                return Ok(());
            }
            _ => return Ok(()),
        };
        Ok(())
    }

    /// The last call with new markers.
    fn last_call(&mut self, input: &Input, run: &mut Run) -> Option<Call> {
        let last = run.sent.pop()?;
        let again = chains::resolve(input, run, &mut self.fresh_markers);
        run.sent.push(last);
        again
    }

    /// Whether the server answered. A fault here is not the input's, whose own calls were answered.
    fn call_again(&mut self, call: &Call, run: &mut Run, patience: Duration) -> Result<bool, Error> {
        self.calls += 1;
        let reply = self.call(call, patience).inspect_err(|_| self.broken = true)?;
        run.count_repeat(reply.as_ref().ok());
        self.broken |= reply.is_err();
        Ok(reply.is_ok())
    }

    fn settle(&self) {
        for _ in 0..20 {
            let activity = self.sandbox.activity();
            self.launcher.control.wait(GLANCE, || false);
            if self.sandbox.activity() == activity {
                break;
            }
        }
    }

    /// For how long, up to `limit`, the server keeps a core busy unasked. It is judged a `window` at a time.
    fn busy_time(&self, limit: Duration, mut window: Duration) -> Duration {
        let started = Instant::now();
        while started.elapsed() < limit && !self.launcher.control.must_stop() {
            let (cpu, so_far) = (self.sandbox.cpu_clock(), started.elapsed());
            self.launcher.control.wait(window, || false);
            if self.sandbox.cpu_clock().saturating_sub(cpu) < window / 8 {
                return so_far;
            }
            window = window.max(GLANCE * 4);
        }
        started.elapsed()
    }

    fn repeat(
        &mut self,
        input: &Input,
        run: &mut Run,
        most: u64,
        patience: Duration,
    ) -> Result<Measure, Error> {
        let (started, workspace) = (Instant::now(), self.launcher.world.workspace());
        let (mut samples, mut temporary, mut stored_bytes) = (Vec::<Sample>::new(), HashSet::new(), 0);
        let mut goal = WARM_UP;
        while goal <= most && is_worth_going_on(&samples) {
            while run.repeats.0 < goal {
                let Some(call) = self.last_call(input, run).filter(|_| started.elapsed() < LONGEST_REPEAT)
                else {
                    break;
                };
                if !self.call_again(&call, run, patience)? {
                    return Ok(Measure::None);
                }
            }
            for file in self.sandbox.take_written() {
                stored_bytes += if is_bookkeeping(&file.path, workspace)
                    || file.path.to_string_lossy().ends_with("-wal")
                {
                    0
                } else {
                    file.growth
                };
                if file.change == Change::Removed {
                    temporary.remove(&file.path);
                } else if is_temporary(&file.path, workspace) && !is_log_or_cache(&file.path, workspace) {
                    temporary.insert(file.path);
                }
            }
            samples.push(Sample {
                calls: run.repeats.0,
                usage: self.sandbox.usage(),
                temporary_files: temporary.len() as u64,
                stored_bytes,
            });
            if run.repeats.0 < goal {
                break;
            }
            goal *= 2;
        }
        let stays_busy = self.busy_time(GLANCE * 8, GLANCE) >= GLANCE * 8;
        let first = samples.first().map(|sample| sample.usage).unwrap_or_default();
        let has_let_go = |now: Usage| {
            now.processes < first.processes + LEAKED_PROCESSES / 2
                && now.descriptors < first.descriptors + LEAKED_DESCRIPTORS / 2
        };
        self.launcher.control.wait(Duration::from_secs(2), || has_let_go(self.sandbox.usage()));
        let settled = self.sandbox.usage();
        self.broken |=
            stays_busy || !has_let_go(settled) || settled.memory_bytes > first.memory_bytes + LEAKED_BYTES;
        Ok(Measure::Growth { samples, settled, stays_busy })
    }

    fn scale(
        &mut self,
        input: &Input,
        run: &mut Run,
        texts: impl Iterator<Item = String>,
        patience: Duration,
    ) -> Result<Measure, Error> {
        let own = input
            .position
            .as_ref()
            .and_then(|position| position.read(&input.call().arguments))
            .unwrap_or_default();
        let mut points = Vec::new();
        for text in texts {
            let Some((mut call, own)) = self.last_call(input, run).zip(own.as_str()) else { break };
            replace_text(&mut call.arguments, own, &text);
            let (cpu, is_answered) = self.cost_of(&call, run, patience)?;
            points.push((text.len(), cpu));
            if cpu >= COSTLY || !is_answered {
                // The finding shows the call that was slow.
                run.sent.pop();
                run.sent.push(call);
                break;
            }
        }
        Ok(Measure::Scaling(points))
    }

    /// The CPU time of a call, and whether it was answered. The wait lasts for as long as the server works, so that
    /// a busy machine does not cut the figure short.
    fn cost_of(&mut self, call: &Call, run: &mut Run, patience: Duration) -> Result<(Duration, bool), Error> {
        let Some((server, name)) = self.launcher.route(&call.tool) else {
            return Ok((Duration::ZERO, false));
        };
        let (client, before) = (&mut self.clients[server], self.sandbox.cpu_clock());
        let spent = || self.sandbox.cpu_clock().saturating_sub(before);
        let mut result = client.call_tool(&name, &call.arguments, patience);
        let (mut earlier, mut cpu) = (Duration::ZERO, spent());
        while matches!(result, Err(WireError::Timeout)) && cpu < MOST_COST && cpu >= earlier + GLANCE {
            result = client.keep_waiting(COSTLY);
            (earlier, cpu) = (cpu, spent());
        }
        self.calls += 1;
        self.broken |= result.is_err();
        if result.is_err() && self.launcher.control.must_stop() {
            return Err(Error::Stopped);
        }
        run.count_repeat(result.as_ref().ok());
        Ok((cpu, result.is_ok()))
    }

    fn pace(&mut self, input: &Input, run: &mut Run, patience: Duration) -> Result<Measure, Error> {
        let Some(call) = self.last_call(input, run) else { return Ok(Measure::None) };
        let Some((server, name)) = self.launcher.route(&call.tool) else { return Ok(Measure::None) };
        let (client, started, cpu) = (&mut self.clients[server], Instant::now(), self.sandbox.cpu_clock());
        let mut result = client.call_tool(&name, &call.arguments, GLANCE * 2);
        let mut is_blocked = false;
        if matches!(result, Err(WireError::Timeout)) {
            is_blocked = matches!(client.ping(PING_PATIENCE), Err(WireError::Timeout));
            result = client.keep_waiting(patience);
        }
        let (took, cpu) = (started.elapsed(), self.sandbox.cpu_clock().saturating_sub(cpu));
        run.count_repeat(result.as_ref().ok());
        // A server that never answers a ping is not blocked by this call.
        let blocked_ping =
            (is_blocked && result.is_ok() && client.ping(PING_PATIENCE).is_ok()).then_some(PING_PATIENCE);
        let busy_after = self.busy_time(LONG_BUSY, LONG_LOOK);
        self.broken |= result.is_err() || busy_after >= LONG_BUSY;
        Ok(if result.is_ok() { Measure::Pace { took, cpu, blocked_ping, busy_after } } else { Measure::None })
    }
}

/// Whether something has grown in step with the calls, and has yet to show that it is a leak.
fn is_worth_going_on(samples: &[Sample]) -> bool {
    let [first, .., before, last] = samples else { return true };
    let is_growing = |held: fn(&Usage) -> u64, a_call: u64, enough: u64| {
        held(&last.usage).saturating_sub(held(&before.usage)) * 4 >= (last.calls - before.calls) * a_call * 3
            && held(&last.usage) < held(&first.usage) + enough
    };
    let is_proven = last.usage.processes >= first.usage.processes + LEAKED_PROCESSES
        || last.usage.memory_bytes >= first.usage.memory_bytes + LEAKED_BYTES;
    !is_proven
        && (is_growing(|it| it.processes, 1, LEAKED_PROCESSES)
            || is_growing(|it| it.descriptors, 1, LEAKED_DESCRIPTORS)
            || is_growing(|it| it.memory_bytes, LEAKED_BYTES_A_CALL, LEAKED_BYTES))
}
