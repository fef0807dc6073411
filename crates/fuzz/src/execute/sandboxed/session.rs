//! Makes one call, and finds out what has become of a server that does not answer it.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use serde_json::json;
use toolcanary_protocol::{Client, Error as WireError, Reply};
use toolcanary_sandbox::{ChildWatch, Exit, Facility, Sandbox};
use tracing::debug;

use super::bindings::Resolver;
use super::connect::Links;
use super::launcher::Launcher;
use super::wait::Wait;
use crate::error::Error;
use crate::execute::executor::Executor;
use crate::generate::surface::Derived;
use crate::input::Call;
use crate::observation::{Fault, Loss, SlowChild, Stall};

/// A server that is not stuck answers a ping well within this, even on a busy machine.
pub(super) const PING_TIMEOUT: Duration = Duration::from_millis(300);
/// A pipe closes a moment before the exit is reported, and the last of the log comes a moment after that.
pub(super) const EXIT_TIMEOUT: Duration = Duration::from_secs(1);
const LOG_DELAY: Duration = Duration::from_millis(20);
const TOOLS_CHANGED: &str = "notifications/tools/list_changed";
const NO_TOOL: &str = "toolcanary-no-such-tool";

/// A reply, or why the server gave none.
pub(super) type Answer = Result<Reply, Fault>;

/// A sandbox with its servers running, and a client for each.
pub(super) struct Session<'a> {
    pub launcher: &'a Launcher<'a>,
    /// It comes before the sandbox, so that the clients can say goodbye when both are dropped.
    pub links: Links,
    pub sandbox: Sandbox,
    pub calls: u64,
    /// Set once the server is in no state to be given another input.
    pub is_broken: bool,
    /// The launcher's when this was started.
    pub generation: u64,
    pub resolver: Resolver,
    /// How often the servers have said that their tools have changed.
    pub announcements: u64,
    /// Whether the current input's slow programs may be cut short, and what became of one.
    pub cuts_children: bool,
    pub slow_child: Option<SlowChild>,
    /// What has been read of standard error during the current input.
    pub log: String,
    /// Whether the server was idle and well when its last call went unanswered.
    pub is_only_call_stuck: bool,
    /// The tools that this copy has been called with.
    called: HashSet<String>,
}

impl<'a> Session<'a> {
    pub fn new(launcher: &'a Launcher<'a>, generation: u64, sandbox: Sandbox, links: Links) -> Self {
        Self {
            launcher,
            links,
            sandbox,
            calls: 0,
            is_broken: false,
            generation,
            resolver: Resolver::default(),
            announcements: 0,
            cuts_children: false,
            slow_child: None,
            log: String::new(),
            is_only_call_stuck: false,
            called: HashSet::new(),
        }
    }

    /// The index of the server that has the tool, and its name there.
    pub fn route(&self, call: &Call) -> Option<(usize, String)> {
        let catalog = self.launcher.catalog();
        catalog
            .route(call.tool()?)
            .filter(|_| !matches!(catalog.derived(call.name()), Some(Derived::Route(_))))
            .cloned()
    }

