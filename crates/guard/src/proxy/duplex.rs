//! Carries a session over two streams of whole messages.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::mpsc::{self, Sender};
use std::time::Duration;

use parking_lot::Mutex;
use serde_json::Value;
use toolcanary_protocol::exact;

use super::messages::{INTERNAL_ERROR, error, is_own_response, key_of};
use super::parties::{NoPeers, Peers};
use super::session::{Job, Route, Session};

/// Each message that waits has a thread of its own.
const MAX_WAITING: usize = 256;

/// Sends one message. An error says why it could not.
pub(super) type Outlet = Box<dyn Fn(&[u8]) -> Result<(), String> + Send + Sync>;

/// The guard's own requests that wait for a response, by id.
#[derive(Default)]
pub(super) struct Questions {
    waiting: Mutex<HashMap<String, Sender<Value>>>,
    has_given_up: AtomicBool,
}

impl Questions {
    pub fn ask(&self, request: &Value, timeout: Duration, send: impl FnOnce(&[u8]) -> bool) -> Option<Value> {
        let id = request["id"].as_str()?;
        let (sender, responses) = mpsc::channel();
        self.waiting.lock().insert(id.to_owned(), sender);
        let is_sent = !self.has_given_up.load(Ordering::Acquire) && send(exact::to_text(request).as_bytes());
        let response = if is_sent { responses.recv_timeout(timeout).ok() } else { None };
        self.waiting.lock().remove(id);
        response
    }

    /// Whether it is a response to the guard, even a late one, and so goes no further.
    pub fn take(&self, message: &Value) -> bool {
        let is_own = is_own_response(message);
        if is_own && let Some(sender) = message["id"].as_str().and_then(|id| self.waiting.lock().remove(id)) {
            let _ = sender.send(message.clone());
        }
        is_own
    }

    /// The other side has gone, for these questions and for later ones.
    pub fn give_up(&self) {
        self.has_given_up.store(true, Ordering::Release);
        self.waiting.lock().clear();
    }
}

/// A session with its two outlets. A message is judged on the thread that read it, unless it has to wait.
pub(super) struct Duplex {
    pub session: Session,
    pub of_client: Questions,
    pub of_server: Questions,
    to_client: Outlet,
    to_server: Outlet,
    waiting: AtomicUsize,
}

/// Who sent a message.
#[derive(Clone, Copy, PartialEq)]
enum Side {
    Client,
    Server,
}

impl Duplex {
    pub fn new(session: Session, to_client: Outlet, to_server: Outlet) -> Arc<Self> {
        Arc::new(Self {
            session,
            of_client: Questions::default(),
            of_server: Questions::default(),
            to_client,
            to_server,
            waiting: AtomicUsize::new(0),
        })
    }

    pub fn client_sends(self: &Arc<Self>, bytes: &[u8]) {
        match self.session.read_clients(bytes) {
            Ok(Some(message)) if self.session.may_ask() && self.of_client.take(&message) => {}
            Ok(Some(message)) => self.handle(Side::Client, bytes, message),
            Ok(None) => _ = (self.to_server)(bytes),
            Err(refusal) => self.tell_client([refusal]),
        }
    }

    pub fn server_sends(self: &Arc<Self>, bytes: &[u8]) {
        match self.session.read_servers(bytes) {
            Ok(Some(message)) if self.session.may_ask() && self.of_server.take(&message) => {}
            Ok(Some(message)) => self.handle(Side::Server, bytes, message),
            Ok(None) => _ = (self.to_client)(bytes),
            Err(errors) => self.tell_client(errors),
        }
    }

    pub fn tell_client(&self, messages: impl IntoIterator<Item = Value>) {
        for message in messages {
            let _ = (self.to_client)(exact::to_text(&message).as_bytes());
        }
    }

    /// Gives the client an error for the open request with this id, or for all.
    pub fn abandon(&self, id: Option<&Value>, why: &str) {
        self.tell_client(self.session.abandon(id, why));
    }

    /// Whether a message is being decided on a thread of its own.
    pub fn is_deciding(&self) -> bool {
        self.waiting.load(Ordering::Acquire) > 0
    }

    fn handle(self: &Arc<Self>, from: Side, bytes: &[u8], message: Value) {
        let job = match from {
            Side::Client => self.session.begin_clients(&message),
            Side::Server => self.session.begin_servers(&message),
        };
        let is_full = self.waiting.load(Ordering::Acquire) >= MAX_WAITING;
        if !job.must_wait() || is_full && matches!(job, Job::Input { .. }) {
            self.finish(from, job, bytes, &message, &NoPeers);
        } else if from == Side::Client && is_full {
            self.session.stop_deciding(&key_of(&message["id"]));
            let why = "toolcanary is deciding too many calls. Try again.";
            self.tell_client([error(&message["id"], INTERNAL_ERROR, why)]);
        } else {
            // The thread that reads has to go on, since responses to the guard's requests come through it.
            self.waiting.fetch_add(1, Ordering::AcqRel);
            let (this, bytes) = (self.clone(), bytes.to_vec());
            std::thread::spawn(move || {
                this.finish(from, job, &bytes, &message, &*this);
                this.waiting.fetch_sub(1, Ordering::AcqRel);
            });
        }
    }

    fn finish(&self, from: Side, job: Job, bytes: &[u8], message: &Value, peers: &dyn Peers) {
        let onward = if from == Side::Client { &self.to_server } else { &self.to_client };
        let sent = match self.session.finish(job, message, peers) {
            Route::Pass => onward(bytes),
            Route::Replace(other) => onward(exact::to_text(&other).as_bytes()),
            Route::Answer(answer) => return self.tell_client([answer]),
            Route::Drop => return,
        };
        if from == Side::Client
            && let Err(why) = sent
        {
            self.abandon(if message.is_array() { None } else { Some(&message["id"]) }, &why);
        }
    }
}

impl Peers for Duplex {
    fn ask_server(&self, request: &Value, timeout: Duration) -> Option<Value> {
        self.of_server.ask(request, timeout, |bytes| (self.to_server)(bytes).is_ok())
    }

    fn ask_client(&self, request: &Value, timeout: Duration) -> Option<Value> {
        self.of_client.ask(request, timeout, |bytes| (self.to_client)(bytes).is_ok())
    }
}
