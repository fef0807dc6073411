//! Cuts a confirmed input down to what the flaw needs.

use std::time::Duration;

use toolcanary_report::Severity;
use toolcanary_sandbox::Outside;

use super::attempts::may_trail;
use super::examiner::{Examiner, Proven, Start};
use crate::checks::{Check, Scope};
use crate::error::Error;
use crate::input::{Input, Procedure};
use crate::values;

/// Caps for a run that counts calls and has no deadline.
const MOST_CHEAP_TRIALS: u32 = 60;
const MOST_DEAR_TRIALS: u32 = 6;
const MOST_CUTS: u32 = 48;
const SHORT_WAIT_MS: u64 = 250;

struct Shrinker<'e, 'a> {
    examiner: &'e mut Examiner<'a>,
    check: &'e Check,
    best: &'e mut Proven,
    /// What the last trial took, as a guess at the next.
    last_took: Duration,
}

impl Examiner<'_> {
    pub fn shrink(&mut self, check: &Check, proven: &mut Proven) -> Result<(), Error> {
        let is_as_it_must_be = !proven.input.expectations.is_empty()
            || proven.input.claim.is_some()
            || proven.input.procedure.as_ref().is_some_and(|it| *it != Procedure::Settle);
        let is_not_worth_a_start = check.scope != Scope::Argument
            && proven.verdict.severity <= Severity::Low
            && proven.input.calls.len() > 1;
        if is_as_it_must_be || is_not_worth_a_start && !proven.input.is_for_whole() {
            return Ok(());
        }
        // A flaw that takes the server with it makes every trial dear.
        let is_dear = self.needs_restart() || proven.input.linger_ms > 0;
        let last_took = if is_dear { self.launcher.start_time() } else { Duration::ZERO };
        let mut shrinker = Shrinker { examiner: self, check, best: proven, last_took };
        shrinker.drop_calls()?;
        shrinker.wait_instead()?;
        shrinker.wait_no_longer()?;
        // On a warm server, what an earlier trial left in memory could stand in for what is cut.
        let start = if shrinker.best.input.calls.len() > 1 { Start::Fresh } else { Start::Warm };
        let mut trials = if is_dear || start == Start::Fresh { MOST_DEAR_TRIALS } else { MOST_CHEAP_TRIALS };
        shrinker.blame(start, &mut trials)?;
        shrinker.simplify_arguments(start, &mut trials)?;
        shrinker.calm_outside(start)?;
        shrinker.drop_decoys(start, &mut trials)
    }
}

impl Shrinker<'_, '_> {
    /// Keeps `input` if the flaw shows as gravely with it.
    fn accept(&mut self, input: Input, start: Start) -> Result<bool, Error> {
        if !self.examiner.has_time_for(self.last_took) {
            return Err(Error::Stopped);
        }
        let subject = self.examiner.subjects.iter().position(|it| it.tool.name == input.call().tool);
        let subject = subject.unwrap_or(self.best.subject);
        let started = std::time::Instant::now();
        let verdict = self.examiner.trial(self.check, subject, &input, start)?;
        self.last_took = started.elapsed();
        let Some(verdict) = verdict.filter(|verdict| verdict.gravity() >= self.best.verdict.gravity()) else {
            return Ok(false);
        };
        *self.best = Proven { subject, input, verdict, confirmed: true };
        Ok(true)
    }

    /// Tries ever smaller runs of calls for removal.
    fn drop_calls(&mut self) -> Result<(), Error> {
        let mut cuts = 0..MOST_CUTS;
        let mut size = self.best.input.calls.len().div_ceil(2);
        while self.best.input.calls.len() > 1 && size > 0 {
            let mut from = 0;
            while from < self.best.input.calls.len() {
                // A death may come in a call that has nothing to do with it.
                let smaller =
                    self.best.input.without(from..from + size, may_trail(self.check, &self.best.input));
                match smaller {
                    Some(_) if cuts.next().is_none() => return Ok(()),
                    Some(smaller) if self.accept(smaller.clone(), Start::Fresh)? => {}
                    _ => from += size,
                }
            }
            size = if size == 1 { 0 } else { size.div_ceil(2) };
        }
        Ok(())
    }

