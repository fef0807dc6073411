//! Gives recorded calls and replies to the driver, as an enforcing guard with no hub and no log would.

use std::path::PathBuf;
use std::time::Duration;

use parking_lot::Mutex;
use serde_json::Value;
use toolcanary_model::api::ToolCall;
use toolcanary_protocol::exact;

use super::outcome::{RecordPosition, ReplayOutcome, ReplayedCall};
use crate::activity::Activity;
use crate::call::Call;

use crate::driver::{Driver, Outcome, Parties, Provenance, Ruling};
use crate::policy::{Cause, Decision, Policy};
use crate::provenance::Ledger;
use crate::secrets::Secrets;
use crate::server::Server;

/// What one recorded conversation has seen, on all its servers.
#[derive(Default)]
pub(super) struct Conversation {
    /// Its index in the outcome.
    pub index: usize,
    pub ledger: Mutex<Ledger>,
    secrets: Secrets,
}

impl Conversation {
    pub fn begin(outcome: &mut ReplayOutcome) -> Self {
        outcome.conversations.push(Vec::new());
        Self { index: outcome.conversations.len() - 1, ..Self::default() }
    }

    fn redacted(&self, decision: Decision) -> Decision {
        let [reason, passage] = [&decision.reason, &decision.passage].map(|text| self.secrets.redact(text));
        Decision { reason, passage, ..decision }
    }
}

/// The user of a replay, who approves only the cause that a log shows to have been approved.
struct RecordedUser(Option<Cause>);

impl Parties for RecordedUser {
    fn ask(&self, _: &Call, question: &Decision) -> Outcome {
        if question.cause == self.0 { Outcome::Allowed } else { Outcome::Stopped }
    }
}

/// One server of a replay.
pub(super) struct ReplayedServer<'a> {
    policy: &'a Policy,
    pub server: Server,
    activity: Mutex<Activity>,
    /// The calls that wait for their replies, each with its id and its index in the conversation.
    open: Vec<(String, Call, usize)>,
}

impl<'a> ReplayedServer<'a> {
    pub fn new(policy: &'a Policy, folder: PathBuf) -> Self {
        Self {
            policy,
            server: Server::new(None, folder, None, &[]),
            activity: Mutex::default(),
            open: Vec::new(),
        }
    }

    /// For the next conversation, which has the same tools.
    pub fn start_anew(&mut self) {
        self.activity = Mutex::default();
        self.open.clear();
    }

    pub fn driver<'b>(&'b self, conversation: &'b Conversation) -> Driver<'b> {
        Driver {
            policy: self.policy,
            only_watches: false,
            repeats_reads: false,
            server: &self.server,
            secrets: &conversation.secrets,
            activity: &self.activity,
            provenance: Provenance::Ledger(&conversation.ledger),
            recorder: None,
        }
    }

    /// Adds the call to the outcome, and returns the decision that stands there.
    pub fn call<'o>(
        &mut self,
        conversation: &Conversation,
        asked: ToolCall,
        approved: Option<Cause>,
        at: RecordPosition,
        outcome: &'o mut ReplayOutcome,
    ) -> &'o mut Decision {
        let driver = self.driver(conversation);
        let open = driver.begin(Call::parse(self.server.callee(&asked.name, self.policy), &asked.arguments));
        let Ruling { call, decision, redacted, .. } = driver.finish(open, &RecordedUser(approved));
        let decision = conversation.redacted(decision);
        let calls = &mut outcome.conversations[conversation.index];
        let index = calls.len();
        let arguments = exact::plain(&redacted).into_owned();
        calls.push(ReplayedCall { tool: asked.name, arguments, decision, reply: Decision::default(), at });
        self.open.push((asked.id, call, index));
        &mut calls[index].decision
    }

    /// For a call that was not made, and so gets no reply.
    pub fn close_latest(&mut self) {
        self.open.pop();
    }

    /// Takes the oldest open call with this id, or with `or_oldest` of any id. Returns it with its index in
    /// the conversation, or else a bare call of `tool`.
    pub fn take_open(&mut self, id: &str, or_oldest: bool, tool: &str) -> (Call, Option<usize>) {
        let position = self.open.iter().position(|(own, ..)| own == id);
        if position.is_none() && (!or_oldest || self.open.is_empty()) {
            return (Call::new(self.server.callee(tool, self.policy), Value::Null), None);
        }
        let (_, call, index) = self.open.remove(position.unwrap_or(0));
        (call, Some(index))
    }

    /// The recording shows that the model saw it, so it counts even where the guard would have held it back.
    pub fn reply(
        &self,
        conversation: &Conversation,
        call: &Call,
        text: String,
        is_error: bool,
        time: Duration,
    ) -> Decision {
        // There is no other guard that could fail to hear of a secret.
        let _ = conversation.secrets.learn(call, &text, &[]);
        let driver = self.driver(conversation);
        let judged = driver.judge_reply(call, text, is_error);
        driver.record_reply(call, &judged, !judged.decision.stops(), time);
        driver.show(judged.reply);
        conversation.redacted(judged.decision)
    }
}
