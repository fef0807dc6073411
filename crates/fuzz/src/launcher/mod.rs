//! Starts servers, giving them what they turn out to need.

mod connect;
mod failure;

use std::io::Write;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::{Duration, Instant};

use toolcanary_sandbox::{Sandbox, World};

use self::connect::Endpoint;
pub(crate) use self::failure::Failure;
use crate::backend::missing_variables;
use crate::catalog::Catalog;
use crate::control::Control;
use crate::error::Error;
use crate::input::Input;
use crate::observation::Run;
use crate::options::Options;
use crate::redact::Redactor;
use crate::server::Server;

/// Each attempt can uncover one more folder, variable or program that the server needs.
const MOST_ATTEMPTS: usize = 10;

pub(crate) struct Launcher<'a> {
    pub world: &'a Arc<World>,
    pub options: &'a Options,
    pub control: Control,
    pub redactor: Redactor,
    /// Whether a server has started after all the odd messages that go ahead of a handshake.
    pub survives_openings: OnceLock<bool>,
    /// Replaced whenever a server lists something new.
    catalog: Mutex<Arc<Catalog>>,
    /// How the server was first reached, which saves later launches the search.
    endpoint: OnceLock<Endpoint>,
    /// Grows with each change to the world, which servers from before it lack.
    generation: AtomicU64,
    launches: AtomicU64,
    is_locating: AtomicBool,
    last_start_ms: AtomicU64,
    /// The size of the shortest arguments that the server has dropped unread.
    dropped_size: AtomicUsize,
}

impl<'a> Launcher<'a> {
    pub fn new(world: &'a Arc<World>, options: &'a Options) -> Self {
        Self {
            world,
            options,
            control: Control::new(options.interrupt.clone()),
            redactor: Redactor::new(&options.secrets),
            survives_openings: OnceLock::new(),
            catalog: Mutex::default(),
            endpoint: OnceLock::new(),
            generation: AtomicU64::new(0),
            launches: AtomicU64::new(0),
            is_locating: AtomicBool::new(false),
            last_start_ms: AtomicU64::new(0),
            dropped_size: AtomicUsize::new(usize::MAX),
        }
    }

    pub fn launches(&self) -> u64 {
        self.launches.load(Ordering::Relaxed)
    }

    pub fn generation(&self) -> u64 {
        self.generation.load(Ordering::Relaxed)
    }

    pub fn start_time(&self) -> Duration {
        Duration::from_millis(self.last_start_ms.load(Ordering::Relaxed))
    }

    /// The first launch, which also learns what the servers offer.
    pub fn open(&self) -> Result<Server<'_>, Error> {
        let mut server = self.launch()?;
        *crate::lock(&self.catalog) =
            Arc::new(Catalog::read(&mut server.clients, self.options.start_timeout)?);
        Ok(server)
    }

    /// What the servers have listed so far.
    pub fn catalog(&self) -> Arc<Catalog> {
        crate::lock(&self.catalog).clone()
    }

    pub fn change_catalog(&self, change: impl FnOnce(&mut Catalog)) {
        change(Arc::make_mut(&mut crate::lock(&self.catalog)));
    }

    /// Has later servers say which of their lines each effect comes from.
    pub fn locate_sources(&self) {
        self.world.locate_sources();
        self.is_locating.store(true, Ordering::Relaxed);
    }

    pub fn is_locating(&self) -> bool {
        self.is_locating.load(Ordering::Relaxed)
    }

    pub fn note_dropped_size(&self, bytes: usize) {
        self.dropped_size.fetch_min(bytes, Ordering::Relaxed);
    }

    /// With some leeway, since the other arguments vary.
    pub fn would_drop(&self, input: &Input) -> bool {
        let limit = self.dropped_size.load(Ordering::Relaxed);
        limit != usize::MAX
            && input.calls.iter().any(|call| call.arguments.to_string().len() > limit - limit / 16)
    }

    pub fn log(&self, entry: impl FnOnce() -> serde_json::Value) {
        if let Some(log) = self.options.call_log.as_ref().filter(|_| !self.is_locating()) {
            let line = entry().to_string();
            let _ = writeln!(crate::lock(log), "{line}");
        }
    }

    /// The server that has the tool, and its name there.
    pub fn route(&self, tool: &str) -> Option<(usize, String)> {
        crate::lock(&self.catalog).route(tool).map(|(server, name)| (server, name.to_owned()))
    }

    /// Where in the sandbox the server answers HTTP, if that is how it is reached.
    pub fn url(&self) -> Option<&str> {
        self.endpoint.get()?.url()
    }

    pub fn launch(&self) -> Result<Server<'_>, Error> {
        let mut attempts = 1..MOST_ATTEMPTS;
        loop {
            if self.control.must_stop() {
                return Err(Error::Stopped);
            }
            match self.attempt(None, self.options.start_timeout)? {
                Ok(server) => return Ok(server),
                Err(_) if self.control.must_stop() => return Err(Error::Stopped),
                Err(failure) if attempts.next().is_some() && self.provide_for_start(&failure) => {}
                Err(failure) => return Err(Error::Start(self.explain(&failure))),
            }
        }
    }

    /// `opening` is sent ahead of the handshake.
    pub fn attempt(
        &self,
        opening: Option<Vec<u8>>,
        timeout: Duration,
    ) -> Result<Result<Server<'_>, Failure>, Error> {
        let (started, generation) = (Instant::now(), self.generation());
        self.launches.fetch_add(1, Ordering::Relaxed);
        let control = self.control.clone();
        let launched = Sandbox::launch_unless(self.world, move || control.must_stop());
        let (mut sandbox, pipes) = launched.map_err(|error| self.sandbox_error(error))?;
        Ok(match self.connect(&mut sandbox, pipes, opening, timeout) {
            Ok(links) => {
                self.last_start_ms.store(started.elapsed().as_millis() as u64, Ordering::Relaxed);
                Ok(Server::new(self, generation, sandbox, links))
            }
            Err((server, error)) => Err(self.examine_failure(&mut sandbox, server, error)),
        })
    }

    /// A setup step that fails is the user's backend not starting, and no fault of the machine's.
    pub fn sandbox_error(&self, error: toolcanary_sandbox::Error) -> Error {
        match error {
            toolcanary_sandbox::Error::GaveUp { .. } => Error::Stopped,
            toolcanary_sandbox::Error::Setup(error) => {
                let mut message = error.to_string();
                self.redactor.redact(&mut message);
                Error::Start(message)
            }
            other => other.into(),
        }
    }

    fn provide_for_start(&self, failure: &Failure) -> bool {
        let world = self.world;
        world.allow_refused_writes(&failure.effects)
            || self.add_variables(&failure.log)
            || self.options.has_stand_ins
                && failure.missing_programs().any(|program| world.add_stand_in(program))
    }

    /// Gives later servers what a benign run lacked. Returns whether there was anything.
    pub fn provide_for(&self, run: &Run, is_first_try: bool) -> bool {
        // Servers keep logs and data in their own tree. It is no failure of theirs that it was read-only.
        let has_changed = self.world.allow_refused_writes(&run.earlier_effects)
            | self.world.allow_refused_writes(&run.effects)
            || (is_first_try && !run.succeeded() && !run.reached_outside() && self.add_variables(run.text()));
        self.generation.fetch_add(has_changed.into(), Ordering::Relaxed);
        has_changed
    }

    fn add_variables(&self, error: &str) -> bool {
        self.options.has_stand_ins
            && missing_variables(error).iter().filter(|name| self.world.add_decoy_variable(name)).count() > 0
    }
}
