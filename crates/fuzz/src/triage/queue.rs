//! Shares the time for triage among the candidates, and works through them.

use std::time::Duration;

use parking_lot::Mutex;
use toolcanary_report::Severity;
use toolcanary_text::printable;
use tracing::debug;

use super::reproducer::{Confirmation, Reproduced, Reproducer, TriageContext};
use super::shrink::shrink;
use crate::checks::CRASH;
use crate::execute::Standby;
use crate::input::Input;
use crate::search::{Candidate, Event, Listener};

/// How long confirming may go on after the time for triage, so that a run is sure to end.
const MAX_OVERTIME: Duration = Duration::from_secs(300);

/// What became of the candidates.
#[derive(Default)]
pub(crate) struct Triaged {
    pub reproduced: Vec<Reproduced>,
    /// About those that were dropped, and that the user should know of.
    pub warnings: Vec<String>,
}

pub(crate) fn triage<'a>(
    mut candidates: Vec<Candidate>,
    context: &'a TriageContext<'a>,
    listener: Listener,
) -> Triaged {
    // A tool may have been seen to run anything since.
    candidates.retain(|it| {
        let contract = context.targets.contract(it.target);
        it.check.applies_to(contract) || !contract.look_for.is_empty()
    });
    // The quick and the grave are taken first, from the end, in case time runs out.
    candidates.reverse();
    candidates.sort_by_key(|it| {
        let stands_alone = it.witnesses.iter().any(|witness| witness.stands_alone);
        (is_alarm(it), !it.check.loses_server, stands_alone, it.severity())
    });
    let total = candidates.len();
    let waiting = Mutex::new(candidates);
    let triaged = Mutex::new(Triaged::default());
    let work = |standby: &Standby<'a>| {
        let mut reproducer = Reproducer::new(context, standby);
        loop {
            let mut rest = waiting.lock();
            let Some(candidate) = rest.pop() else { break };
            let (done, turns) = (total - rest.len() - 1, turns_after(&candidate, &rest));
            drop(rest);
            listener(Event::Confirming { done, total });
            reproducer.take_share_of_time(turns / context.workers + 1);
            examine(&candidate, &mut reproducer, &triaged);
        }
    };
    context.control.allow(context.time.map(|time| time.saturating_add(MAX_OVERTIME)));
    let plain_launches = if context.has_standby && total > 1 { 0 } else { usize::MAX };
    Standby::during(context.executor, context.control, plain_launches, |standby| {
        std::thread::scope(|scope| {
            for _ in 0..context.workers.min(total) {
                scope.spawn(|| work(standby));
            }
        });
    });
    let mut triaged = triaged.into_inner();
    triaged.warnings.sort();
    triaged
}

fn is_alarm(candidate: &Candidate) -> bool {
    candidate.severity() > Severity::Low
}

/// How many more turns the time must last for. While alarms wait, the minor ones, which are quick, share one.
fn turns_after(candidate: &Candidate, rest: &[Candidate]) -> usize {
    let alarms = rest.iter().filter(|it| is_alarm(it)).count();
    if is_alarm(candidate) { alarms + usize::from(rest.len() > alarms) } else { rest.len() }
}

fn examine(candidate: &Candidate, reproducer: &mut Reproducer, triaged: &Mutex<Triaged>) {
    let Some(first) = candidate.witnesses.first() else { return };
    let (check, tool) = (candidate.check.info.id, printable(first.input.call().name()));
    let argument = first.input.argument();
    match reproducer.confirm(candidate) {
        Ok(Confirmation::Repeats(mut reproduced)) => {
            debug!(check, tool, argument, "it shows again on another server");
            // Running out of time here only leaves it larger.
            let _ = shrink(reproducer, &mut reproduced);
            // No model is credited with what the search has shown by itself.
            reproduced.input.origin.take_if(|_| candidate.unaided >= Some(reproduced.verdict.severity));
            triaged.lock().reproduced.push(*reproduced);
        }
        Ok(Confirmation::FailsControl) => {
            debug!(check, tool, argument, "dropped: it shows without the probe too")
        }
        Ok(Confirmation::Gone) => {
            debug!(check, tool, argument, "dropped: it did not show again");
            // A server that is slow now and then is not worth a warning.
            let is_telling =
                is_alarm(candidate) && (first.stands_alone || std::ptr::eq(candidate.check, CRASH));
            if is_telling || first.input.claim.is_some() {
                let warning = format!("A sign of {check} in {tool} did not repeat, and is not reported.");
                triaged.lock().warnings.push(warning);
            }
        }
        Err(error) => {
            debug!(check, tool, argument, %error, "it could not be tried again");
            if first.stands_alone {
                triaged.lock().reproduced.push(Reproduced {
                    check: candidate.check,
                    target: candidate.target,
                    input: Input::clone(&first.input),
                    verdict: first.verdict.clone(),
                    is_confirmed: false,
                    seen_at_call: candidate.seen_at_call,
                });
            } else if is_alarm(candidate) || first.input.claim.is_some() {
                let warning =
                    format!("There was no time to look into a sign of {check} around {tool}. Raise --time.");
                triaged.lock().warnings.push(warning);
            }
        }
    }
}
