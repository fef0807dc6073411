//! Cuts a confirmed input down to what the flaw needs.

use std::ops::Range;
use std::time::{Duration, Instant};

use serde_json::Value;
use toolcanary_contract::schema::Position;
use toolcanary_report::Severity;
use toolcanary_sandbox::Outside;

use super::attempts::{Start, may_trail};
use super::reproducer::{Reproduced, Reproducer};
use super::transcript::Transcript;
use crate::checks::Scope;
use crate::error::Error;
use crate::generate::values;
use crate::input::{Input, Procedure};
use crate::search::{Target, ToolState};

/// Caps on the trials of a run that counts calls and has no deadline. A dear one takes a launch or a wait.
const MAX_CHEAP_TRIALS: u32 = 60;
const MAX_DEAR_TRIALS: u32 = 6;
/// Enough to halve the longest history down to a few calls.
const MAX_CUTS: u32 = 48;
/// Longer than the call that it stands in for is likely to take.
const SHORT_WAIT_MS: u64 = 250;
/// Arguments that have as many parts are clearer only if they are this much shorter.
const WORTHWHILE_CUT: usize = 100;

/// The shrinking of one input.
struct Shrinker<'s, 'r, 'a> {
    reproducer: &'s mut Reproducer<'r, 'a>,
    best: &'s mut Reproduced,
    /// Of `best`.
    transcript: Option<Transcript>,
    /// What the last trial took, as a guess at the next.
    last_took: Duration,
    /// How the trials on arguments and decoys start, and how many of them are left.
    start: Start,
    trials: u32,
}

/// An error leaves `best` as small as it has become by then.
pub(super) fn shrink(reproducer: &mut Reproducer, best: &mut Reproduced) -> Result<(), Error> {
    let input = &best.input;
    let is_as_it_must_be = !input.expectations.is_empty()
        || input.claim.is_some()
        || input.procedure.as_ref().is_some_and(|it| *it != Procedure::Settle);
    let is_minor = best.check.scope != Scope::Argument && best.verdict.severity <= Severity::Low;
    if is_as_it_must_be || is_minor && input.calls.len() > 1 && !input.is_for_server() {
        return Ok(());
    }
    // A flaw that takes the server with it makes every trial dear.
    let is_dear = reproducer.needs_restart() || input.linger_ms > 0;
    let last_took = if is_dear { reproducer.context.executor.start_time() } else { Duration::ZERO };
    let transcript = reproducer.transcript.take();
    let mut shrinker =
        Shrinker { reproducer, best, transcript, last_took, start: Start::Fresh, trials: MAX_DEAR_TRIALS };
    shrinker.drop_calls()?;
    shrinker.wait_instead()?;
    shrinker.wait_no_longer()?;
    // With more calls, what an earlier trial left in a warm server's memory could stand in for what is cut.
    if shrinker.best.input.calls.len() == 1 {
        shrinker.start = Start::Warm;
        shrinker.trials = if is_dear { MAX_DEAR_TRIALS } else { MAX_CHEAP_TRIALS };
    }
    shrinker.find_guilty_argument()?;
    shrinker.simplify_arguments()?;
    shrinker.calm_outside()?;
    shrinker.drop_decoys()
}

impl<'a> Shrinker<'_, '_, 'a> {
    /// Keeps `input` if the flaw shows as gravely with it.
    fn accept(&mut self, input: Input) -> Result<bool, Error> {
        if !self.reproducer.has_time_for(self.last_took) {
            return Err(Error::Stopped);
        }
        let check = self.best.check;
        let target =
            self.reproducer.context.targets.index_of(input.call()).map_or(self.best.target, Target::Tool);
        let started = Instant::now();
        let verdict = self.reproducer.trial(check, target, &input, self.start)?;
        self.last_took = started.elapsed();
        let Some(verdict) = verdict.filter(|verdict| verdict.gravity() >= self.best.verdict.gravity()) else {
            return Ok(false);
        };
        *self.best = Reproduced { target, input, verdict, ..*self.best };
        self.transcript = self.reproducer.transcript.take();
        Ok(true)
    }

    /// Like [`Self::accept`], while there are trials left.
    fn try_within_limit(&mut self, input: Input) -> Result<bool, Error> {
        if self.trials == 0 {
            return Ok(false);
        }
        self.trials -= 1;
        self.accept(input)
    }

