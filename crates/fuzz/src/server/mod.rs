//! One sandbox with its servers running, and the running of inputs on them.

mod call;
mod history;
mod late_tools;
mod looks;
mod odd;
mod procedure;
mod run;

use std::os::fd::OwnedFd;
use std::sync::Arc;
use std::time::{Duration, Instant};

use toolcanary_protocol::{Client, HttpOptions};
use toolcanary_sandbox::{Effect, Sandbox};

pub(crate) use self::history::History;
use self::late_tools::Progress;
use self::looks::StartUp;
pub(crate) use self::odd::odd_inputs;
pub(crate) use self::procedure::{
    COSTLY, LEAKED_BYTES, LEAKED_DESCRIPTORS, LEAKED_PROCESSES, LONG_BUSY, scale_counts,
};
use crate::checks::needs_repeating;
use crate::error::Error;
use crate::input::Input;
use crate::launcher::Launcher;
use crate::observation::Observation;
use crate::secrets::Secrets;

/// A server is replaced after this many calls, in case one of them has left it in a state that hides flaws.
const LONGEST_LIFE: u64 = 50_000;
/// Replacing a server for every change to a file that it keeps open would leave no time to search.
const CALLS_WITH_STALE_FILE: u64 = 500;
const PING_TIMEOUT: Duration = Duration::from_millis(300);

pub(crate) struct Links {
    pub clients: Vec<Client>,
    /// Some HTTP servers exit when their standard input closes.
    pub _unused_input: Option<OwnedFd>,
    /// How the first server is reached, if over HTTP.
    pub http: Option<(String, HttpOptions)>,
}

impl Links {
    pub fn of_pipes(client: Client) -> Self {
        Self { clients: vec![client], _unused_input: None, http: None }
    }
}

pub(crate) struct Server<'a> {
    launcher: &'a Launcher<'a>,
    generation: u64,
    /// One for each command. They come before the sandbox, so that they can say goodbye to it.
    pub clients: Vec<Client>,
    _unused_input: Option<OwnedFd>,
    http: Option<(String, HttpOptions)>,
    sandbox: Sandbox,
    secrets: Secrets,
    born: Instant,
    start_up: StartUp,
    /// How often it has said that its tools have changed.
    pub announcements: u64,
    pub history: History,
    progress: Progress,
    calls: u64,
    fresh_markers: u64,
    stale_since: Option<u64>,
    broken: bool,
}

impl<'a> Server<'a> {
    pub fn new(launcher: &'a Launcher<'a>, generation: u64, sandbox: Sandbox, links: Links) -> Self {
        let Links { clients, _unused_input, http } = links;
        Self {
            launcher,
            generation,
            clients,
            _unused_input,
            http,
            sandbox,
            secrets: Secrets::of(launcher.world, &launcher.options.secrets),
            born: Instant::now(),
            start_up: StartUp::default(),
            announcements: 0,
            history: History::default(),
            progress: Progress::default(),
            calls: 0,
            fresh_markers: 0,
            stale_since: None,
            broken: false,
        }
    }

    pub fn age(&self) -> Duration {
        self.born.elapsed()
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
            && self.calls < LONGEST_LIFE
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
        self.prepare_for(input)?;
        self.history.push(input.clone());
        let mut observation = Observation { run: self.run(input, patience)?, ..Observation::default() };
        self.progress.note(input, &observation.run);
        for text in input.probe.iter().flat_map(|probe| &probe.contrasts) {
            if !self.broken {
                observation.contrasts.push(self.run(&input.with_text(text), patience)?);
            }
        }
        if !self.broken && input.probe.as_ref().is_some_and(|probe| needs_repeating(probe, &observation)) {
            observation.again = Some(Box::new(self.run(input, patience)?));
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
        self.start_up = StartUp {
            effects: self.sandbox.take_effects(),
            written: self.sandbox.take_written(),
            log: self.sandbox.take_log(),
            violations: self.take_violations(),
        };
        self.sandbox.mark_ready();
        self.sandbox.take_coverage();
    }

    fn take_violations(&mut self) -> Vec<String> {
        self.clients.iter_mut().flat_map(Client::take_violations).collect()
    }

    fn note_announcements(&mut self) {
        let methods = self.clients.iter_mut().flat_map(Client::take_notifications);
        self.announcements +=
            methods.filter(|method| method == "notifications/tools/list_changed").count() as u64;
    }
}
