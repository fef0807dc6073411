//! What a client tells a hook and what it is answered, in one form for all clients.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use serde_json::Value;

/// One event, as it goes to the resident guard.
#[derive(Serialize, Deserialize)]
pub(super) struct Event {
    /// The client's id for the chat, which stays the same when that is resumed.
    pub session: String,
    /// The name that the proxies of the same client have for their conversation.
    pub conversation: String,
    /// Where the call's relative paths start.
    pub folder: PathBuf,
    /// The last one is answered.
    pub steps: Vec<Step>,
}

#[derive(Serialize, Deserialize)]
pub(super) enum Step {
    /// The user's own words.
    Prompt(String),
    Call {
        used: ToolUse,
        /// The client would put a question to the user, or else stop the call.
        can_ask: bool,
    },
    Reply {
        used: ToolUse,
        text: String,
        is_error: bool,
        /// The client would keep it from the agent.
        can_hold: bool,
    },
}

#[derive(Serialize, Deserialize)]
pub(super) struct ToolUse {
    pub owner: Owner,
    pub name: String,
    pub arguments: Value,
}

/// Whose tool it is.
#[derive(Serialize, Deserialize)]
pub(super) enum Owner {
    Client,
    /// The server of this name in the client's config.
    Server(String),
    /// The server that its name starts with, as in `mcp__notes__add`.
    Prefix,
    /// The server that the latest call of this name went to.
    LatestServer,
}

/// There is no answer that allows a call, since that would skip the client's own prompts.
#[derive(Serialize, Deserialize)]
pub(super) enum Answer {
    Pass,
    /// It passes, and the user is told this.
    Warn(String),
    Ask {
        /// A client with nobody to ask may tell the agent this.
        question: String,
        /// The text behind the question, which is for the user alone.
        passage: String,
    },
    /// The agent is told this in place of the reply.
    Stop(String),
    /// The reply cannot be held back, so the agent is told this beside it.
    Caution(String),
}

impl Answer {
    /// For a step that the guard could not judge. A prompt always passes, so that the user is not locked out.
    pub fn to_fault(step: Option<&Step>, why: &str, only_watches: bool) -> Self {
        let why = toolcanary_text::printable(why);
        match step {
            Some(Step::Call { .. }) if !only_watches => {
                Self::Stop(format!("toolcanary stopped this call, because {why}. Tell the user."))
            }
            Some(Step::Reply { can_hold: true, .. }) if !only_watches => {
                Self::Stop(format!("toolcanary holds this call's reply back, because {why}. Tell the user."))
            }
            _ => Self::Warn(format!("toolcanary is not guarding, because {why}.")),
        }
    }
}

impl ToolUse {
    pub fn of_client(name: &str, arguments: Value) -> Self {
        Self { owner: Owner::Client, name: name.to_owned(), arguments }
    }
}
