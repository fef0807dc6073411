//! The procedures that make more calls than an input lists, and measure what comes of them.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use toolcanary_protocol::Error as WireError;
use toolcanary_sandbox::{Change, Usage};

use super::session::Session;
use crate::control::Control;
use crate::error::Error;
use crate::input::json::replace_text;
use crate::input::{Call, Input, Procedure, scale_counts};
use crate::observation::Run;
use crate::observation::bookkeeping::{is_bookkeeping, is_log_or_cache, is_temporary};
use crate::observation::measurement::{
    COSTLY, LEAKED_BYTES, LEAKED_DESCRIPTORS, LEAKED_PROCESSES, LONG_BUSY, Measurement, Sample,
};

/// The first calls load code and fill pools.
const WARM_UP: u64 = 4;
/// A slower leak would take more repeats to prove than there is time for.
const LEAKED_BYTES_A_CALL: u64 = 64 << 10;
const MAX_REPEAT_TIME: Duration = Duration::from_secs(4);
/// How long a server has to let go of what it holds, once the repeats are over.
const RELEASE_TIMEOUT: Duration = Duration::from_secs(2);
/// Far enough past [`COSTLY`] to show the growth from the call before.
const MAX_COST: Duration = Duration::from_millis(1500);
/// The shortest time in which a server's activity shows.
const GLANCE: Duration = Duration::from_millis(25);
const MAX_GLANCES_TO_SETTLE: usize = 20;
/// Busy for this long after its repeats, a server is worth timing on its own.
const BUSY_AFTER_REPEATS: Duration = Duration::from_millis(200);
/// A server is idle if it uses less than one part in so many of a core. One that spins gets more on a busy machine.
const IDLE_FRACTION: u32 = 8;
/// Long enough for a process to get its turn on a busy machine.
const LONG_LOOK: Duration = Duration::from_millis(300);
/// A ping that waits this long is held up by the call in progress.
const BLOCKED_PING: Duration = Duration::from_millis(200);

/// One procedure in progress.
struct Measurer<'m, 'a> {
    session: &'m mut Session<'a>,
    input: &'m Input,
    run: &'m mut Run,
    control: &'a Control,
    /// Since the calls were answered, even a tool that has stalled before gets the full wait.
    timeout: Duration,
}

/// Follows the procedure of an input whose own calls have been answered.
pub(super) fn follow_procedure(session: &mut Session, input: &Input, run: &mut Run) -> Result<(), Error> {
    let (control, timeout) = (&session.launcher.control, session.launcher.options.call_timeout);
    let mut measurer = Measurer { session, input, run, control, timeout };
    match &input.procedure {
        Some(Procedure::Repeat { max }) => run.measurement = measurer.repeat(u64::from(*max))?,
        Some(Procedure::Scale { before, unit, after, max }) => {
            let texts = scale_counts(*max).map(|count| format!("{before}{}{after}", unit.repeat(count)));
            run.measurement = measurer.scale(texts)?;
        }
        Some(Procedure::MeasureLatency { .. }) => run.measurement = measurer.latency()?,
        Some(Procedure::Settle) => measurer.settle(),
        _ => {}
    }
    Ok(())
}

impl Measurer<'_, '_> {
    /// The last call with new markers.
    fn last_call(&mut self) -> Option<Call> {
        self.session.resolver.resolve(self.input, self.run.sent.len().checked_sub(1)?, self.run)
    }

    /// Whether the server answered. A fault here is not the input's, whose own calls were answered.
    fn call_again(&mut self, call: &Call) -> Result<bool, Error> {
        self.session.calls += 1;
        let (answer, _) =
            self.session.call(call, self.timeout).inspect_err(|_| self.session.is_broken = true)?;
        self.run.count_repeat(answer.as_ref().ok());
        self.session.is_broken |= answer.is_err();
        Ok(answer.is_ok())
    }

    fn settle(&self) {
        for _ in 0..MAX_GLANCES_TO_SETTLE {
            let activity = self.session.sandbox.activity();
            self.control.sleep(GLANCE);
            if self.session.sandbox.activity() == activity {
                break;
            }
        }
    }

    /// For how long, up to `limit`, the server keeps a core busy unasked. It is judged a `window` at a time.
    fn busy_time(&self, limit: Duration, mut window: Duration) -> Duration {
        let started = Instant::now();
        while started.elapsed() < limit && !self.control.must_stop() {
            let (cpu, so_far) = (self.session.sandbox.cpu_clock(), started.elapsed());
            self.control.sleep(window);
            if self.session.sandbox.cpu_clock().saturating_sub(cpu) < window / IDLE_FRACTION {
                return so_far;
            }
            window = window.max(GLANCE * 4);
        }
        started.elapsed()
    }

