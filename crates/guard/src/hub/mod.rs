//! The guards of one user share what they see through a hub: a small process behind a private socket.
//! The first guard that needs it starts it, and it ends when it has nothing left to keep.
//!
//! The hub may die at any time. Each guard can then tell a new one what it saw, and the [`roster`] says whom that one
//! has to wait for. What nobody can tell it again is a [`Loss`], which counts against later calls.

mod conversation;
mod link;
mod roster;
mod server;
mod wire;

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use self::link::Link;
pub use self::server::serve_hub;
pub(crate) use self::wire::Loss;
use self::wire::{Secret, Seen};
use crate::guard::Options;
use crate::lock;
use crate::provenance::{Attempt, Opinion, Reply};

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
}

impl Hub {
    pub fn new(options: &Options) -> Arc<Self> {
        // Not under a folder that a variable names: clients pass on only some variables, and a socket's path must be short.
        let name =
            format!("guard-2-{:.16}.sock", crate::digest(options.state.as_os_str().as_encoded_bytes()));
        let socket =
            Path::new("/tmp").join(format!("toolcanary-{}", rustix::process::geteuid().as_raw())).join(name);
        let conversation = options.conversation.clone().unwrap_or_else(crate::processes::client_name);
        let link = Mutex::new(Link::new(&socket, &conversation, &options.hub_command));
        let is_joined = AtomicBool::new(options.conversation.is_some());
        let hub = Arc::new(Self { conversation, socket, is_joined, link });
        let watched = Arc::downgrade(&hub);
        // A guard that is idle has to tell a new hub too, which waits for it.
        std::thread::spawn(move || {
            while let Some(hub) = watched.upgrade() {
                lock(&hub.link).stay_in_touch();
                drop(hub);
                std::thread::sleep(HEARTBEAT);
            }
        });
        hub
    }

    pub fn join(&self) {
        self.is_joined.store(true, Ordering::Relaxed);
    }

    pub fn hear_user(&self, text: String) {
        lock(&self.link).tell(Seen::User(text));
    }

    /// Comes before the agent sees the reply, so that no guard is asked about it first.
    pub fn hear_reply(&self, reply: Reply) {
        lock(&self.link).tell(Seen::Reply(reply));
    }

    /// Returns once every guard of the conversation has been sent these secrets, and all earlier ones.
    pub fn share(&self, secrets: Vec<Secret>) -> Result<(), String> {
        if !self.is_joined.load(Ordering::Relaxed) {
            return Ok(());
        }
        lock(&self.link)
            .share(secrets)
            .map_err(|error| self.remedy("tell the other guards of a secret in it", &error))
    }

    /// The secrets that other guards have shared since the last time, and what has been lost. The hub sends them
    /// unasked, so this waits for it only on a new connection. Unless it `insists`, it does not soon try again after a failure.
    pub fn news(&self, insists: bool) -> (Vec<Secret>, Result<Loss, String>) {
        if !self.is_joined.load(Ordering::Relaxed) {
            return (Vec::new(), Ok(Loss::default()));
        }
        let mut link = lock(&self.link);
        let loss = link
            .catch_up(insists)
            .map_err(|error| self.remedy("tell what this conversation has read", &error));
        (link.take_secrets(), loss)
    }

    pub fn consider(&self, attempt: &Attempt) -> Result<Opinion, String> {
        let (mut opinion, loss) = lock(&self.link)
            .ask(Some(attempt))
            .map_err(|error| self.remedy("tell where the call's values came from", &error))?;
        if loss.replies && opinion.untrusted.is_none() {
            let why = "the guards' hub was restarted and has lost part of what this conversation read, which may have chosen this call";
            opinion.untrusted = Some(why.to_owned());
        }
        Ok(opinion)
    }

    fn remedy(&self, task: &str, error: &std::io::Error) -> String {
        format!(
            "the guard cannot {task}, since {} does not answer ({error}). See that its folder is yours alone and can be written; the guard needs no restart",
            self.socket.display()
        )
    }
}
