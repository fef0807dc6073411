//! Repeats a candidate on a server that the search never touched.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::attempts::{Start, attempts, shows_at_any_time};
use super::transcript::Transcript;
use crate::checks::{Check, Scope, Verdict, watch_for};
use crate::control::Control;
use crate::error::Error;
use crate::execute::{Executor, Instance, Standby};
use crate::input::Input;
use crate::observation::{Observation, Watch};
use crate::search::{Candidate, Target, Targets, ToolState};

const MAX_LATE_CALLS: usize = 200;

/// What all reproducers of a run share.
pub(crate) struct TriageContext<'a> {
    pub targets: &'a Targets,
    pub executor: &'a dyn Executor,
    pub control: &'a Control,
    pub call_timeout: Duration,
    pub workers: usize,
    pub has_standby: bool,
    /// The time for fresh servers, long replays and shrinking. Confirming goes on after it.
    pub time: Option<Duration>,
}

/// One thread of triage, with a server of its own.
pub(super) struct Reproducer<'r, 'a> {
    pub context: &'a TriageContext<'a>,
    standby: &'r Standby<'a>,
    time_ends: Option<Instant>,
    server: Option<Box<dyn Instance + 'a>>,
    /// When the current candidate's share of the time is used up.
    share_ends: Option<Instant>,
    /// Of the last trial that showed a flaw.
    pub transcript: Option<Transcript>,
}

/// A flaw that is to be reported, with the best input that shows it.
pub(crate) struct Reproduced {
    pub check: &'static Check,
    pub target: Target,
    pub input: Input,
    pub verdict: Verdict,
    /// False if the run was cut short before it could be seen a second time.
    pub is_confirmed: bool,
    pub seen_at_call: Option<u64>,
}

pub(super) enum Confirmation {
    Repeats(Box<Reproduced>),
    /// It shows with a plain text too, so the probe is not the cause.
    FailsControl,
    Gone,
}

impl<'r, 'a> Reproducer<'r, 'a> {
    pub fn new(context: &'a TriageContext<'a>, standby: &'r Standby<'a>) -> Self {
        let time_ends = context.time.and_then(|time| Instant::now().checked_add(time));
        Self { context, standby, time_ends, server: None, share_ends: None, transcript: None }
    }

    /// Gives the next candidate one of so many equal shares of the time that is left.
    pub fn take_share_of_time(&mut self, shares: usize) {
        let now = Instant::now();
        self.share_ends =
            self.time_ends.map(|ends| now + ends.saturating_duration_since(now) / shares as u32);
    }

    pub fn has_time_for(&self, time: Duration) -> bool {
        self.share_ends.is_none_or(|ends| Instant::now() + time < ends)
    }

    /// Whether there is time for a start, and for as long again to use it.
    fn can_restart(&self) -> bool {
        self.has_time_for(self.context.executor.start_time() * 2)
    }

    /// Whether the next trial would have to start a server, however it is asked.
    pub fn needs_restart(&self) -> bool {
        !self.server.as_ref().is_some_and(|server| server.is_clean())
    }

    pub fn confirm(&mut self, candidate: &Candidate) -> Result<Confirmation, Error> {
        let (check, target) = (candidate.check, candidate.target);
        // With more candidates than there is time to start servers, they share one.
        let start = if self.can_restart() { Start::Fresh } else { Start::Warm };
        if let Some(control) = shows_at_any_time(candidate)
            && self.trial(check, target, &control, Start::Fresh)?.is_some()
        {
            return Ok(Confirmation::FailsControl);
        }
        let mut has_failed_control = false;
        for (input, start) in attempts(candidate, start) {
            if has_failed_control && start == Start::Fresh {
                break;
            }
            // A mere sign is not worth replaying a long history for once the time is up.
            let is_sure = candidate.witnesses.iter().any(|witness| witness.stands_alone);
            let is_late = self.time_ends.is_some_and(|ends| Instant::now() > ends);
            if is_late && !is_sure && input.calls.len() > MAX_LATE_CALLS {
                return Err(Error::Stopped);
            }
            let Some(verdict) = self.trial(check, target, &input, start)? else { continue };
            if !self.shows_without_payload(check, target, &input)? {
                let seen_at_call = candidate.seen_at_call;
                let reproduced =
                    Reproduced { check, target, input, verdict, is_confirmed: true, seen_at_call };
                return Ok(Confirmation::Repeats(Box::new(reproduced)));
            }
            has_failed_control = true;
        }
        Ok(if has_failed_control { Confirmation::FailsControl } else { Confirmation::Gone })
    }

    /// The control. A probe with contrasts has its own, and one that took the server with it needs none.
    fn shows_without_payload(&mut self, check: &Check, target: Target, input: &Input) -> Result<bool, Error> {
        let Some(probe) = &input.probe else { return Ok(false) };
        let needs_control = check.scope == Scope::Argument
            && !probe.text.is_empty()
            && probe.contrasts.is_empty()
            && self.server.as_ref().is_some_and(|server| server.is_usable());
        Ok(needs_control && self.trial(check, target, &input.with_text(&probe.plain), Start::Warm)?.is_some())
    }

    /// Runs one input, and returns what the check says of it.
    pub fn trial(
        &mut self,
        check: &Check,
        target: Target,
        input: &Input,
        start: Start,
    ) -> Result<Option<Verdict>, Error> {
        let can_restart = self.can_restart();
        let reusable = self.server.take().filter(|server| match start {
            Start::Fresh => server.is_usable() && server.history().is_empty(),
            Start::Warm => server.is_clean() || (server.is_usable() && !can_restart),
        });
        let mut server = match reusable {
            Some(server) => server,
            None => self.standby.launch()?,
        };
        if !server.history().is_empty() {
            server.reset_backend()?;
        }
        let is_slow = self.context.targets.tool(target).is_some_and(ToolState::is_cut_short);
        let cuts_children = is_slow && check.shown_by.is_some() && input.linger_ms == 0;
        let watch = Watch { cuts_children, ..watch_for(input, self.context.call_timeout) };
        let observation = self.server.insert(server).observe(&Arc::new(input.clone()), watch)?;
        let judge = |seen: &Observation| check.judge(&self.context.targets.case(target, input, seen));
        let Some(verdict) = judge(&observation) else { return Ok(None) };
        let is_as_planned = input.calls.len() > 1 && observation.run.sent.len() == input.calls.len();
        self.transcript = is_as_planned.then(|| Transcript::of(observation.run, &verdict, judge)).flatten();
        Ok(Some(verdict))
    }
}