    fn tool(&self) -> Option<&'a ToolState> {
        self.reproducer.context.targets.tool(self.best.target)
    }

    /// Tries ever smaller runs of calls for removal.
    fn drop_calls(&mut self) -> Result<(), Error> {
        let mut cuts = 0;
        let mut size = self.best.input.calls.len().div_ceil(2);
        while self.best.input.calls.len() > 1 && size > 0 {
            let mut from = 0;
            while from < self.best.input.calls.len() {
                let input = &self.best.input;
                if let Some(smaller) = input.without(from..from + size, may_trail(self.best.check, input))
                    && self.may_show(&smaller, from..from + size)
                {
                    if cuts == MAX_CUTS {
                        return Ok(());
                    }
                    cuts += 1;
                    if self.accept(smaller)? {
                        continue;
                    }
                }
                from += size;
            }
            size = if size == 1 { 0 } else { size.div_ceil(2) };
        }
        Ok(())
    }

    /// False if the check compares replies, and would miss one of those that are `cut`.
    fn may_show(&self, smaller: &Input, cut: Range<usize>) -> bool {
        let Reproduced { check, target, input, verdict, .. } = &*self.best;
        let Some(transcript) = self.transcript.as_ref().filter(|_| !may_trail(check, input)) else {
            return true;
        };
        let kept = (0..input.calls.len()).filter(|call| !cut.contains(call) || *call == input.focus);
        let seen = transcript.observation(kept);
        let foreseen = check.judge(&self.reproducer.context.targets.case(*target, smaller, &seen));
        foreseen.is_some_and(|it| it.gravity() >= verdict.gravity())
    }

    /// A later call may do no more than pass the time until a late effect.
    fn wait_instead(&mut self) -> Result<(), Error> {
        let input = &self.best.input;
        if input.calls.len() == input.focus + 2
            && let Some(shorter) = input.without(input.focus + 1..input.calls.len(), false)
        {
            self.accept(Input { linger_ms: SHORT_WAIT_MS, ..shorter })?;
        }
        Ok(())
    }

    fn wait_no_longer(&mut self) -> Result<(), Error> {
        if self.best.check.scope == Scope::Tool && self.best.input.linger_ms > 0 {
            self.accept(Input { linger_ms: 0, ..self.best.input.clone() })?;
        }
        Ok(())
    }

    fn calm_outside(&mut self) -> Result<(), Error> {
        let calm = Input { outside: Outside::default(), ..self.best.input.clone() };
        if calm != self.best.input && !calm.is_probed_from_outside() {
            self.accept(calm)?;
        }
        Ok(())
    }

    /// For an input without a probe, puts benign values back until only the guilty argument differs.
    fn find_guilty_argument(&mut self) -> Result<(), Error> {
        let Some(tool) = self.tool().filter(|_| self.best.input.probe.is_none()) else { return Ok(()) };
        let Some(benign) = tool.benign().map(|input| &input.call().arguments) else { return Ok(()) };
        let differing = |input: &Input| -> Vec<&Position> {
            let differs = |it: &&Position| {
                it.read(&input.call().arguments).is_some_and(|own| Some(own) != it.read(benign))
            };
            tool.spec.schema.arguments().iter().map(|argument| &argument.position).filter(differs).collect()
        };
        for position in differing(&self.best.input) {
            if differing(&self.best.input).len() > 1
                && let Some(value) = position.read(benign)
                && let Some(mended) = tool.spec.placed(&self.best.input, position, value)
            {
                self.try_within_limit(mended)?;
            }
        }
        let left = differing(&self.best.input);
        let under_test = &mut self.best.input.position;
        if let Some(first) = left.first()
            && !under_test.as_ref().is_some_and(|position| left.contains(&position))
        {
            *under_test = Some(Position::clone(first));
        }
        Ok(())
    }

    fn simplify_arguments(&mut self) -> Result<(), Error> {
        let Some(tool) = self.tool() else { return Ok(()) };
        'again: loop {
            let input = self.best.input.clone();
            let arguments = &input.call().arguments;
            let under_test = |arguments: &Value| input.position.as_ref().and_then(|it| it.read(arguments));
            for simpler in values::simplifications(&tool.spec.schema, arguments) {
                // A payload is left whole, since it is already as small as its kind can be.
                let keeps_payload = input.probe.is_none() || under_test(&simpler) == under_test(arguments);
                if keeps_payload
                    && is_clearer(arguments, &simpler)
                    && self.try_within_limit(input.with_arguments(simpler))?
                {
                    continue 'again;
                }
            }
            return Ok(());
        }
    }

    fn drop_decoys(&mut self) -> Result<(), Error> {
        for index in (0..self.best.input.decoys.len()).rev() {
            let mut input = self.best.input.clone();
            input.decoys.remove(index);
            self.try_within_limit(input)?;
        }
        Ok(())
    }
}

/// Halving a short, readable value makes an example no easier to follow.
fn is_clearer(before: &Value, after: &Value) -> bool {
    let (before, after) = (before.to_string(), after.to_string());
    let parts = |text: &str| text.matches([',', ':', '[']).count();
    parts(&after) < parts(&before) || before.len() > after.len() + WORTHWHILE_CUT
}
