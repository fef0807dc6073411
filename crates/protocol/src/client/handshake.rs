//! Finds the revision that a server speaks.
//!
//! `initialize` goes first: a server that speaks both ways refuses it after a 2026 request, and older servers
//! may ignore `server/discover` or die of it. Discovery follows when `initialize` is refused, or when the
//! server has shown that it is awake and passing over it.

use std::time::{Duration, Instant};

use serde_json::{Value, json};
use tracing::debug;

use super::session::Session;
use super::{ServerInfo, answers};
use crate::error::Error;
use crate::message::{INITIALIZED, RpcError};
use crate::revision::Revision;

/// How long a server may sit on an `initialize` that it has read before it is nudged.
const SILENCE_TIMEOUT: Duration = Duration::from_secs(2);

/// How long a server that has already refused something gets for each further attempt.
const RETRY_TIMEOUT: Duration = Duration::from_secs(5);

const DISCOVER: &str = "server/discover";

/// What a server says when the connection opens.
pub(super) struct Greeting {
    pub(super) revision: Revision,
    pub(super) server: ServerInfo,
    pub(super) capabilities: Value,
}

impl Greeting {
    fn new(revision: Revision, result: &Value) -> Greeting {
        let info = result.get("serverInfo").unwrap_or(&result["_meta"]["io.modelcontextprotocol/serverInfo"]);
        let text = |value: &Value| value.as_str().map(str::to_owned);
        let server = ServerInfo {
            name: text(&info["name"]).unwrap_or_default(),
            version: text(&info["version"]).unwrap_or_default(),
            instructions: text(&result["instructions"]),
        };
        Greeting { revision, server, capabilities: result["capabilities"].clone() }
    }
}

pub(super) fn negotiate(session: &mut Session, deadline: Instant) -> Result<Greeting, Error> {
    let greeting = Handshake { session, deadline, sent_initialized: false }.run();
    session.forget_all();
    greeting
}

/// One attempt to agree on a revision.
struct Handshake<'a> {
    session: &'a mut Session,
    deadline: Instant,
    sent_initialized: bool,
}

