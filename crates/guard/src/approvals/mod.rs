//! The user's approvals, and what the user and the agent are told when something is stopped.
//!
//! Where the client cannot ask, the question is `waiting` for `guard approve`. An answer that is to hold more
//! than once becomes one of the `grants`.

mod grants;
mod waiting;

use std::collections::VecDeque;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use toolcanary_text::{printable, shorten};
use tracing::debug;

pub use self::grants::{Grant, Span, grants, revoke};
pub(crate) use self::waiting::LIFETIME;
pub use self::waiting::{Question, approve, waiting};
use crate::call::Call;
use crate::driver::{Outcome, Parties};
use crate::effect::MAX_NAME_BYTES;
use crate::policy::{Decision, Level};
use crate::secrets::Secrets;
use crate::server::Server;

const MAX_APPROVED: usize = 1024;
const MAX_QUOTED_LINES: usize = 24;
/// How often a busy conversation renews its grants.
const RENEWAL: Duration = Duration::from_secs(60);

/// What the guard has stopped, which decides what an approval leads to.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Stop {
    Call,
    /// A reply that the guard keeps, and gives in answer to the same call.
    KeptReply,
    /// A reply that comes by again without a call, as a conversation's history does.
    PassingReply,
    /// A reply that a hook has had the client throw away.
    DroppedReply,
}

impl Stop {
    fn described(self, call: &Call) -> String {
        let tool = shorten(call.tool(), 300);
        match self {
            Self::Call => format!("stopped this call of {tool}"),
            Self::KeptReply | Self::PassingReply | Self::DroppedReply => {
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
            Self::DroppedReply => {
                "After that, the same call shows its reply. Repeat it only if that does no harm."
            }
        }
    }
}

/// The approvals of one guard in one conversation.
#[derive(Clone)]
pub(crate) struct Approvals {
    /// The user's state folder.
    state: PathBuf,
    conversation: String,
    server: Arc<Server>,
    secrets: Arc<Secrets>,
    /// The ids of what the user has approved once, until it has been carried out.
    approved: Arc<Mutex<VecDeque<String>>>,
    renewed: Arc<Mutex<Option<Instant>>>,
}

impl Approvals {
    pub fn new(state: &Path, conversation: &str, server: Arc<Server>, secrets: Arc<Secrets>) -> Self {
        let (state, conversation) = (state.to_owned(), conversation.to_owned());
        Self { state, conversation, server, secrets, approved: Arc::default(), renewed: Arc::default() }
    }

    /// Those of one of the many conversations that a gateway sees.
    pub fn within(&self, part: &str) -> Self {
        Self {
            conversation: format!("{} {part}", self.conversation),
            renewed: Arc::default(),
            ..self.clone()
        }
    }

    /// Notes that the conversation goes on, so that what was granted for it does not end.
    pub fn renew(&self) {
        let mut renewed = self.renewed.lock();
        if renewed.is_none_or(|at| at.elapsed() > RENEWAL) {
            *renewed = Some(Instant::now());
            grants::renew(&self.state, &self.conversation);
        }
    }

    /// The same call, stopped for the same reason, has the same id.
    pub fn id(&self, call: &Call, decision: &Decision) -> String {
        call.id(&self.server.name(), &decision.reason)
    }

    /// The answer that the user has given already, here or in a terminal. `None` if there is none.
    pub fn earlier_answer(&self, stop: Stop, call: &Call, decision: &Decision) -> Option<Outcome> {
        let id = self.id(call, decision);
        if waiting::take_approval(&self.state, &id) {
            debug!(id, "took an approval that was given in a terminal");
            self.note_approval(&id);
        }
        if self.approved.lock().contains(&id) {
            return Some(Outcome::Allowed);
        }
        self.grant_for(stop, call, decision).is_covered(&self.state).then_some(Outcome::Remembered)
    }

    /// Takes in an approval that was given in the client.
    pub fn approve(&self, stop: Stop, call: &Call, decision: &Decision, span: Span) {
        let id = self.id(call, decision);
        self.note_approval(&id);
        waiting::withdraw(&self.state, &id);
        if span != Span::Once
            && let Err(error) = self.grant_for(stop, call, decision).store(&self.state, span)
        {
            debug!(%error, "the answer cannot be remembered, and holds once");
        }
    }

