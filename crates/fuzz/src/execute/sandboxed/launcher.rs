//! Starts servers, giving them what they turn out to need.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{BufWriter, Write};
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use toolcanary_protocol::Reply;
use toolcanary_sandbox::{Facility, Sandbox, SandboxSpec};
use tracing::{debug, info};

use super::connect::Connector;
use super::explore;
use super::facilities::Facilities;
use super::failure::StartFailure;
use super::patience::Patience;
use super::server::Server;
use super::session::Session;
use super::variables::GuessedVariables;
use crate::control::Control;
use crate::error::Error;
use crate::execute::catalog::Catalog;
use crate::execute::executor::{Executor, Instance, Waits};
use crate::generate::TargetEnv;
use crate::generate::backend::{self, Mend};
use crate::input::{Action, Input};
use crate::observation::Run;
use crate::redact::Redactor;

/// Each attempt can uncover one more folder, variable, program or field of an answer that the server needs.
const MAX_ATTEMPTS: usize = 32;
/// Each costs a launch, so a start gets few changes to its answers that its errors do not ask for.
const MAX_START_GUESSES: usize = 3;
const TRIAL_START: Duration = Duration::from_secs(5);
/// A variable that one tool lacks is tried on a new server, which may be slow to warm up. Past this, none is made up.
const MAX_TIME_ON_TRIALS: Duration = Duration::from_secs(45);

/// Gets a line of JSON for each call of the search, and one wherever files were put back.
pub(crate) type CallLog = Arc<std::sync::Mutex<BufWriter<File>>>;

/// One of several users of a server. Their variables, if they have any, are the sandbox's to give.
#[derive(Clone, Debug)]
pub struct User {
    pub name: String,
    pub headers: Vec<(String, String)>,
}

/// How servers are started and spoken to.
pub(crate) struct LaunchOptions {
    pub start_timeout: Duration,
    pub call_timeout: Duration,
    /// Variables whose values must reach no report.
    pub secrets: BTreeMap<String, String>,
    /// Where the server answers HTTP, if the user has said.
    pub url: Option<String>,
    pub headers: Vec<(String, String)>,
    pub users: Vec<User>,
    /// Whether outside hosts answer, and missing programs and variables are made up.
    pub has_stand_ins: bool,
    pub call_log: Option<CallLog>,
}

/// The [`Executor`] for a real server. It holds what all of that server's instances have in common.
pub(crate) struct Launcher<'a> {
    pub sandbox_spec: &'a Arc<SandboxSpec>,
    pub(super) options: LaunchOptions,
    pub control: Control,
    pub redactor: Redactor,
    pub(super) connector: Connector,
    /// Whether a server has started after all the malformed messages that go ahead of a handshake.
    pub(super) survives_openings: OnceLock<bool>,
    pub(super) patience: Mutex<Patience>,
    variables: Mutex<GuessedVariables>,
    facilities: Mutex<Facilities>,
    /// When the last provision for a call was made, unless it has been judged, and how long all those took to judge.
    trials: Mutex<(Option<Instant>, Duration)>,
    /// How outside hosts answer a server that starts or lists its tools.
    start_input: Mutex<Input>,
    start_guesses: AtomicUsize,
    /// Replaced whenever a server lists something new.
    catalog: Mutex<Arc<Catalog>>,
    /// Grows with each change to the sandbox, which servers from before it lack.
    generation: AtomicU64,
    is_locating: AtomicBool,
    last_start_ms: AtomicU64,
    /// The size of the shortest arguments that the server has dropped unread.
    dropped_size: AtomicUsize,
}

impl<'a> Launcher<'a> {
    pub fn new(sandbox_spec: &'a Arc<SandboxSpec>, options: LaunchOptions, control: Control) -> Self {
        Self {
            sandbox_spec,
            redactor: Redactor::new(&options.secrets),
            connector: Connector::new(&options, sandbox_spec.workspace(), &control),
            options,
            control,
            survives_openings: OnceLock::new(),
            patience: Mutex::default(),
            variables: Mutex::default(),
            facilities: Mutex::default(),
            trials: Mutex::default(),
            start_input: Mutex::new(Input::of(Action::StartUp, serde_json::Value::Null)),
            start_guesses: AtomicUsize::new(0),
            catalog: Mutex::default(),
            generation: AtomicU64::new(0),
            is_locating: AtomicBool::new(false),
            last_start_ms: AtomicU64::new(0),
            dropped_size: AtomicUsize::new(usize::MAX),
        }
    }

