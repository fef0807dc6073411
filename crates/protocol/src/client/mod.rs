//! A synchronous client for every revision.

mod answers;
mod call;
mod handshake;
mod listing;
mod session;

use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use serde_json::Value;

pub use self::listing::ToolList;

use self::call::Call;
use self::handshake::Greeting;
use self::session::Session;
use crate::{Error, Reply, Revision, RpcError, Transport};

/// What the client offers a server, and when it stops waiting for one.
#[derive(Clone, Default)]
pub struct ClientOptions {
    /// Absolute paths to answer `roots/list` with. If there are none, the capability is not declared.
    pub roots: Vec<PathBuf>,
    /// Asked at least every 50 ms while waiting. Once it returns true, what is already readable is read,
    /// and a wait that this does not end fails with [`Error::GaveUp`].
    pub give_up: Option<Arc<dyn Fn() -> bool + Send + Sync>>,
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
    /// The tools that must be called as tasks, once tools have been listed.
    task_tools: Option<HashSet<String>>,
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
                Ok(Client { session, greeting, task_tools: None, unfinished: None })
            }
            Err(reason) => {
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

    /// The end of what the server wrote that was not a message.
    pub fn stray_output(&self) -> &str {
        self.session.transport.stray_output()
    }

    /// Lists the tools of all pages. Whatever had to be left out is named in the warnings.
    pub fn list_tools(&mut self, timeout: Duration) -> Result<ToolList, Error> {
        self.abandon_call();
        let declares_tools = !self.greeting.capabilities["tools"].is_null();
        let list = listing::list_tools(&mut self.session, declares_tools, deadline_after(timeout))?;
        let task_tools = list.tools.iter().filter(|tool| tool.requires_task());
        self.task_tools = Some(task_tools.map(|tool| tool.name.clone()).collect());
        Ok(list)
    }

    /// Calls a tool and sees the call through, answering whatever the server asks on the way. A JSON-RPC
    /// error is a [`Reply`] too.
    pub fn call_tool(&mut self, name: &str, arguments: &Value, timeout: Duration) -> Result<Reply, Error> {
        let deadline = deadline_after(timeout);
        self.abandon_call();
        let supports_tasks = !self.greeting.capabilities["tasks"].is_null();
        if supports_tasks && self.task_tools.is_none() {
            // Only the list says which tools need a task. Without it, a plain call is still worth making.
            self.task_tools = Some(HashSet::new());
            let _ = self.list_tools(timeout / 2);
        }
        let as_task = self.revision() == Revision::V2025_11_25
            && self.task_tools.as_ref().is_some_and(|tools| tools.contains(name));
        let call = Call::start(&mut self.session, name, arguments, as_task, deadline)?;
        self.finish(call, deadline)
    }

    /// Waits longer for the call that last failed with [`Error::Timeout`]. Only pings may come between.
    pub fn keep_waiting(&mut self, timeout: Duration) -> Result<Reply, Error> {
        let call = self.unfinished.take().ok_or(Error::NoCall)?;
        self.finish(call, deadline_after(timeout))
    }

    /// Checks that the server still answers. An error counts as an answer.
    pub fn ping(&mut self, timeout: Duration) -> Result<(), Error> {
        let method = if self.revision().has_handshake() { "ping" } else { "server/discover" };
        self.session.exchange(method, Value::Null, deadline_after(timeout)).map(drop)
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

    fn finish(&mut self, mut call: Call, deadline: Instant) -> Result<Reply, Error> {
        let reply = call.finish(&mut self.session, deadline);
        match reply {
            Err(Error::Timeout | Error::GaveUp) => self.unfinished = Some(call),
            _ => self.abandon_call(),
        }
        reply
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
