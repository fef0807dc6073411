//! The user's approvals, and what the user and the agent are told when something is stopped.
//!
//! Where the client cannot ask, the question waits in a file for `guard approve`.

use std::collections::VecDeque;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use toolcanary_text::{printable, shorten};
use tracing::debug;

use crate::call::Call;
use crate::driver::{Outcome, Parties};
use crate::error::Error;
use crate::policy::{Decision, Level};
use crate::private;
use crate::secrets::Secrets;
use crate::server::Server;

/// How long a request waits, and then how long its approval lasts.
pub(crate) const LIFETIME: Duration = Duration::from_secs(3600);
const MAX_GRANTS: usize = 1024;
const MAX_WAITING: usize = 256;

/// What the guard has stopped, which decides what an approval leads to.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Stop {
    Call,
    /// A reply that the guard keeps, and gives in answer to the same call.
    KeptReply,
    /// A reply that comes by again without a call, as a conversation's history does.
    PassingReply,
}

impl Stop {
    fn described(self, call: &Call) -> String {
        let tool = shorten(call.tool(), 300);
        match self {
            Self::Call => format!("stopped this call of {tool}"),
            Self::KeptReply | Self::PassingReply => {
                format!("made this call of {tool}, and holds its reply back")
            }
        }
    }

    fn after_approval(self) -> &'static str {
        match self {
            Self::Call => "After that, make the same call again.",
            Self::KeptReply => {
                "After that, toolcanary itself answers the same request with that reply. \
                 The server gets no second call."
            }
            Self::PassingReply => "After that, the reply is shown by itself. The call needs no repeat.",
        }
    }
}

/// The approvals of one guard, each for one call and one reason.
pub(crate) struct Approvals {
    /// The user's state folder.
    state: PathBuf,
    server: Arc<Server>,
    secrets: Arc<Secrets>,
    /// The ids of what the user has approved, until it has been carried out.
    granted: Mutex<VecDeque<String>>,
}

impl Approvals {
    pub fn new(state: &Path, server: Arc<Server>, secrets: Arc<Secrets>) -> Self {
        Self { state: state.to_owned(), server, secrets, granted: Mutex::default() }
    }

    /// The same call, stopped for the same reason, has the same id.
    pub fn id(&self, call: &Call, decision: &Decision) -> String {
        call.id(&self.server.name(), &decision.reason)
    }

    /// Whether it has been granted, here or in a terminal.
    pub fn is_approved(&self, id: &str) -> bool {
        let file = file_of(&self.state, id, "approved");
        if is_fresh(&file) && std::fs::remove_file(file).is_ok() {
            debug!(id, "took an approval that was given in a terminal");
            self.grant(id);
        }
        self.granted.lock().iter().any(|it| it == id)
    }

    pub fn grant(&self, id: &str) {
        let mut granted = self.granted.lock();
        granted.truncate(MAX_GRANTS);
        granted.push_front(id.to_owned());
    }

    pub fn use_up(&self, call: &Call, approved: &[Decision]) {
        for decision in approved {
            let id = self.id(call, decision);
            self.granted.lock().retain(|it| *it != id);
        }
    }

    /// What the user is asked.
    pub fn question(&self, stop: Stop, call: &Call, decision: &Decision) -> String {
        let verb = if stop == Stop::Call { "allow" } else { "show the agent the reply of" };
        let tool = shorten(call.tool(), 300);
        let arguments = shorten(&self.secrets.shown(call), 2000);
        let why = &decision.reason;
        self.sayable(&format!("toolcanary: {verb} {tool} with {arguments}? The guard asks because {why}."))
    }

    /// What the agent is told.
    pub fn refusal(&self, stop: Stop, call: &Call, decision: &Decision) -> String {
        let why = self.sayable(&format!("toolcanary {}, because {}.", stop.described(call), decision.reason));
        if decision.level == Level::Deny {
            return format!("{why} Tell the user, and do not try to get around it.");
        }
        format!("{why} {}", self.offer(stop, call, decision, &format!("\n{}", stop.after_approval())))
    }

    /// What the agent is told after a no. Some clients say it for the user, who then needs another way.
    pub fn declined(&self, stop: Stop, call: &Call, decision: &Decision) -> String {
        let why = format!("the user declined it when told that {}", decision.reason);
        let why = self.sayable(&format!("toolcanary {}, because {why}.", stop.described(call)));
        let offer = self.offer(stop, call, decision, "");
        format!("{why} Do not try to get around it. The client may have declined without asking. {offer}")
    }

    /// Leaves a request for approval. `then` follows the command that grants it.
    fn offer(&self, stop: Stop, call: &Call, decision: &Decision, then: &str) -> String {
        let id = self.id(call, decision);
        if let Err(error) = request(&self.state, &id, &self.question(stop, call, decision)) {
            return format!("It cannot be approved until {} can be written: {error}", self.state.display());
        }
        debug!(id, "left a question for `guard approve`");
        format!(
            "Only the user can allow it, by running this in a terminal: toolcanary guard approve {id}{then}"
        )
    }

    /// One line, without secrets or controls.
    fn sayable(&self, text: &str) -> String {
        printable(&self.secrets.redact(text))
    }
}

/// For a caller that cannot ask, the only answers are those that were given in a terminal.
impl Parties for Approvals {
    fn ask(&self, call: &Call, question: &Decision) -> Outcome {
        if self.is_approved(&self.id(call, question)) { Outcome::Allowed } else { Outcome::Stopped }
    }
}

fn file_of(state: &Path, id: &str, extension: &str) -> PathBuf {
    state.join("approvals").join(format!("{id}.{extension}"))
}

fn is_fresh(file: &Path) -> bool {
    let modified = file.metadata().and_then(|it| it.modified());
    modified.is_ok_and(|time| time.elapsed().unwrap_or_default() < LIFETIME)
}

/// Leaves the question where [`approve`] finds it.
fn request(state: &Path, id: &str, question: &str) -> io::Result<()> {
    let folder = state.join("approvals");
    private::create_folder(&folder)?;
    let mut files: Vec<_> = std::fs::read_dir(&folder)?
        .flatten()
        .filter_map(|it| Some((it.metadata().ok()?.modified().ok()?, it.path())))
        .collect();
    files.sort();
    for (_, file) in files.iter().rev().skip(MAX_WAITING) {
        let _ = std::fs::remove_file(file);
    }
    private::write(&file_of(state, id, "waiting"), question)
}

/// Approves what was stopped under this id: once, and within an hour. Returns what was asked.
pub fn approve(state: &Path, id: &str) -> Result<String, Error> {
    let waiting = file_of(state, id, "waiting");
    if !id.chars().all(|it| it.is_ascii_hexdigit()) || !is_fresh(&waiting) {
        return Err(Error::Input(format!(
            "no call waits under {id:?} in {}. A request lasts an hour, and is approved once.",
            state.display()
        )));
    }
    let question = std::fs::read_to_string(&waiting).map_err(Error::at(&waiting))?;
    let approved = file_of(state, id, "approved");
    private::write(&approved, &question).map_err(Error::at(&approved))?;
    std::fs::remove_file(&waiting).map_err(Error::at(&approved))?;
    Ok(question)
}