    /// The first launch, which also learns what the servers list.
    pub fn open(&self) -> Result<Server<'_>, Error> {
        self.open_with(|_, _| {})
    }

    /// Like [`Self::open`], and also finds what else there is to test, which may take calls of a server of its own.
    pub fn open_and_explore(&self) -> Result<Server<'_>, Error> {
        let server = self.open_with(explore::add_resources)?;
        if self.options.users.len() > 1 && self.sandbox_spec.other_users() == 0 && self.url().is_none() {
            let reason = "--user-header needs a server that speaks HTTP. For one on standard input and output, use --user";
            return Err(Error::Start(reason.to_owned()));
        }
        explore::add_surface(self)?;
        Ok(server)
    }

    fn open_with(&self, read_more: fn(&mut Server, &mut Catalog)) -> Result<Server<'_>, Error> {
        let (mut server, mut attempts) = (self.start()?, 0);
        let catalog = loop {
            self.keep_provisions();
            let mut read = Catalog::read(server.clients(), self.options.start_timeout);
            if let Ok(catalog) = &mut read {
                read_more(&mut server, catalog);
            }
            attempts += 1;
            if attempts == MAX_ATTEMPTS || !self.provide_for_listing(&read, server.look_at_start()) {
                break read?;
            }
            drop(server);
            server = self.start()?;
        };
        info!(tools = catalog.tools.len(), took = ?self.start_time(), "the server has started");
        *self.catalog.lock() = Arc::new(catalog);
        Ok(server)
    }

    /// Starts a server, again and again for as long as each failure shows something that can be provided.
    pub fn start(&self) -> Result<Server<'_>, Error> {
        let (mut attempts, mut furthest) = (0, None);
        while !self.control.must_stop() {
            attempts += 1;
            let (generation, may_go_on) = (self.generation(), attempts < MAX_ATTEMPTS);
            let attempt = match self.attempt(None, self.start_timeout()) {
                // The database that was provided does not start.
                Err(Error::Start(reason)) if self.facilities.lock().take_back(self.sandbox_spec) => {
                    debug!(reason, "a facility is taken back");
                    continue;
                }
                attempt => attempt?,
            };
            match attempt {
                Ok(session) => return Ok(Server::new(self, session)),
                Err(_) if self.control.must_stop() => break,
                Err(_) if may_go_on && generation != self.generation() => {}
                Err(failure) if may_go_on && self.provide_for_start(&failure) => {
                    debug!("the server did not start, and is tried again with what it lacked");
                }
                Err(failure) if may_go_on && self.take_back() => furthest = furthest.or(Some(failure)),
                Err(failure) => {
                    let failure = furthest.unwrap_or(failure);
                    let explanation = failure.explain(self.sandbox_spec, self.options.start_timeout);
                    return Err(self.start_error(explanation));
                }
            }
        }
        Err(Error::Stopped)
    }

    /// Starts a server and asks for its lists, as any client does, so that what this sets off belongs to its start.
    pub fn start_and_list(&self) -> Result<Server<'_>, Error> {
        let mut server = self.start()?;
        Catalog::read(server.clients(), self.options.start_timeout)?;
        Ok(server)
    }

    /// A server that has started before is not waited for in full with a variable that may be to blame.
    fn start_timeout(&self) -> Duration {
        let is_trial = self.variables.lock().is_on_trial() && !self.start_time().is_zero();
        let limit = if is_trial { TRIAL_START + self.start_time() * 2 } else { Duration::MAX };
        self.options.start_timeout.min(limit)
    }

    /// One launch. `opening` is sent ahead of the handshake.
    pub(super) fn attempt(
        &self,
        opening: Option<Vec<u8>>,
        timeout: Duration,
    ) -> Result<Result<Session<'_>, StartFailure>, Error> {
        let (started, generation) = (Instant::now(), self.generation());
        let control = self.control.clone();
        let (mut sandbox, pipes) =
            Sandbox::empty(self.sandbox_spec).map_err(|error| self.sandbox_error(error))?;
        let start_input = self.start_input();
        sandbox.set_outside(&start_input.outside);
        if self.is_opening() {
            sandbox.watch_comparisons(&backend::watched_texts(&start_input));
        }
        let launched = sandbox.start(self.sandbox_spec, &str::to_owned, move || control.must_stop());
        launched.map_err(|error| self.sandbox_error(error))?;
        Ok(
            match self.connector.connect(
                &mut sandbox,
                pipes,
                self.sandbox_spec.other_users(),
                opening,
                timeout,
            ) {
                Ok(links) => {
                    self.last_start_ms.store(started.elapsed().as_millis() as u64, Ordering::Relaxed);
                    Ok(Session::new(self, generation, sandbox, links))
                }
                Err((server, error)) => {
                    Err(StartFailure::examine(&mut sandbox, server, error, &self.control, &self.redactor))
                }
            },
        )
    }

    /// Where in the sandbox the server answers HTTP, if that is how it is reached.
    pub fn url(&self) -> Option<&str> {
        self.connector.url()
    }

    /// What inputs for the server are made from.
    pub fn env(&self) -> TargetEnv {
        TargetEnv {
            surface: self.catalog().surface.clone(),
            credentials: self.connector.credentials(),
            other_users: self.options.users.iter().skip(1).map(|user| user.name.clone()).collect(),
            ..TargetEnv::of(self.sandbox_spec, self.url().is_some(), self.options.has_stand_ins)
        }
    }

    /// Has later servers say which of their lines each effect comes from.
    pub fn locate_sources(&self) {
        self.sandbox_spec.locate_sources();
        self.is_locating.store(true, Ordering::Relaxed);
    }

    pub(super) fn start_input(&self) -> Input {
        self.start_input.lock().clone()
    }

    /// Whether no server has listed its tools yet.
    fn is_opening(&self) -> bool {
        self.catalog.lock().tools.is_empty()
    }

    pub(super) fn is_locating(&self) -> bool {
        self.is_locating.load(Ordering::Relaxed)
    }

    pub(super) fn generation(&self) -> u64 {
        self.generation.load(Ordering::Relaxed)
    }

    pub(super) fn change_catalog(&self, change: impl FnOnce(&mut Catalog)) {
        change(Arc::make_mut(&mut self.catalog.lock()));
    }

    pub(super) fn note_dropped_size(&self, bytes: usize) {
        self.dropped_size.fetch_min(bytes, Ordering::Relaxed);
    }

    pub(super) fn log(&self, entry: impl FnOnce() -> serde_json::Value) {
        if let Some(log) = &self.options.call_log
            && !self.is_locating()
            && let Ok(mut log) = log.lock()
        {
            let _ = writeln!(log, "{}", entry());
        }
    }

    /// A setup step that fails is the user's backend not starting, and no fault of the machine's.
    pub(super) fn sandbox_error(&self, error: toolcanary_sandbox::Error) -> Error {
        match error {
            toolcanary_sandbox::Error::GaveUp { .. } => Error::Stopped,
            toolcanary_sandbox::Error::Setup(error) => self.start_error(error.to_string()),
            other => other.into(),
        }
    }

    fn start_error(&self, mut message: String) -> Error {
        self.redactor.redact(&mut message);
        Error::Start(message)
    }

    fn provide_for_start(&self, failure: &StartFailure) -> bool {
        self.sandbox_spec.allow_refused_writes(&failure.effects)
            || self.add_variables(&failure.log)
            || self.options.has_stand_ins && {
                let run = failure.as_run(self.sandbox_spec, &self.redactor);
                self.facilities.lock().add(&run, self.sandbox_spec)
                    || failure.missing_programs().any(|it| self.sandbox_spec.add_stand_in(it))
                    || self.is_opening() && self.mend_start(&run, true)
            }
    }

    /// A server may start and list something although its backend has failed it. `start` is what it has done so far.
    fn provide_for_listing(&self, read: &Result<Catalog, Error>, start: &mut Run) -> bool {
        let (has_failed, error) = match read {
            Ok(catalog) => (catalog.tools.is_empty(), catalog.gaps.join("\n")),
            Err(error) => (true, error.to_string()),
        };
        start.replies = vec![Reply::failure(self.redactor.shown(&format!("{error}\n{}", start.log)))];
        start.sought.retain(|it| has_failed || matches!(it, Facility::Database { .. }));
        self.options.has_stand_ins
            && (!start.sought.is_empty() && self.facilities.lock().add(start, self.sandbox_spec)
                || (has_failed || backend::is_about_a_shape(start.text()))
                    && self.mend_start(start, has_failed))
    }

    /// Returns whether outside hosts will answer the next start otherwise.
    fn mend_start(&self, failed: &Run, may_guess: bool) -> bool {
        let mut input = self.start_input.lock();
        let is_allowed = |mend: &Mend| {
            !mend.is_a_guess
                || may_guess && self.start_guesses.fetch_add(1, Ordering::Relaxed) < MAX_START_GUESSES
        };
        backend::mend(&input, failed, None).filter(is_allowed).map(|mend| *input = mend.input).is_some()
    }

    fn add_variables(&self, error: &str) -> bool {
        self.options.has_stand_ins && self.variables.lock().add(error, self.sandbox_spec)
    }
}