impl Handshake<'_> {
    fn run(&mut self) -> Result<Greeting, Error> {
        if let Some(opening) = self.session.options.opening.clone() {
            self.session.send_raw(&opening)?;
        }
        if self.session.options.discover_first {
            match self.session.exchange(DISCOVER, self.stateless_params(), self.deadline)? {
                Ok(result) if lists(&result["supportedVersions"], Revision::V2026_07_28) => {
                    return discovered(&result);
                }
                Err(refusal) if lists(&refusal["data"]["supported"], Revision::V2026_07_28) => {
                    return self.after_refusal(&refusal);
                }
                _ => {}
            }
        }
        self.initialize()
    }

    /// Sends `initialize`, and waits for its answer until the deadline, whatever else is tried meanwhile.
    fn initialize(&mut self) -> Result<Greeting, Error> {
        let timeout = self.deadline.saturating_duration_since(Instant::now());
        let silence_timeout = SILENCE_TIMEOUT.min(timeout / 4);
        let last_resort = self.deadline - silence_timeout / 2;
        let params = self.initialize_params(Revision::V2025_11_25);
        let initialize = self.session.send("initialize", params, self.deadline)?;
        let mut silent_since = Instant::now();
        let mut nudge = None;
        let mut discover = None;
        loop {
            let pumped = self.session.pump(self.deadline);
            if let Some(outcome) = self.session.take(initialize, false) {
                return match outcome? {
                    Ok(result) => self.initialized(&result),
                    Err(refusal) => self.after_refusal(&refusal),
                };
            }
            if let Some(Ok(Ok(result))) = discover.and_then(|id| self.session.take(id, false))
                && result["supportedVersions"].is_array()
            {
                return discovered(&result);
            }
            pumped?;
            let now = Instant::now();
            if now >= self.deadline {
                return Err(Error::Timeout);
            }
            match nudge {
                None if self.session.transport.has_unread_input() => silent_since = now,
                None if now >= silent_since + silence_timeout => nudge = Some(self.send_nudge()?),
                Some(id)
                    if discover.is_none()
                        && (self.session.take(id, false).is_some() || now >= last_resort) =>
                {
                    debug!("the server passes over `initialize`, so trying discovery");
                    discover = Some(self.session.send(DISCOVER, self.stateless_params(), self.deadline)?);
                }
                _ => {}
            }
        }
    }

    /// Sends what is a whole request in 2026, and for an older server that is merely slow is the
    /// usual sequel to `initialize`.
    fn send_nudge(&mut self) -> Result<i64, Error> {
        debug!("the server has read `initialize` and is silent, so seeing whether it answers anything else");
        self.send_initialized()?;
        self.session.send("tools/list", self.stateless_params(), self.deadline)
    }

    /// Tries discovery, then the older revisions, of which a strict server may take only its own.
    fn after_refusal(&mut self, refusal: &Value) -> Result<Greeting, Error> {
        self.session.forget_all();
        self.sent_initialized = false;
        let offered = &refusal["data"]["supported"];
        let any_known = Revision::ALL.iter().any(|revision| lists(offered, *revision));
        let candidates = Revision::ALL.into_iter().rev().filter(|revision| {
            *revision != Revision::V2025_11_25 && (!any_known || lists(offered, *revision))
        });
        for revision in candidates {
            debug!(%revision, "the server refused the handshake, so trying another revision");
            let (method, params) = if revision.has_handshake() {
                ("initialize", self.initialize_params(revision))
            } else {
                (DISCOVER, self.stateless_params())
            };
            let now = Instant::now();
            let wait = RETRY_TIMEOUT.min(self.deadline.saturating_duration_since(now) / 2);
            // A revision that the server itself named is worth all the time that is left.
            let deadline = if any_known { self.deadline } else { now + wait };
            match self.session.exchange(method, params, deadline) {
                Ok(Ok(result)) if revision.has_handshake() => return self.initialized(&result),
                Ok(Ok(result)) if result["supportedVersions"].is_array() => return discovered(&result),
                // A server that named the revision may do without discovery.
                Ok(_) if any_known && !revision.has_handshake() => {
                    return Ok(Greeting::new(revision, &json!({})));
                }
                Ok(_) | Err(Error::Timeout) => {}
                // The refusal says more than the exit that followed it.
                Err(_) => break,
            }
        }
        if offered.is_array() && !any_known {
            return Err(unknown_revision(offered));
        }
        Err(Error::Refused { method: "initialize", error: RpcError::from_json(refusal) })
    }

    fn initialized(&mut self, result: &Value) -> Result<Greeting, Error> {
        if !result.is_object() {
            return Err(Error::Malformed { method: "initialize", problem: "is not a JSON object".into() });
        }
        let revision = Revision::nearest(result["protocolVersion"].as_str().unwrap_or_default());
        self.send_initialized()?;
        Ok(Greeting::new(revision, result))
    }

    fn send_initialized(&mut self) -> Result<(), Error> {
        if std::mem::replace(&mut self.sent_initialized, true) {
            return Ok(());
        }
        self.session.notify(INITIALIZED)
    }

    fn initialize_params(&self, revision: Revision) -> Value {
        json!({
            "protocolVersion": revision.as_str(),
            "capabilities": answers::capabilities(&self.session.options.roots),
            "clientInfo": answers::client_info(),
        })
    }

    fn stateless_params(&self) -> Value {
        let mut params = Value::Null;
        self.session.add_meta(&mut params);
        params
    }
}

fn discovered(result: &Value) -> Result<Greeting, Error> {
    let offered = &result["supportedVersions"];
    if !lists(offered, Revision::V2026_07_28) {
        return Err(unknown_revision(offered));
    }
    Ok(Greeting::new(Revision::V2026_07_28, result))
}

fn lists(versions: &Value, revision: Revision) -> bool {
    versions.as_array().is_some_and(|versions| versions.iter().any(|version| version == revision.as_str()))
}

fn unknown_revision(offered: &Value) -> Error {
    Error::UnknownRevision { offered: offered.to_string().chars().take(200).collect() }
}
