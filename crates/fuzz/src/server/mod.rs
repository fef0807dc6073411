//! One sandbox with its servers running, and the running of inputs on them.

mod call;
mod odd;

use std::os::fd::OwnedFd;
use std::sync::Arc;
use std::time::Duration;

use toolcanary_protocol::Client;
use toolcanary_sandbox::{Effect, Reset, Sandbox};

pub(crate) use self::odd::odd_inputs;
use crate::chains;
use crate::error::Error;
use crate::input::Input;
use crate::launcher::Launcher;
use crate::observation::{Observation, Run};

/// A server is replaced before the calls made since its launch grow past this.
const LONGEST_HISTORY: u64 = 10_000;
/// Replacing a server for every change to a file that it keeps open would leave no time to search.
const CALLS_WITH_STALE_FILE: u64 = 500;
const PING_TIMEOUT: Duration = Duration::from_millis(300);

pub(crate) struct Links {
    pub clients: Vec<Client>,
    /// Some HTTP servers exit when their standard input closes.
    pub _unused_input: Option<OwnedFd>,
}

pub(crate) struct Server<'a> {
    launcher: &'a Launcher<'a>,
    generation: u64,
    /// One for each command. They come before the sandbox, so that they can say goodbye to it.
    pub clients: Vec<Client>,
    _unused_input: Option<OwnedFd>,
    sandbox: Sandbox,
    /// The inputs run since launch.
    pub history: Vec<Arc<Input>>,
    calls: u64,
    fresh_markers: u64,
    stale_since: Option<u64>,
    broken: bool,
}

impl<'a> Server<'a> {
    pub fn new(launcher: &'a Launcher<'a>, generation: u64, mut sandbox: Sandbox, links: Links) -> Self {
        sandbox.take_effects();
        let Links { clients, _unused_input } = links;
        let (history, calls, fresh_markers, stale_since, broken) = Default::default();
        Self {
            launcher,
            generation,
            clients,
            _unused_input,
            sandbox,
            history,
            calls,
            fresh_markers,
            stale_since,
            broken,
        }
    }

    /// The client of the server under test, as opposed to those beside it.
    pub fn client(&self) -> &Client {
        &self.clients[0]
    }

    pub fn resolves_names(&self) -> bool {
        self.sandbox.resolves_names()
    }

    pub fn is_usable(&self) -> bool {
        !self.broken
            && self.generation == self.launcher.generation()
            && self.calls < LONGEST_HISTORY
            && self.stale_since.is_none_or(|since| self.calls - since < CALLS_WITH_STALE_FILE)
    }

    /// Whether its files are just as they were at launch.
    pub fn is_clean(&self) -> bool {
        self.is_usable() && self.stale_since.is_none()
    }

    pub fn reset_backend(&mut self) -> Result<(), Error> {
        self.sandbox
            .reset_backend()
            .inspect_err(|_| self.broken = true)
            .map_err(|error| self.launcher.sandbox_error(error))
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
        for client in &mut self.clients {
            let _ = client.ping(PING_TIMEOUT);
        }
        self.sandbox.mark_ready();
        self.sandbox.take_effects();
        self.sandbox.take_coverage();
    }

    fn run(&mut self, input: &Input, patience: Duration) -> Result<Run, Error> {
        for decoy in &input.decoys {
            self.sandbox.plant(decoy);
        }
        self.sandbox.set_outside(&input.outside);
        self.sandbox.take_log();
        let mut run = Run::default();
        while run.fault.is_none()
            && let Some(call) = chains::resolve(input, &run, &mut self.fresh_markers)
        {
            if !run.sent.is_empty() {
                let own =
                    if run.sent.len() > input.focus { &mut run.effects } else { &mut run.earlier_effects };
                own.extend(self.sandbox.take_effects());
            }
            run.starts.push(run.effects.len());
            self.calls += 1;
            match self.call(&call, patience).inspect_err(|_| self.broken = true)? {
                Ok(reply) => run.replies.push(reply),
                Err(fault) => run.fault = Some(fault),
            }
            run.sent.push(call);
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
        run.effects.extend(self.sandbox.take_effects());
        run.effects.extend(self.sandbox.decoy_uses());
        run.coverage = self.sandbox.take_coverage();
        match if run.fault.is_some() { Reset::Failed } else { self.sandbox.reset() } {
            Reset::Clean => {}
            Reset::OpenFileChanged => self.stale_since = self.stale_since.or(Some(self.calls)),
            Reset::Failed => self.broken = true,
        }
        Ok(run)
    }
}