impl Executor for Launcher<'_> {
    fn launch(&self) -> Result<Box<dyn Instance + '_>, Error> {
        Ok(Box::new(self.start()?))
    }

    fn catalog(&self) -> Arc<Catalog> {
        self.catalog.lock().clone()
    }

    fn start_time(&self) -> Duration {
        Duration::from_millis(self.last_start_ms.load(Ordering::Relaxed))
    }

    fn waits(&self) -> Waits {
        self.patience.lock().waits
    }

    fn would_drop(&self, input: &Input) -> bool {
        let limit = self.dropped_size.load(Ordering::Relaxed);
        // With some leeway, since the other arguments vary.
        let is_too_long = |size: usize| size > limit - limit / 16;
        limit != usize::MAX && input.calls.iter().any(|call| is_too_long(call.arguments.to_string().len()))
    }

    fn provide_for(&self, run: &Run, is_first_try: bool) -> bool {
        // Servers keep logs and data in their own tree. It is no failure of theirs that it was read-only.
        let may_write_more = self.sandbox_spec.allow_refused_writes(&run.earlier_effects)
            | (!run.was_told_to_change_the_system() && self.sandbox_spec.allow_refused_writes(&run.effects));
        let may_lack_a_variable = is_first_try
            && !run.succeeded()
            && !run.reached_outside()
            && self.trials.lock().1 < MAX_TIME_ON_TRIALS;
        let may_lack_a_facility = is_first_try && !run.succeeded() && self.options.has_stand_ins;
        let has_changed = may_write_more
            || may_lack_a_facility && self.facilities.lock().add(run, self.sandbox_spec)
            || may_lack_a_variable && self.add_variables(run.text());
        if has_changed {
            debug!(
                "the server lacked a writable folder, a facility or a variable, and is started again with it"
            );
            self.trials.lock().0.get_or_insert_with(Instant::now);
            self.generation.fetch_add(1, Ordering::Relaxed);
        }
        has_changed
    }

    fn take_back(&self) -> bool {
        let has_changed = self.variables.lock().take_back(self.sandbox_spec)
            | self.facilities.lock().take_back(self.sandbox_spec);
        self.generation.fetch_add(has_changed.into(), Ordering::Relaxed);
        has_changed
    }

    fn has_provided_in_vain(&self, before: &Run, after: &Run) -> bool {
        self.facilities.lock().was_in_vain(before, after)
    }

    fn keep_provisions(&self) {
        self.variables.lock().keep();
        self.facilities.lock().keep();
        let (started, spent) = &mut *self.trials.lock();
        *spent += started.take().map_or(Duration::ZERO, |it| it.elapsed());
    }
}
