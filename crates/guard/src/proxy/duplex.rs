//! Carries a session over two streams of whole messages.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::mpsc::{self, Sender};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use serde_json::Value;
use toolcanary_protocol::exact;

use super::asking::is_own_response;
use super::{INTERNAL_ERROR, Peers, Route, Session, error};
use crate::lock;

const MOST_WAITING: usize = 256;

/// Sends one message. An error says why it could not.
pub(super) type Outlet = Box<dyn Fn(&[u8]) -> Result<(), String> + Send + Sync>;

/// The guard's own requests that wait for a response, by id.
#[derive(Default)]
pub(super) struct Questions(Mutex<HashMap<String, Sender<Value>>>, AtomicBool);

impl Questions {
    pub fn ask(
        &self,
        request: &Value,
        patience: Duration,
        send: impl FnOnce(&[u8]) -> bool,
    ) -> Option<Value> {
        let ((sender, response), id) = (mpsc::channel(), request["id"].as_str()?);
        lock(&self.0).insert(id.to_owned(), sender);
        let response = (!self.1.load(Ordering::Acquire) && send(exact::to_text(request).as_bytes()))
            .then(|| response.recv_timeout(patience).ok())
            .flatten();
        lock(&self.0).remove(id);
        response
    }

    /// Whether it is a response to the guard, even a late one, and so goes no further.
    pub fn take(&self, message: &Value) -> bool {
        let waiting = message["id"]
            .as_str()
            .filter(|_| is_own_response(message))
            .and_then(|id| lock(&self.0).remove(id));
        waiting.into_iter().for_each(|sender| drop(sender.send(message.clone())));
        is_own_response(message)
    }

    /// The other side has gone, for these questions and for later ones.
    pub fn give_up(&self) {
        self.1.store(true, Ordering::Release);
        lock(&self.0).clear();
    }
}

pub(super) struct Duplex {
    pub session: Session,
    pub of_client: Questions,
    pub of_server: Questions,
    to_client: Outlet,
    to_server: Outlet,
    waiting: AtomicUsize,
}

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
            Ok(Some(message)) => self.carry(Side::Client, bytes, &message, None),
            Ok(None) => drop((self.to_server)(bytes)),
            Err(refusal) => self.tell_client([refusal]),
        }
    }

    pub fn server_sends(self: &Arc<Self>, bytes: &[u8]) {
        match self.session.read_servers(bytes) {
            Ok(Some(message)) if self.session.may_ask() && self.of_server.take(&message) => {}
            Ok(Some(message)) => self.carry(Side::Server, bytes, &message, None),
            Ok(None) => drop((self.to_client)(bytes)),
            Err(errors) => self.tell_client(errors),
        }
    }

    pub fn tell_client(&self, messages: impl IntoIterator<Item = Value>) {
        for message in messages {
            let _ = (self.to_client)(exact::to_text(&message).as_bytes());
        }
    }

    /// Whether a message is being decided on a thread of its own.
    pub fn is_deciding(&self) -> bool {
        self.waiting.load(Ordering::Acquire) > 0
    }

    fn carry(self: &Arc<Self>, from: Side, bytes: &[u8], message: &Value, peers: Option<&dyn Peers>) {
        let (route, onward) = match from {
            Side::Client => (self.session.client_says(message, peers), &self.to_server),
            Side::Server => (self.session.server_says(message, peers), &self.to_client),
        };
        let sent = match route {
            Route::Pass => onward(bytes),
            Route::Replace(other) => onward(exact::to_text(&other).as_bytes()),
            Route::Answer(answer) => return self.tell_client([answer]),
            Route::Drop => return,
            Route::Wait if from == Side::Client && self.waiting.load(Ordering::Acquire) >= MOST_WAITING => {
                lock(&self.session.held).remove(&super::key_of(&message["id"]));
                return self.tell_client([error(
                    &message["id"],
                    INTERNAL_ERROR,
                    "toolcanary is deciding too many calls. Try again.",
                )]);
            }
            // The thread that reads has to go on, since the responses to the guard's questions come through it.
            Route::Wait => {
                self.waiting.fetch_add(1, Ordering::AcqRel);
                let (this, bytes, message) = (self.clone(), bytes.to_vec(), message.clone());
                return drop(std::thread::spawn(move || {
                    this.carry(from, &bytes, &message, Some(&*this));
                    this.waiting.fetch_sub(1, Ordering::AcqRel);
                }));
            }
        };
        if let Some(why) = sent.err().filter(|_| from == Side::Client) {
            self.tell_client(
                self.session.abandon(Some(&message["id"]).filter(|_| !message.is_array()), &why),
            );
        }
    }
}

impl Peers for Duplex {
    fn ask_server(&self, request: &Value, patience: Duration) -> Option<Value> {
        self.of_server.ask(request, patience, |bytes| (self.to_server)(bytes).is_ok())
    }

    fn ask_client(&self, request: &Value, patience: Duration) -> Option<Value> {
        self.of_client.ask(request, patience, |bytes| (self.to_client)(bytes).is_ok())
    }
}
