//! How long one tool's calls take, and so how long they are waited for.

use std::time::Duration;

use toolcanary_sandbox::Outside;

use super::plan::Task;
use super::work::Purpose;
use crate::input::Input;
use crate::observation::{Fault, Run};

/// What a tool that has stalled before still gets, beyond twice its slowest reply.
const SHORT_TIMEOUT: Duration = Duration::from_millis(600);

/// What one tool's calls have shown of its speed.
#[derive(Default)]
pub(super) struct Pace {
    slowest_reply: Duration,
    has_stalled: bool,
    /// Whether an ordinary call starts a program that keeps it waiting.
    pub has_slow_child: bool,
    /// Whether its programs must run to their end, since something happens afterwards that a probe needs.
    pub needs_patience: bool,
}

impl Pace {
    pub fn learn(&mut self, purpose: Purpose, run: &Run, took: Duration) {
        let is_usual_call =
            matches!(purpose, Purpose::Reach | Purpose::Planned(Task::Alternative { .. } | Task::AwaitReply));
        if is_usual_call && run.fault.is_none() {
            self.slowest_reply = self.slowest_reply.max(took);
        }
        self.has_slow_child |= is_usual_call && run.slow_child.is_some();
        self.has_stalled |= matches!(run.fault, Some(Fault::Stalled(_))) && !run.was_cut();
    }

    /// After one wait in full, a tool that stalls again is given up on sooner, as is one that is meant to wait.
    pub fn timeout(&self, call_timeout: Duration, is_meant_to_wait: bool) -> Duration {
        if self.has_stalled || is_meant_to_wait {
            call_timeout.min(SHORT_TIMEOUT + self.slowest_reply * 2)
        } else {
            call_timeout
        }
    }

    /// A tool that is quick is never cut short, since a probe that makes it slow may have found a hang.
    pub fn is_cut_short(&self) -> bool {
        !self.needs_patience && (self.has_slow_child || self.has_stalled)
    }

    /// `is_unknown` says that the tool has no base yet.
    pub fn cuts_children(&self, input: &Input, purpose: Purpose, is_unknown: bool) -> bool {
        let needs_its_end = input.procedure.is_some()
            || input.linger_ms > 0
            || !input.expectations.is_empty()
            || matches!(input.outside, Outside::Slow { .. });
        let may_cut = match purpose {
            Purpose::Reach => is_unknown && !self.needs_patience,
            Purpose::Script | Purpose::Planned(Task::AwaitReply | Task::AwaitEffects) => false,
            _ => self.is_cut_short(),
        };
        may_cut && !needs_its_end
    }
}
