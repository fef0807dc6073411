//! Runs a policy over what was recorded: conversations, or a guard's log.

mod conversation;
mod log;
mod outcome;
mod recording;

use std::sync::Arc;
use std::time::Duration;

use serde_json::Value;
use toolcanary_model::api::Turn;
use toolcanary_protocol::exact;

use self::conversation::{Conversation, ReplayedServer};
use self::log::LogReplay;
pub use self::outcome::{Objection, ObjectionTo, RecordPosition, ReplayOutcome, ReplayedCall};
use crate::call::Call;
use crate::callee::Callee;
use crate::policy::Policy;

/// A replay, which takes the lines of a recording or a log in order.
pub struct Replay<'a> {
    policy: &'a Policy,
    outcome: ReplayOutcome,
    log: LogReplay<'a>,
    /// The last recording's tools and server. Recordings repeat their tools, which take a while to judge.
    last: Option<(Vec<Value>, ReplayedServer<'a>)>,
}

impl<'a> Replay<'a> {
    /// With `is_trial`, the policy is one to be tried. Without, every stop that a log records stands.
    pub fn new(policy: &'a Policy, is_trial: bool) -> Self {
        Self { policy, outcome: ReplayOutcome::default(), log: LogReplay::new(policy, is_trial), last: None }
    }

    /// An error says what could not be read. A line that is no conversation counts as one without calls, so
    /// that the rest keep their places.
    pub fn read(&mut self, text: &str, at: RecordPosition) -> Result<(), String> {
        let record = exact::parse(text).map(|record| exact::plain(&record).into_owned());
        let fault = match &record {
            Some(record) if recording::is_conversation(record) => {
                self.conversation(record, at)?;
                return crate::strict::check_unique_keys(&exact::mend(text));
            }
            Some(record) if record["format_version"].as_u64() > Some(1) => "it needs a later toolcanary",
            Some(record) if record["process"].is_string() && record["event"].is_string() => {
                return self.log.read(record, at, &mut self.outcome);
            }
            Some(_) => {
                "it is neither a conversation with `messages` or `input` nor a record of a guard's log"
            }
            None => "it is not valid JSON",
        };
        if !self.log.has_begun() {
            self.outcome.conversations.push(Vec::new());
        }
        Err(fault.to_owned())
    }

    pub fn finish(self) -> ReplayOutcome {
        self.outcome
    }

    fn conversation(&mut self, record: &Value, at: RecordPosition) -> Result<(), String> {
        let recording = recording::read(record);
        let outcome = &mut self.outcome;
        let conversation = Conversation::begin(outcome);
        let last = self.last.take().filter(|(tools, _)| *tools == recording.tools);
        let new = || ReplayedServer::new(self.policy, std::env::current_dir().unwrap_or_default());
        let mut server = last.map_or_else(new, |(_, server)| server);
        for (callee, decision) in server.driver(&conversation).list(&recording.tools) {
            outcome.object(ObjectionTo::Definition, &callee.name, decision, at);
        }
        server.start_anew();
        for turn in recording.turns {
            match turn {
                Turn::System(text) => conversation.ledger.lock().hear_system(&text),
                Turn::User(text) => conversation.ledger.lock().hear_user(&text),
                Turn::Call(call) => _ = server.call(&conversation, call, None, at, outcome),
                Turn::Other { kind, text } => {
                    let call = Call::new(Arc::new(Callee::reading(&kind)), Value::Null);
                    let decision = server.reply(&conversation, &call, text, false, Duration::ZERO);
                    outcome.add_reply(conversation.index, None, &kind, decision, at);
                }
                Turn::Result { id, text } => {
                    // Some recordings give no ids, and the results come in the order of the calls.
                    let (call, index) = server.take_open(&id, true, "");
                    let decision = server.reply(&conversation, &call, text, false, Duration::ZERO);
                    outcome.add_reply(conversation.index, index, call.tool(), decision, at);
                }
            }
        }
        self.last = Some((recording.tools, server));
        recording.unread.map_or(Ok(()), Err)
    }
}
