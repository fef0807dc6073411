//! One running server, and the running of inputs on it.

use std::sync::Arc;
use std::time::{Duration, Instant};

use toolcanary_protocol::{Client, Error as WireError, Reply};
use toolcanary_report::Call;
use toolcanary_sandbox::{Effect, End, Reset, Sandbox};

use crate::error::Error;
use crate::input::Input;
use crate::launcher::Launcher;
use crate::observation::{Fault, Observation, Run, Stall};

/// A server is replaced before the calls made since its launch grow past this.
const LONGEST_HISTORY: u64 = 10_000;
/// Replacing a server for every change to a file that it keeps open would leave no time to search.
const CALLS_WITH_STALE_FILE: u64 = 500;
const PING_TIMEOUT: Duration = Duration::from_millis(300);
/// A server that is still loading files when its time is up may take this many times as long.
const BUSY_EXTENSION: u32 = 3;

pub(crate) struct Server<'a> {
    launcher: &'a Launcher<'a>,
    sandbox: Sandbox,
    pub client: Client,
    /// The inputs run since launch.
    pub history: Vec<Arc<Input>>,
    calls: u64,
    stale_since: Option<u64>,
    broken: bool,
}

impl<'a> Server<'a> {
    pub fn new(launcher: &'a Launcher<'a>, mut sandbox: Sandbox, client: Client) -> Self {
        sandbox.take_effects();
        Self { launcher, sandbox, client, history: Vec::new(), calls: 0, stale_since: None, broken: false }
    }

    pub fn resolves_names(&self) -> bool {
        self.sandbox.resolves_names()
    }

    pub fn is_usable(&self) -> bool {
        !self.broken
            && self.calls < LONGEST_HISTORY
            && self.stale_since.is_none_or(|since| self.calls - since < CALLS_WITH_STALE_FILE)
    }

    /// Whether its files are just as they were at launch.
    pub fn is_clean(&self) -> bool {
        self.is_usable() && self.stale_since.is_none()
    }

    pub fn retire(&mut self) {
        self.broken = true;
    }

    /// Runs the input and its contrasts, waiting up to `patience` for each reply.
    pub fn observe(&mut self, input: &Arc<Input>, patience: Duration) -> Result<Observation, Error> {
        if self.history.is_empty() {
            self.finish_starting();
        }
        self.history.push(input.clone());
        let mut observation = Observation { run: self.run(input, patience)?, contrasts: Vec::new() };
        for text in input.probe.iter().flat_map(|probe| &probe.contrasts) {
            if !self.broken {
                observation.contrasts.push(self.run(&input.with_text(text), patience)?);
            }
        }
        Ok(observation)
    }

    /// What the server does in the next while, unasked.
    pub fn watch(&mut self, time: Duration) -> Vec<Effect> {
        self.launcher.control.wait(time, || false);
        self.sandbox.take_effects()
    }

    /// Some servers go on setting up after the handshake; a round trip lets that settle.
    fn finish_starting(&mut self) {
        let _ = self.client.ping(PING_TIMEOUT);
        self.sandbox.mark_ready();
        self.sandbox.take_effects();
        self.sandbox.take_coverage();
    }

    fn run(&mut self, input: &Input, patience: Duration) -> Result<Run, Error> {
        for decoy in &input.decoys {
            self.sandbox.plant(decoy);
        }
        self.sandbox.take_log();
        let mut run = Run::default();
        for call in &input.calls {
            self.calls += 1;
            match self.call(call, patience).inspect_err(|_| self.broken = true)? {
                Ok(reply) => run.replies.push(reply),
                Err(fault) => {
                    run.fault = Some(fault);
                    break;
                }
            }
        }
        if run.fault.is_none() && input.linger_ms > 0 {
            let is_dead = self.sandbox.death_watch();
            self.launcher.control.wait(Duration::from_millis(input.linger_ms), &is_dead);
            if is_dead() {
                run.fault = Some(self.death());
            } else if self.launcher.control.must_stop() {
                self.broken = true;
                return Err(Error::Stopped);
            }
        }
        run.effects = self.sandbox.take_effects();
        run.effects.extend(self.sandbox.decoy_uses());
        run.coverage = self.sandbox.take_coverage();
        match if run.fault.is_some() { Reset::Failed } else { self.sandbox.reset() } {
            Reset::Clean => {}
            Reset::OpenFileChanged => self.stale_since = self.stale_since.or(Some(self.calls)),
            Reset::Failed => self.broken = true,
        }
        Ok(run)
    }

    fn call(&mut self, call: &Call, patience: Duration) -> Result<Result<Reply, Fault>, Error> {
        // The wait is split so that its last part can be measured without a cost to every call.
        let last_part = (patience / 4).min(Duration::from_millis(500));
        let started = Instant::now();
        let mut result = self.client.call_tool(&call.tool, &call.arguments, patience - last_part);
        let mut cpu_share = 0.0;
        while matches!(result, Err(WireError::Timeout)) {
            let (cpu, activity) = (self.sandbox.cpu_time(), self.sandbox.activity());
            result = self.client.keep_waiting(last_part);
            cpu_share = self.sandbox.cpu_time().saturating_sub(cpu).div_duration_f64(last_part);
            let is_loading = cpu_share > 0.1 && self.sandbox.activity() != activity;
            if !is_loading || started.elapsed() > patience.saturating_mul(BUSY_EXTENSION) {
                break;
            }
        }
        let waited = started.elapsed();
        let mut answers_ping = false;
        if matches!(result, Err(WireError::Timeout)) {
            answers_ping = self.client.ping(PING_TIMEOUT).is_ok();
            result = self.client.keep_waiting(Duration::from_millis(1));
        }
        let waited_in_full = patience >= self.launcher.options.call_timeout;
        Ok(match result {
            Ok(mut reply) => {
                self.launcher.redactor.redact(&mut reply.text);
                Ok(reply)
            }
            Err(_) if self.launcher.control.must_stop() => return Err(Error::Stopped),
            Err(WireError::Closed | WireError::GaveUp | WireError::Io(_)) => Err(self.death()),
            Err(WireError::Timeout | WireError::NotReading) => {
                Err(Fault::Stalled(Stall { waited, waited_in_full, cpu_share, answers_ping }))
            }
            Err(other) => Err(Fault::Lost(other.to_string())),
        })
    }

    fn death(&mut self) -> Fault {
        // The pipe closes a moment before the exit is reported and the last of the log is read.
        self.launcher.control.wait(Duration::from_secs(1), || self.sandbox.end().is_some());
        std::thread::sleep(Duration::from_millis(20));
        let mut log = self.sandbox.take_log();
        self.launcher.redactor.redact(&mut log);
        match self.sandbox.end() {
            Some(end @ End::Stopped(_)) => Fault::Lost(format!("the server {end}")),
            Some(end) => Fault::Died { end, log },
            None => Fault::Lost("the server closed its standard output".to_owned()),
        }
    }
}