    /// A later call may do no more than pass the time until a late effect.
    fn wait_instead(&mut self) -> Result<(), Error> {
        let input = &self.best.input;
        match input
            .without(input.focus + 1..input.calls.len(), false)
            .filter(|_| input.calls.len() == input.focus + 2)
        {
            Some(shorter) => {
                self.accept(Input { linger_ms: SHORT_WAIT_MS, ..shorter }, Start::Fresh).map(drop)
            }
            None => Ok(()),
        }
    }

    fn wait_no_longer(&mut self) -> Result<(), Error> {
        if self.check.scope == Scope::Tool && self.best.input.linger_ms > 0 {
            self.accept(Input { linger_ms: 0, ..self.best.input.clone() }, Start::Fresh)?;
        }
        Ok(())
    }

    fn calm_outside(&mut self, start: Start) -> Result<(), Error> {
        let calm = Input { outside: Outside::default(), ..self.best.input.clone() };
        if calm != self.best.input && !calm.is_probed_from_outside() {
            self.accept(calm, start)?;
        }
        Ok(())
    }

    /// For an input without a probe, puts benign values back until only the guilty argument differs.
    fn blame(&mut self, start: Start, trials: &mut u32) -> Result<(), Error> {
        let subject = &self.examiner.subjects[self.best.subject];
        let Some(benign) = subject.benign().filter(|_| self.best.input.probe.is_none()) else {
            return Ok(());
        };
        let benign = &benign.call().arguments;
        let differing = |input: &Input| {
            let positions = subject.schema.arguments().iter().map(|argument| &argument.position);
            let arguments = &input.call().arguments;
            positions
                .filter(|it| it.read(arguments).is_some_and(|value| Some(value) != it.read(benign)))
                .collect::<Vec<_>>()
        };
        for position in differing(&self.best.input) {
            let mended =
                position.read(benign).and_then(|value| subject.placed(&self.best.input, position, value));
            if let Some(mended) = mended.filter(|_| differing(&self.best.input).len() > 1 && spend(trials)) {
                self.accept(mended, start)?;
            }
        }
        let left = differing(&self.best.input);
        if !left.is_empty()
            && !left.iter().any(|position| Some(*position) == self.best.input.position.as_ref())
        {
            self.best.input.position = left.first().map(|position| (*position).clone());
        }
        Ok(())
    }

    fn simplify_arguments(&mut self, start: Start, trials: &mut u32) -> Result<(), Error> {
        let schema = &self.examiner.subjects[self.best.subject].schema;
        'again: loop {
            let input = self.best.input.clone();
            let arguments = &input.call().arguments;
            let under_test =
                |arguments| input.position.as_ref().and_then(|position| position.read(arguments));
            let simpler = values::simplifications(schema, arguments);
            for candidate in simpler.iter().filter(|candidate| is_clearer(arguments, candidate)) {
                // A probe is left whole, since it is already as small as its kind can be.
                let keeps_probe = input.probe.is_none() || under_test(candidate) == under_test(arguments);
                if keeps_probe
                    && spend(trials)
                    && self.accept(input.with_arguments(candidate.clone()), start)?
                {
                    continue 'again;
                }
            }
            return Ok(());
        }
    }

    fn drop_decoys(&mut self, start: Start, trials: &mut u32) -> Result<(), Error> {
        for index in (0..self.best.input.decoys.len()).rev() {
            let mut input = self.best.input.clone();
            input.decoys.remove(index);
            if spend(trials) {
                self.accept(input, start)?;
            }
        }
        Ok(())
    }
}

fn spend(trials: &mut u32) -> bool {
    let has_one = *trials > 0;
    *trials = trials.saturating_sub(1);
    has_one
}

/// Halving a short, readable value makes an example no easier to follow.
fn is_clearer(before: &serde_json::Value, after: &serde_json::Value) -> bool {
    let (before, after) = (before.to_string(), after.to_string());
    let parts = |text: &str| text.matches([',', ':', '[']).count();
    parts(&after) < parts(&before) || before.len() > after.len() + 100
}