    fn repeat(&mut self, max: u64) -> Result<Measurement, Error> {
        let started = Instant::now();
        let workspace = self.session.launcher.sandbox_spec.workspace();
        let mut samples = Vec::<Sample>::new();
        let mut temporary = HashSet::new();
        let mut stored_bytes = 0;
        let mut goal = WARM_UP;
        while goal <= max && is_worth_going_on(&samples) {
            while self.run.repeats < goal {
                let Some(call) = self.last_call().filter(|_| started.elapsed() < MAX_REPEAT_TIME) else {
                    break;
                };
                if !self.call_again(&call)? {
                    return Ok(Measurement::None);
                }
            }
            for file in self.session.sandbox.take_written() {
                if !is_bookkeeping(&file.path, workspace) && !file.path.to_string_lossy().ends_with("-wal") {
                    stored_bytes += file.growth;
                }
                if file.change == Change::Removed {
                    temporary.remove(&file.path);
                } else if is_temporary(&file.path, workspace) && !is_log_or_cache(&file.path, workspace) {
                    temporary.insert(file.path);
                }
            }
            samples.push(Sample {
                calls: self.run.repeats,
                usage: self.session.sandbox.usage(),
                temporary_files: temporary.len() as u64,
                stored_bytes,
            });
            if self.run.repeats < goal {
                break;
            }
            goal *= 2;
        }
        let stays_busy = self.busy_time(BUSY_AFTER_REPEATS, GLANCE) >= BUSY_AFTER_REPEATS;
        let first = samples.first().map(|sample| sample.usage).unwrap_or_default();
        let has_let_go = |now: Usage| {
            now.processes < first.processes + LEAKED_PROCESSES / 2
                && now.descriptors < first.descriptors + LEAKED_DESCRIPTORS / 2
        };
        self.control.wait(RELEASE_TIMEOUT, || has_let_go(self.session.sandbox.usage()));
        let settled = self.session.sandbox.usage();
        self.session.is_broken |=
            stays_busy || !has_let_go(settled) || settled.memory_bytes > first.memory_bytes + LEAKED_BYTES;
        Ok(Measurement::Growth { samples, settled, stays_busy })
    }

    fn scale(&mut self, texts: impl Iterator<Item = String>) -> Result<Measurement, Error> {
        let own = self.input.value().unwrap_or_default();
        let mut points = Vec::new();
        for text in texts {
            let Some((mut call, own)) = self.last_call().zip(own.as_str()) else { break };
            replace_text(&mut call.arguments, own, &text);
            let (cpu, is_answered) = self.cost_of(&call)?;
            points.push((text.len(), cpu));
            if cpu >= COSTLY || !is_answered {
                // The finding shows the call that was slow.
                self.run.sent.pop();
                self.run.sent.push(call);
                break;
            }
        }
        Ok(Measurement::Scaling(points))
    }

    /// The CPU time of a call, and whether it was answered. The wait lasts for as long as the server works, so that
    /// a busy machine does not cut the figure short.
    fn cost_of(&mut self, call: &Call) -> Result<(Duration, bool), Error> {
        let Some((server, name)) = self.session.route(call) else {
            return Ok((Duration::ZERO, false));
        };
        let (client, before) = (&mut self.session.links.clients[server], self.session.sandbox.cpu_clock());
        let with_ended = self.session.sandbox.cpu_time();
        let spent = || {
            let of_programs = self.session.sandbox.cpu_time().saturating_sub(with_ended + GLANCE);
            self.session.sandbox.cpu_clock().saturating_sub(before).max(of_programs)
        };
        let mut result = client.call_tool(&name, &call.arguments, self.timeout);
        let (mut earlier, mut cpu) = (Duration::ZERO, spent());
        while matches!(result, Err(WireError::Timeout)) && cpu < MAX_COST && cpu >= earlier + GLANCE {
            result = client.keep_waiting(COSTLY);
            (earlier, cpu) = (cpu, spent());
        }
        self.session.calls += 1;
        self.session.is_broken |= result.is_err();
        if result.is_err() && self.control.must_stop() {
            return Err(Error::Stopped);
        }
        self.run.count_repeat(result.as_ref().ok());
        Ok((cpu, result.is_ok()))
    }

    fn latency(&mut self) -> Result<Measurement, Error> {
        let Some(call) = self.last_call() else { return Ok(Measurement::None) };
        let Some((server, name)) = self.session.route(&call) else { return Ok(Measurement::None) };
        let (started, cpu) = (Instant::now(), self.session.sandbox.cpu_clock());
        let client = &mut self.session.links.clients[server];
        let mut result = client.call_tool(&name, &call.arguments, GLANCE * 2);
        let mut is_blocked = false;
        if matches!(result, Err(WireError::Timeout)) {
            is_blocked = matches!(client.ping(BLOCKED_PING), Err(WireError::Timeout));
            result = client.keep_waiting(self.timeout);
        }
        let (took, cpu) = (started.elapsed(), self.session.sandbox.cpu_clock().saturating_sub(cpu));
        self.run.count_repeat(result.as_ref().ok());
        // A server that never answers a ping is not blocked by this call.
        let blocked_ping =
            (is_blocked && result.is_ok() && client.ping(BLOCKED_PING).is_ok()).then_some(BLOCKED_PING);
        let busy_after = self.busy_time(LONG_BUSY, LONG_LOOK);
        self.session.is_broken |= result.is_err() || busy_after >= LONG_BUSY;
        Ok(result.map_or(Measurement::None, |_| Measurement::Latency { took, cpu, blocked_ping, busy_after }))
    }
}

/// Whether something has grown in step with the calls, and has yet to show that it is a leak.
fn is_worth_going_on(samples: &[Sample]) -> bool {
    let [first, .., before, last] = samples else { return true };
    // Three quarters of the pace of a leak will do, since the readings are noisy.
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
