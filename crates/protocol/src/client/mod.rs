//! A synchronous client for every revision.

mod answers;
mod call;
mod handshake;
mod journal;
mod listing;
mod session;
mod surface;
pub(crate) mod template;

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use tracing::debug;

pub use self::listing::{ResourceList, ToolList};

use self::call::Call;
use self::handshake::Greeting;
use self::listing::Listing;
use self::session::Session;
use crate::error::Error;
use crate::message::RpcError;
use crate::reader::BATCH;
use crate::reply::Reply;
use crate::revision::Revision;
use crate::transport::Transport;

/// What the client offers a server, and when it stops waiting for one.
#[derive(Clone, Default)]
pub struct ClientOptions {
    /// Absolute paths to answer `roots/list` with. If there are none, the capability is not declared.
    pub roots: Vec<PathBuf>,
    /// Asked at least every 50 ms while waiting. Once it returns true, what is already readable is read,
    /// and a wait that this does not end fails with [`Error::GaveUp`].
    pub give_up: Option<Arc<dyn Fn() -> bool + Send + Sync>>,
    /// Sent as it is before the handshake. Whatever answers it is ignored.
    pub opening: Option<Vec<u8>>,
    /// Accept a server's forms, with their defaults, where they would be declined. That says yes to a
    /// question such as "really delete?", so it is only for a server in a sandbox.
    pub accept_elicitation: bool,
    /// Start with `server/discover`, so that a server that speaks both ways speaks 2026-07-28. An older
    /// server on stdio may never answer it.
    pub discover_first: bool,
}

/// What a server says about itself. What it leaves out is empty.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ServerInfo {
    pub name: String,
    pub version: String,
    pub instructions: Option<String>,
}

/// A connection to one server. Each `timeout` covers the whole operation, writing included.
pub struct Client {
    session: Session,
    greeting: Greeting,
    /// Once tools have been listed, their names, and whether each must be called as a task.
    tools: Option<HashMap<String, bool>>,
    /// The call that timed out, for as long as [`Client::keep_waiting`] can resume it.
    unfinished: Option<Call>,
}

impl Client {
    /// Agrees on a revision with the server. Match on [`Error::reason`] of a failure, which also carries
    /// whatever the server wrote instead of messages.
    pub fn connect(
        transport: Box<dyn Transport>,
        options: ClientOptions,
        timeout: Duration,
    ) -> Result<Client, Error> {
        let mut session = Session::new(transport, options);
        match handshake::negotiate(&mut session, deadline_after(timeout)) {
            Ok(greeting) => {
                session.revision = greeting.revision;
                debug!(revision = %greeting.revision, server = %greeting.server.name, "connected");
                Ok(Client { session, greeting, tools: None, unfinished: None })
            }
            Err(reason) => {
                debug!(%reason, "could not connect");
                session.transport.close();
                Err(match session.transport.stray_output() {
                    "" => reason,
                    output => Error::WithStrayOutput { reason: Box::new(reason), output: output.to_owned() },
                })
            }
        }
    }

    pub fn revision(&self) -> Revision {
        self.greeting.revision
    }

    pub fn server(&self) -> &ServerInfo {
        &self.greeting.server
    }

    /// What the server declared, as it sent it.
    pub fn capabilities(&self) -> &Value {
        &self.greeting.capabilities
    }

    /// The methods of the notifications that have come since the last time, each once.
    pub fn take_notifications(&mut self) -> Vec<String> {
        std::mem::take(&mut self.session.journal.notifications)
    }

    /// The ways in which the server has broken its revision since the last time, each once, as sentences
    /// that quote nothing of the server's.
    pub fn take_violations(&mut self) -> Vec<String> {
        let mut violations = std::mem::take(&mut self.session.journal.violations);
        violations.extend(self.session.transport.take_violations());
        if self.revision() == Revision::V2025_03_26 {
            violations.remove(BATCH);
        }
        violations.into_iter().map(str::to_owned).collect()
    }

    /// The end of what the server wrote that was not a message.
    pub fn stray_output(&self) -> &str {
        self.session.transport.stray_output()
    }

    /// Lists the tools of all pages. Whatever had to be left out is named in its gaps. Even a server
    /// that declares no tools is asked, since some have them all the same.
    pub fn list_tools(&mut self, timeout: Duration) -> Result<ToolList, Error> {
        self.abandon_call();
        let declared = self.declares("tools");
        let mut list = listing::list(&mut self.session, &listing::TOOLS, declared, deadline_after(timeout))?;
        list.leave_out(|tool| self.session.transport.admit(tool).err());
        self.tools = Some(list.tools.iter().map(|tool| (tool.name.clone(), tool.requires_task())).collect());
        Ok(list)
    }

    /// Lists the resource templates as tools named `resource:TEMPLATE`, with a string for each variable.
    pub fn list_resource_templates(&mut self, timeout: Duration) -> Result<ToolList, Error> {
        self.list_declared(&listing::TEMPLATES, timeout)
    }

    /// Lists the prompts as tools named `prompt:NAME`, with a string for each argument.
    pub fn list_prompts(&mut self, timeout: Duration) -> Result<ToolList, Error> {
        self.list_declared(&listing::PROMPTS, timeout)
    }