    fn note_approval(&self, id: &str) {
        let mut approved = self.approved.lock();
        approved.truncate(MAX_APPROVED);
        approved.push_front(id.to_owned());
    }

    /// What a remembered answer to this question would allow.
    pub fn grant_for(&self, stop: Stop, call: &Call, decision: &Decision) -> Grant {
        let server = &self.server;
        let effect = call.effect(server.machine());
        let mut scope = effect.scope();
        // Leave to see one file or one mail is none to see all others.
        if stop != Stop::Call && scope.is_empty() {
            scope.extend(effect.values.iter().map(|(_, it)| shorten(it, MAX_NAME_BYTES)));
        }
        let project = server.project.root().unwrap_or(&server.folder).display().to_string();
        let named = (server.name(), server.identity.as_str());
        let mut grant = Grant::new(project, &self.conversation, named, self.secrets.redact(call.tool()));
        grant.scope = scope.iter().map(|it| self.secrets.redact(it)).collect();
        grant.topics = decision.topics.iter().map(|it| self.secrets.redact(it)).collect();
        grant
    }

    pub fn use_up(&self, call: &Call, approved: &[Decision]) {
        for decision in approved {
            let id = self.id(call, decision);
            self.approved.lock().retain(|it| *it != id);
        }
    }

    /// What the user is asked.
    pub fn question(&self, stop: Stop, call: &Call, decision: &Decision) -> String {
        self.bare_question(stop, call, decision) + &self.quoted_passage(decision)
    }

    /// The question about a call and the passage behind it, for a client's own dialog. That cannot remember an
    /// answer, so the question is also left for `guard approve`.
    pub fn question_for_a_dialog(&self, call: &Call, decision: &Decision) -> (String, String) {
        let mut question = self.bare_question(Stop::Call, call, decision);
        if let Ok(id) = self.leave_question(Stop::Call, call, decision) {
            question += &format!(" To allow it from a terminal: toolcanary guard approve {id}");
        }
        (question, self.quoted_passage(decision))
    }

    /// For a question that has had its answer in the client's dialog.
    pub fn withdraw(&self, call: &Call, decision: &Decision) {
        waiting::withdraw(&self.state, &self.id(call, decision));
    }

    fn bare_question(&self, stop: Stop, call: &Call, decision: &Decision) -> String {
        let verb = if stop == Stop::Call { "allow" } else { "show the agent the reply of" };
        let tool = shorten(call.tool(), 300);
        let arguments = shorten(&self.secrets.shown(call), 2000);
        let why = &decision.reason;
        self.sayable(&format!("toolcanary: {verb} {tool} with {arguments}? The guard asks because {why}."))
    }

    fn quoted_passage(&self, decision: &Decision) -> String {
        let passage = self.secrets.redact(&decision.passage);
        let lines = passage.lines().filter(|line| !line.trim().is_empty()).take(MAX_QUOTED_LINES);
        lines.map(|line| format!("\n> {}", printable(line.trim()))).collect()
    }

    /// What the agent is told. It lacks the passage, which would be an order once more.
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
        match self.leave_question(stop, call, decision) {
            Ok(id) => format!(
                "Only the user can allow it, by running this in a terminal: toolcanary guard approve {id}{then}"
            ),
            Err(error) => {
                format!("It cannot be approved until {} can be written: {error}", self.state.display())
            }
        }
    }

    /// Returns the id that it waits under.
    fn leave_question(&self, stop: Stop, call: &Call, decision: &Decision) -> std::io::Result<String> {
        let id = self.id(call, decision);
        let text = self.question(stop, call, decision);
        Question { id: id.clone(), text, grant: self.grant_for(stop, call, decision) }.leave(&self.state)?;
        debug!(id, "left a question for `guard approve`");
        Ok(id)
    }

    /// One line, without secrets or controls.
    fn sayable(&self, text: &str) -> String {
        printable(&self.secrets.redact(text))
    }
}

/// For a caller that cannot ask, the only answers are those that were given in a terminal.
impl Parties for Approvals {
    fn ask(&self, call: &Call, question: &Decision) -> Outcome {
        self.earlier_answer(Stop::Call, call, question).unwrap_or(Outcome::Stopped)
    }
}