    pub fn call_tool(&mut self, call: &Call, timeout: Duration) -> Result<Answer, Error> {
        let Some((server, name)) = self.route(call) else { return Ok(Ok(no_such_tool(call))) };
        let started = Instant::now();
        let is_first = !self.called.contains(call.name()) && self.called.insert(call.name().to_owned());
        let patience = &self.launcher.patience;
        let limit = if is_first { patience.lock().for_first_call(call.name(), timeout) } else { timeout };
        self.sandbox.share_a_core();
        let Wait { mut result, cpu_share, was_announced } =
            match self.links.clients[server].begin_call(&name, &call.arguments, timeout) {
                Ok(()) => self.await_reply(server, started, limit),
                Err(error) => Wait { result: Err(error), cpu_share: 0.0, was_announced: false },
            };
        let waited = started.elapsed();
        if is_first && self.slow_child != Some(SlowChild::Cut) {
            let overtime = (waited >= self.launcher.options.call_timeout).then_some(waited);
            patience.lock().note_first_call(call.name(), result.is_ok(), overtime);
        }
        let client = &mut self.links.clients[server];
        let mut answers_ping = false;
        if matches!(result, Err(WireError::Timeout)) {
            answers_ping = client.ping(PING_TIMEOUT).is_ok();
            // To give up early on a server that is held up as a whole would cost a restart.
            let restart = self.launcher.start_time() + patience.lock().warm_up.unwrap_or_default();
            let left = self.launcher.options.call_timeout.saturating_sub(waited).min(restart);
            result = client
                .keep_waiting(Duration::from_millis(1) + if answers_ping { Duration::ZERO } else { left });
        }
        if answers_ping && matches!(result, Err(WireError::Timeout)) && is_dropped_unread(client, call) {
            let bytes = call.arguments.to_string().len();
            self.launcher.note_dropped_size(bytes);
            return Ok(Err(Fault::Lost(Loss::DroppedUnread { bytes })));
        }
        if result.is_ok() {
            self.launcher.log(|| json!({"tool": name, "arguments": call.arguments}));
        }
        let waited_in_full = timeout >= self.launcher.options.call_timeout;
        let spec = self.launcher.sandbox_spec;
        let has_a_browser =
            result.is_err() && spec.facilities().iter().any(|it| matches!(it, Facility::Browser { .. }));
        let has_stand_in_programs = has_a_browser || result.is_err() && !spec.stand_ins().is_empty();
        // A browser never rests, so its work says nothing of a server that still answers.
        let cpu_share = if has_a_browser && answers_ping { 0.0 } else { cpu_share };
        let stall =
            Stall { waited, waited_in_full, cpu_share, answers_ping, was_announced, has_stand_in_programs };
        // Only the call is stuck, so the server need not be started again. A program of its own may be what it awaits.
        self.is_only_call_stuck = answers_ping
            && matches!(result, Err(WireError::Timeout))
            && !stall.is_spinning()
            && !self.sandbox.has_children(&ChildWatch::since(started));
        self.conclude(result, stall)
    }

    /// `stall` describes the wait, in case it was in vain.
    pub fn conclude(&mut self, result: Result<Reply, WireError>, stall: Stall) -> Result<Answer, Error> {
        let fault = match result {
            Ok(reply) => return Ok(Ok(reply)),
            Err(_) if self.launcher.control.must_stop() => return Err(Error::Stopped),
            Err(WireError::Closed | WireError::GaveUp | WireError::Io(_)) => self.death(),
            Err(WireError::Timeout | WireError::NotReading) => Fault::Stalled(stall),
            Err(other) => Fault::Lost(Loss::Wire(other)),
        };
        debug!(%fault, "a call got no reply");
        Ok(Err(fault))
    }

    /// How a server ended that has closed its connection.
    pub fn death(&mut self) -> Fault {
        self.launcher.control.wait(EXIT_TIMEOUT, || self.sandbox.end().is_some());
        std::thread::sleep(LOG_DELAY);
        let mut log = self.sandbox.take_log();
        self.launcher.redactor.redact(&mut log);
        match self.sandbox.end() {
            Some(end @ Exit::Stopped(_)) => Fault::Lost(Loss::Stopped(end)),
            Some(end) => Fault::Died { end, log },
            None => Fault::Lost(Loss::Closed),
        }
    }

    /// The methods of the notifications since the last time.
    pub fn take_notifications(&mut self) -> Vec<String> {
        let methods: Vec<_> = self.links.clients.iter_mut().flat_map(Client::take_notifications).collect();
        self.announcements += methods.iter().filter(|it| *it == TOOLS_CHANGED).count() as u64;
        methods
    }

    pub fn take_violations(&mut self) -> Vec<String> {
        self.links.clients.iter_mut().flat_map(Client::take_violations).collect()
    }
}

pub(super) fn no_such_tool(call: &Call) -> Reply {
    Reply::failure(format!("there is no tool {}", call.name()))
}

/// A server with a limit on its lines never sees a long call, whichever tool it is of. That is no hang of the tool's.
fn is_dropped_unread(client: &mut Client, call: &Call) -> bool {
    let mut ask = |arguments| client.call_tool(NO_TOOL, arguments, PING_TIMEOUT * 3);
    let nothing = json!({});
    ask(&nothing).is_ok() && matches!(ask(&call.arguments), Err(WireError::Timeout))
}