    /// Lists the resources that have a URI, each once.
    pub fn list_resources(&mut self, timeout: Duration) -> Result<ResourceList, Error> {
        let list = self.list_declared(&listing::RESOURCES, timeout)?;
        let gaps = list.gaps().cloned().collect();
        let entries = list.tools.into_iter().map(|mut tool| tool.raw["entry"].take()).collect();
        Ok(ResourceList { entries, gaps })
    }

    /// Calls a tool and sees the call through, answering whatever the server asks on the way. A JSON-RPC
    /// error is a [`Reply`] too, as is an HTTP status that turns down just this request.
    ///
    /// Unless a real tool has it, a name such as `resource:TEMPLATE` or `prompt:NAME` reads the resource or
    /// gets the prompt, listed or not. Values go into a template as they are, without percent-encoding.
    pub fn call_tool(&mut self, name: &str, arguments: &Value, timeout: Duration) -> Result<Reply, Error> {
        let deadline = deadline_after(timeout);
        self.begin_call(name, arguments, timeout)?;
        self.keep_waiting(deadline.saturating_duration_since(Instant::now()))
    }

    /// Sends the request of [`Self::call_tool`], and leaves the reply to [`Self::keep_waiting`].
    pub fn begin_call(&mut self, name: &str, arguments: &Value, timeout: Duration) -> Result<(), Error> {
        let deadline = deadline_after(timeout);
        self.abandon_call();
        let arguments = if arguments.is_null() { &json!({}) } else { arguments };
        let other = surface::request(name, arguments, self.capabilities());
        let needs_list = self.declares("tasks")
            || self.session.transport.mirrors_arguments()
            || (other.is_some() && self.declares("tools"));
        if needs_list && self.tools.is_none() {
            // Only the list says how to call a tool. Without it, a plain call is still worth making.
            self.tools = Some(HashMap::new());
            if let Err(error) = self.list_tools(timeout / 2) {
                debug!(%error, "calling without the list of tools");
            }
        }
        let needs_task = self.tools.as_ref().and_then(|tools| tools.get(name)).copied();
        let (method, mut params) = match other {
            // A real tool keeps its name.
            Some(request) if needs_task.is_none() => request,
            _ => (surface::CALL_TOOL, json!({"name": name, "arguments": arguments})),
        };
        if needs_task == Some(true) && self.revision() == Revision::V2025_11_25 {
            params["task"] = json!({});
        }
        self.unfinished = Some(Call::start(&mut self.session, method, params, deadline)?);
        Ok(())
    }

    /// Sends `bytes` as one line or one POST, and returns the messages that come within `wait`, up to the
    /// first response. Silence and HTTP error statuses are not errors.
    pub fn send_raw(&mut self, bytes: &[u8], wait: Duration) -> Result<Vec<Value>, Error> {
        self.abandon_call();
        self.session.exchange_raw(bytes, deadline_after(wait))
    }

    /// Waits for the call that was begun, or that last failed with [`Error::Timeout`]. Only pings may come between.
    pub fn keep_waiting(&mut self, timeout: Duration) -> Result<Reply, Error> {
        let call = self.unfinished.take().ok_or(Error::NoCall)?;
        self.finish(call, deadline_after(timeout))
    }

    /// Checks that the server still answers. An error counts as an answer.
    pub fn ping(&mut self, timeout: Duration) -> Result<(), Error> {
        let method = if self.revision().has_handshake() { "ping" } else { "server/discover" };
        self.session.exchange(method, Value::Null, deadline_after(timeout)).map(|_outcome| ())
    }

    /// Sends any request, with the `_meta` that the revision needs. Null `params` are left out.
    pub fn request(
        &mut self,
        method: &str,
        params: Value,
        timeout: Duration,
    ) -> Result<Result<Value, RpcError>, Error> {
        self.abandon_call();
        let outcome = self.session.exchange(method, params, deadline_after(timeout))?;
        Ok(outcome.map_err(|error| RpcError::from_json(&error)))
    }

    fn declares(&self, capability: &str) -> bool {
        !self.capabilities()[capability].is_null()
    }

    fn list_declared(&mut self, listing: &Listing, timeout: Duration) -> Result<ToolList, Error> {
        self.abandon_call();
        if !self.declares(listing.capability) {
            return Ok(ToolList::default());
        }
        let mut list = listing::list(&mut self.session, listing, true, deadline_after(timeout))?;
        if let Some(tools) = &self.tools {
            list.leave_out(|entry| {
                if tools.contains_key(&entry.name) { Some("a tool has the same name") } else { None }
            });
        }
        Ok(list)
    }

    fn finish(&mut self, mut call: Call, deadline: Instant) -> Result<Reply, Error> {
        let reply = call.finish(&mut self.session, deadline);
        match reply {
            Err(Error::Timeout | Error::GaveUp) => self.unfinished = Some(call),
            _ => self.abandon_call(),
        }
        match reply {
            Err(Error::Http(error)) if error.is_about_the_request() => {
                Ok(Reply { is_error: true, text: error.without_body().to_string(), ..Reply::default() })
            }
            other => other,
        }
    }

    /// No cancellation is sent: some releases of the Python SDK die of one.
    fn abandon_call(&mut self) {
        self.unfinished = None;
        self.session.forget_all();
    }
}

fn deadline_after(timeout: Duration) -> Instant {
    // `Duration::MAX` is a natural way to say "no limit", and would overflow.
    const YEAR: Duration = Duration::from_secs(365 * 24 * 60 * 60);
    Instant::now() + timeout.min(YEAR)
}
