//! Questions to the user, and their approvals: through the client, or in a terminal where the client cannot ask.

use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde_json::json;
use toolcanary_text::{printable, shorten};

use crate::decision::{Decision, Level};
use crate::error::Error;
use crate::guard::{Call, Guard};
use crate::lock;

const MAX_GRANTS: usize = 1024;
/// How long a request waits, and then how long its approval lasts.
pub(crate) const VALID: Duration = Duration::from_secs(3600);
const MOST_WAITING: usize = 256;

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
        let tool = shorten(&call.callee.name, 300);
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
                "After that, toolcanary itself answers the same request with that reply. The server gets no second call."
            }
            Self::PassingReply => "After that, the reply is shown by itself. The call needs no repeat.",
        }
    }
}

impl Guard {
    /// Tells one call from any other to any server.
    pub(crate) fn call_digest(&self, call: &Call, purpose: &str) -> String {
        let mut arguments = call.as_sent().clone();
        arguments.sort_all_objects();
        let text =
            toolcanary_protocol::exact::to_text(&json!([self.name(), call.callee.name, arguments, purpose]));
        crate::digest(text)[..16].to_owned()
    }

    /// The same call, stopped for the same reason, has the same id.
    pub(crate) fn approval_id(&self, call: &Call, decision: &Decision) -> String {
        self.call_digest(call, &decision.reason)
    }

    pub(crate) fn question(&self, stop: Stop, call: &Call, decision: &Decision) -> String {
        let verb = if stop == Stop::Call { "allow" } else { "show the agent the reply of" };
        let (tool, arguments) = (shorten(&call.callee.name, 300), shorten(&self.shown_arguments(call), 2000));
        self.sayable(&format!(
            "toolcanary: {verb} {tool} with {arguments}? The guard asks because {}.",
            decision.reason
        ))
    }

    pub(crate) fn is_approved(&self, call: &Call, id: &str) -> bool {
        if take(&self.options.state, id) {
            self.grant(call, id);
        }
        lock(&self.state).granted.iter().any(|it| it == id)
    }

    pub(crate) fn grant(&self, call: &Call, id: &str) {
        let state = &mut *lock(&self.state);
        state.accepted.extend(call.callee.changed_to.clone().filter(|it| !state.accepted.contains(it)));
        state.granted.truncate(MAX_GRANTS);
        state.granted.push_front(id.to_owned());
    }

    pub(crate) fn use_up(&self, id: &str) {
        lock(&self.state).granted.retain(|it| it != id);
    }

    /// What the agent is told.
    pub(crate) fn refusal(&self, stop: Stop, call: &Call, decision: &Decision) -> String {
        let why = self.sayable(&format!("toolcanary {}, because {}.", stop.described(call), decision.reason));
        if decision.level == Level::Deny {
            return format!("{why} Tell the user, and do not try to get around it.");
        }
        format!("{why} {}", self.offer(stop, call, decision, &format!("\n{}", stop.after_approval())))
    }

    /// What the agent is told after a no. Some clients say it for the user, who then needs another way to answer.
    pub(crate) fn declined(&self, stop: Stop, call: &Call, decision: &Decision) -> String {
        let why = self.sayable(&format!(
            "toolcanary {}, because the user declined it when told that {}.",
            stop.described(call),
            decision.reason
        ));
        let offer = self.offer(stop, call, decision, "");
        format!("{why} Do not try to get around it. The client may have declined without asking. {offer}")
    }

    /// Leaves a request for approval. `then` follows the command that grants it.
    fn offer(&self, stop: Stop, call: &Call, decision: &Decision, then: &str) -> String {
        let id = self.approval_id(call, decision);
        match request(&self.options.state, &id, &self.question(stop, call, decision)) {
            Ok(()) => format!(
                "Only the user can allow it, by running this in a terminal: toolcanary guard approve {id}{then}"
            ),
            Err(error) => {
                format!(
                    "It cannot be approved until {} can be written: {error}",
                    self.options.state.display()
                )
            }
        }
    }

    /// One line, without secrets or controls.
    fn sayable(&self, text: &str) -> String {
        printable(&self.redact(text))
    }
}

/// Only its owner can read the file.
pub(crate) fn write_private(file: &Path, text: &str) -> io::Result<()> {
    std::fs::File::options()
        .write(true)
        .create(true)
        .truncate(true)
        .mode(0o600)
        .open(file)?
        .write_all(text.as_bytes())
}

fn place(state: &Path, id: &str, stage: &str) -> PathBuf {
    state.join("approvals").join(format!("{id}.{stage}"))
}

fn is_fresh(file: &Path) -> bool {
    file.metadata().and_then(|it| it.modified()).is_ok_and(|time| time.elapsed().unwrap_or_default() < VALID)
}

/// Leaves the question where [`approve`] finds it.
fn request(state: &Path, id: &str, question: &str) -> io::Result<()> {
    let folder = state.join("approvals");
    crate::private_folder(&folder)?;
    let mut files: Vec<_> = std::fs::read_dir(&folder)?
        .flatten()
        .filter_map(|it| Some((it.metadata().ok()?.modified().ok()?, it.path())))
        .collect();
    files.sort();
    files.iter().rev().skip(MOST_WAITING).for_each(|(_, file)| drop(std::fs::remove_file(file)));
    write_private(&place(state, id, "waiting"), question)
}

/// An approval serves once.
fn take(state: &Path, id: &str) -> bool {
    let file = place(state, id, "approved");
    is_fresh(&file) && std::fs::remove_file(file).is_ok()
}

/// Approves what was stopped under this id: once, and within an hour. Returns what was asked.
pub fn approve(state: &Path, id: &str) -> Result<String, Error> {
    let (waiting, approved) = (place(state, id, "waiting"), place(state, id, "approved"));
    if !id.chars().all(|it| it.is_ascii_hexdigit()) || !is_fresh(&waiting) {
        return Err(Error::Input(format!(
            "no call waits under {id:?} in {}. A request lasts an hour, and is approved once.",
            state.display()
        )));
    }
    let question = std::fs::read_to_string(&waiting).map_err(Error::at(&waiting))?;
    write_private(&approved, &question)
        .and_then(|()| std::fs::remove_file(&waiting))
        .map_err(Error::at(&approved))?;
    Ok(question)
}
