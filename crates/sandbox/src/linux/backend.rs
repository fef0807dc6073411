//! Runs the steps of a setup, and waits for them.

use std::collections::BTreeMap;
use std::os::fd::AsFd;
use std::sync::Arc;
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use tracing::debug;

use super::isolation::control::{Control, InitRequest, Program};
use super::isolation::identity::Identity;
use super::processes::table::Owner;
use super::trace::state::SharedState;
use super::trace::tail::LogTail;
use crate::error::{Doing, Error};
use crate::readings::Exit;
use crate::setup::{SetupError, SetupStep};

const POLL_INTERVAL: Duration = Duration::from_millis(5);
const BETWEEN_ATTEMPTS: Duration = Duration::from_millis(100);

/// The user's backend in one sandbox.
pub(crate) struct Backend {
    steps: BTreeMap<SetupStep, Program>,
    timeout: Duration,
    identity: Identity,
    state: Arc<SharedState>,
    control: Arc<Control>,
    give_up: Box<dyn Fn() -> bool + Send + Sync>,
    runs: usize,
}

/// One run of a step.
struct Run {
    step: SetupStep,
    owner: Owner,
    output: LogTail,
    drain: JoinHandle<()>,
}

impl Backend {
    pub fn new(
        steps: BTreeMap<SetupStep, Program>,
        timeout: Duration,
        identity: Identity,
        state: Arc<SharedState>,
        control: Arc<Control>,
        give_up: Box<dyn Fn() -> bool + Send + Sync>,
    ) -> Self {
        Self { steps, timeout, identity, state, control, give_up, runs: 0 }
    }

    pub fn start(&mut self) -> Result<(), Error> {
        let Some(start) = self.begin(SetupStep::Start)? else { return Ok(()) };
        self.await_readiness(&start)?;
        self.complete(SetupStep::Seed)
    }

    /// Runs a step to its end, if there is one.
    pub fn complete(&mut self, step: SetupStep) -> Result<(), Error> {
        let Some(run) = self.begin(step)? else { return Ok(()) };
        self.wait(&run, Instant::now() + self.timeout, || self.end_of(&run).is_some())?;
        match self.end_of(&run) {
            Some(Exit::Exited(0)) => Ok(()),
            None => Err(failure(&[&run], None, Some(self.timeout))),
            end => Err(failure(&[&run], end, None)),
        }
    }

    fn await_readiness(&mut self, start: &Run) -> Result<(), Error> {
        let deadline = Instant::now() + self.timeout;
        let has_failed = |backend: &Self| backend.end_of(start).is_some_and(|end| end != Exit::Exited(0));
        let mut refused: Option<Run> = None;
        loop {
            let attempt = self.begin(SetupStep::Ready)?;
            let awaited = attempt.as_ref().unwrap_or(start);
            let listens = || attempt.is_none() && !self.state.listening(Owner::is_backend).is_empty();
            let is_over = || self.end_of(awaited).is_some() || has_failed(self) || listens();
            self.wait(awaited, deadline, is_over)?;
            if has_failed(self) {
                return Err(failure(&[start], self.end_of(start), None));
            }
            if self.end_of(awaited) == Some(Exit::Exited(0)) || listens() {
                return Ok(());
            }
            if Instant::now() >= deadline {
                // An attempt that was cut short says less than the one before it.
                let last = refused.as_ref().filter(|_| self.end_of(awaited).is_none()).unwrap_or(awaited);
                return Err(failure(&[last, start], self.end_of(last), Some(self.timeout)));
            }
            self.wait(start, Instant::now() + BETWEEN_ATTEMPTS, || false)?;
            refused = attempt;
        }
    }

    fn begin(&mut self, step: SetupStep) -> Result<Option<Run>, Error> {
        let Some(program) = self.steps.get(&step) else { return Ok(None) };
        let (reader, writer) = std::io::pipe().doing("make a pipe")?;
        self.identity.hand_over(writer.as_fd()).doing("hand over a pipe")?;
        debug!(step = step.name(), "running a setup step");
        let owner = Owner::Backend(self.runs);
        let output = LogTail::new(step.name());
        self.runs += 1;
        let drain = output.follow(reader.into()).doing("start a thread")?;
        self.state.table.lock().expected.push_back(owner);
        let answer = self.control.ask(&InitRequest::Step(program.clone()), &[writer.as_fd()]);
        self.state.table.lock().expected.retain(|expected| *expected != owner);
        answer.doing("start a setup step")?;
        Ok(Some(Run { step, owner, output, drain }))
    }

    fn end_of(&self, run: &Run) -> Option<Exit> {
        let table = self.state.table.lock();
        table.stopped.clone().or_else(|| table.end_of(run.owner)).or_else(|| table.end_of(Owner::Init))
    }

    fn wait(&self, run: &Run, deadline: Instant, is_done: impl Fn() -> bool) -> Result<(), Error> {
        while !is_done() && Instant::now() < deadline {
            if (self.give_up)() {
                return Err(Error::GaveUp { step: run.step.name() });
            }
            thread::sleep(POLL_INTERVAL);
        }
        Ok(())
    }
}

/// The first run is the one that failed.
fn failure(runs: &[&Run], end: Option<Exit>, timeout: Option<Duration>) -> Error {
    // The last of the output is read a moment after the end is seen. A daemon keeps the pipe open.
    let since = Instant::now();
    while !runs[0].drain.is_finished() && since.elapsed() < BETWEEN_ATTEMPTS {
        thread::sleep(POLL_INTERVAL);
    }
    let output = runs.iter().map(|run| (run.step, run.output.take())).collect();
    SetupError { step: runs[0].step, end, timeout, output }.into()
}
