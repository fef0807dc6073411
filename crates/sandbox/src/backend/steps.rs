//! Runs the steps of a setup, and waits for them.

use std::collections::BTreeMap;
use std::os::fd::AsFd;
use std::sync::Arc;
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use super::{SetupError, Step};
use crate::census::Party;
use crate::control::{Control, Program, Request};
use crate::error::{Doing, Error};
use crate::identity::Identity;
use crate::state::{End, State};
use crate::tail::Tail;

const GLANCE: Duration = Duration::from_millis(5);
const BETWEEN_ATTEMPTS: Duration = Duration::from_millis(100);

pub(crate) struct Backend {
    pub steps: BTreeMap<Step, Program>,
    pub timeout: Duration,
    pub identity: Identity,
    pub state: Arc<State>,
    pub control: Arc<Control>,
    pub give_up: Box<dyn Fn() -> bool + Send + Sync>,
    pub runs: usize,
}

/// One run of a step.
struct Run {
    step: Step,
    party: Party,
    output: Tail,
    drain: JoinHandle<()>,
}

impl Backend {
    pub fn start(&mut self) -> Result<(), Error> {
        let Some(start) = self.begin(Step::Start)? else { return Ok(()) };
        self.await_readiness(&start)?;
        self.complete(Step::Seed)
    }

    /// Runs a step to its end, if there is one.
    pub fn complete(&mut self, step: Step) -> Result<(), Error> {
        let Some(run) = self.begin(step)? else { return Ok(()) };
        self.wait(&run, Instant::now(), self.timeout, || self.end_of(&run).is_some())?;
        match self.end_of(&run) {
            Some(End::Exited(0)) => Ok(()),
            None => Err(failure(&[&run], None, Some(self.timeout))),
            end => Err(failure(&[&run], end, None)),
        }
    }

    fn await_readiness(&mut self, start: &Run) -> Result<(), Error> {
        let (began, timeout) = (Instant::now(), self.timeout);
        let has_failed = |backend: &Self| backend.end_of(start).is_some_and(|end| end != End::Exited(0));
        let mut refused: Option<Run> = None;
        loop {
            let attempt = self.begin(Step::Ready)?;
            let awaited = attempt.as_ref().unwrap_or(start);
            let listens = || attempt.is_none() && !self.state.listening(Party::is_backend).is_empty();
            let is_over = || self.end_of(awaited).is_some() || has_failed(self) || listens();
            self.wait(awaited, began, timeout, is_over)?;
            if has_failed(self) {
                return Err(failure(&[start], self.end_of(start), None));
            }
            if self.end_of(awaited) == Some(End::Exited(0)) || listens() {
                return Ok(());
            }
            if began.elapsed() >= timeout {
                // An attempt that was cut short says less than the one before it.
                let last = refused.as_ref().filter(|_| self.end_of(awaited).is_none()).unwrap_or(awaited);
                return Err(failure(&[last, start], self.end_of(last), Some(timeout)));
            }
            self.wait(start, Instant::now(), BETWEEN_ATTEMPTS, || false)?;
            refused = attempt;
        }
    }

    fn begin(&mut self, step: Step) -> Result<Option<Run>, Error> {
        let Some(program) = self.steps.get(&step) else { return Ok(None) };
        let (reader, writer) = std::io::pipe().doing("make a pipe")?;
        self.identity.hand_over(writer.as_fd()).doing("hand over a pipe")?;
        let (party, output) = (Party::Backend(self.runs), Tail::default());
        self.runs += 1;
        let drain = output.follow(reader.into()).doing("start a thread")?;
        self.state.census().expected.push_back(party);
        let answer = self.control.ask(&Request::Step(program.clone()), &[writer.as_fd()]);
        self.state.census().expected.retain(|expected| *expected != party);
        answer.doing("start a setup step")?;
        Ok(Some(Run { step, party, output, drain }))
    }

    fn end_of(&self, run: &Run) -> Option<End> {
        let census = self.state.census();
        census.stopped.clone().or_else(|| census.end_of(run.party)).or_else(|| census.end_of(Party::Init))
    }

    fn wait(
        &self,
        run: &Run,
        since: Instant,
        time: Duration,
        is_done: impl Fn() -> bool,
    ) -> Result<(), Error> {
        while !is_done() && since.elapsed() < time {
            if (self.give_up)() {
                return Err(Error::GaveUp { step: run.step.name() });
            }
            thread::sleep(GLANCE);
        }
        Ok(())
    }
}

/// The first run is the one that failed.
fn failure(runs: &[&Run], end: Option<End>, timeout: Option<Duration>) -> Error {
    // The last of the output is read a moment after the end is seen. A daemon keeps the pipe open.
    let since = Instant::now();
    while !runs[0].drain.is_finished() && since.elapsed() < BETWEEN_ATTEMPTS {
        thread::sleep(GLANCE);
    }
    let output = runs.iter().map(|run| (run.step.name(), run.output.take())).collect();
    SetupError { step: runs[0].step.name(), end, timeout, output }.into()
}
