//! The guards of one user share what they see through a hub: a small process behind a private socket.
//! The first guard that needs it starts it, and it ends when it has nothing left to keep.
//!
//! The hub may die at any time. Each guard can then tell a new one what it saw, and the [`roster`] says whom
//! that one has to wait for. What nobody can tell it again is a [`Loss`], which counts against later calls.

mod conversation;
mod digester;
mod link;
mod presence;
mod roster;
mod server;
mod wire;

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use parking_lot::Mutex;

use self::link::Link;
pub(crate) use self::presence::Presence;
use self::presence::Register;
pub use self::server::serve_hub;
pub(crate) use self::wire::Seen;
use self::wire::{Loss, Secret};
use crate::provenance::{Concern, Inquiry, Opinion, Reply};

/// How long a guard waits for an answer, which may have to wait for other guards.
const ANSWER_TIMEOUT: Duration = Duration::from_secs(10);
const HEARTBEAT: Duration = Duration::from_millis(200);

/// A guard's view of its hub. Each error names the remedy.
pub(crate) struct Hub {
    pub conversation: String,
    socket: PathBuf,
    /// A gateway shares nothing unless its conversation has a name.
    is_joined: AtomicBool,
    link: Mutex<Link>,
    register: Mutex<Register>,
}

impl Hub {
    /// `command` starts a hub. Without a name, the conversation is the client's process.
    pub fn new(state: &Path, conversation: Option<&str>, command: &[OsString]) -> Arc<Self> {
        let name = format!("guard-3-{:.16}.sock", crate::ids::digest(state.as_os_str().as_encoded_bytes()));
        let socket = crate::private::runtime_folder().join(name);
        let is_joined = AtomicBool::new(conversation.is_some());
        let conversation = conversation.map_or_else(crate::processes::client_name, str::to_owned);
        let link = Mutex::new(Link::new(&socket, &conversation, command));
        let register = Mutex::new(Register::of(&socket, &conversation));
        let hub = Arc::new(Self { conversation, socket, is_joined, link, register });
        let watched = Arc::downgrade(&hub);
        // A guard that is idle has to tell a new hub too, which waits for it.
        std::thread::spawn(move || {
            while let Some(hub) = watched.upgrade() {
                hub.link.lock().stay_in_touch();
                drop(hub);
                std::thread::sleep(HEARTBEAT);
            }
        });
        hub
    }

    pub fn join(&self) {
        self.is_joined.store(true, Ordering::Relaxed);
    }

    /// Tells the client's hook of this proxy. If that fails, the hook judges the proxy's calls too.
    pub fn announce(&self, news: &Presence) {
        let _ = self.register.lock().announce(news);
    }

    pub fn withdraw(&self) {
        self.register.lock().withdraw();
    }

    pub fn proxies(&self) -> Vec<Presence> {
        self.register.lock().proxies()
    }

    pub fn hear(&self, seen: Seen) {
        self.link.lock().tell(seen);
    }

    pub fn hear_user(&self, text: String) {
        self.hear(Seen::User(text));
    }

    /// Comes before the agent sees the reply, so that no guard is asked about it first.
    pub fn hear_reply(&self, reply: Reply) {
        self.hear(Seen::Reply(Box::new(reply)));
    }

    /// Returns once every guard of the conversation has been sent these secrets, and all earlier ones.
    pub fn share(&self, secrets: Vec<Secret>) -> Result<(), String> {
        if !self.is_joined.load(Ordering::Relaxed) {
            return Ok(());
        }
        let shared = self.link.lock().share(secrets);
        shared.map_err(self.remedy("tell the other guards of a secret in it"))
    }

    /// The secrets that other guards have shared since the last time, and what has been lost. The hub sends
    /// them unasked, so this waits only on a new connection, and soon after a failure only if it `insists`.
    pub fn news(&self, insists: bool) -> (Vec<Secret>, Result<Loss, String>) {
        if !self.is_joined.load(Ordering::Relaxed) {
            return (Vec::new(), Ok(Loss::default()));
        }
        let mut link = self.link.lock();
        let loss = link.catch_up(insists).map_err(self.remedy("tell what this conversation has read"));
        (link.take_secrets(), loss)
    }

    /// What was lost counts against the call if it `can_harm`.
    pub fn consider(&self, inquiry: Inquiry, can_harm: bool) -> Result<Opinion, String> {
        let answer = self.link.lock().ask(Some(&inquiry));
        let (mut opinion, loss) = answer.map_err(self.remedy("tell where the call's values came from"))?;
        if loss.replies && can_harm && opinion.concerns.is_empty() {
            let why = "the guards' hub was restarted and has lost part of what this conversation read, \
                       which may have chosen this call";
            opinion.concerns.push(Concern { reason: why.to_owned(), ..Concern::default() });
        }
        Ok(opinion)
    }

    fn remedy(&self, task: &str) -> impl Fn(std::io::Error) -> String {
        let advice = "See that its folder is yours alone and can be written; the guard needs no restart";
        let socket = self.socket.display();
        move |error| format!("the guard cannot {task}, since {socket} does not answer ({error}). {advice}")
    }
}
