//! What a replay finds.

use serde_json::Value;

use crate::policy::{Decision, Level};

/// Where a record stands.
#[derive(Clone, Copy, Debug)]
pub struct RecordPosition {
    /// Which of the files that were read, from 0.
    pub file: usize,
    pub line: usize,
}

/// What the guard would have said of one call.
pub struct ReplayedCall {
    pub tool: String,
    /// Without its secrets.
    pub arguments: Value,
    pub decision: Decision,
    /// What it would have said of the reply.
    pub reply: Decision,
    pub at: RecordPosition,
}

/// What the guard would have said of something that belongs to no call.
pub struct Objection {
    pub to: ObjectionTo,
    /// Empty where it is about no tool.
    pub tool: String,
    pub decision: Decision,
    pub at: RecordPosition,
}

/// What an [`Objection`] is about.
#[derive(Clone, Copy, PartialEq)]
pub enum ObjectionTo {
    Definition,
    Instructions,
    /// One that could not be judged.
    Message,
    /// One whose call is not in the record, or has had a reply already.
    Reply,
    /// A server's request for sampling or elicitation.
    InputRequest,
    InputResponse,
    /// What a confined server was refused.
    Access,
}

/// All that a replay has found.
#[derive(Default)]
pub struct ReplayOutcome {
    /// The calls of each, in order.
    pub conversations: Vec<Vec<ReplayedCall>>,
    pub objections: Vec<Objection>,
}

impl ReplayOutcome {
    /// `call` is the index of the reply's call in that conversation.
    pub(super) fn add_reply(
        &mut self,
        conversation: usize,
        call: Option<usize>,
        tool: &str,
        decision: Decision,
        at: RecordPosition,
    ) {
        match call.and_then(|call| self.conversations[conversation].get_mut(call)) {
            Some(replayed) => replayed.reply = decision,
            None => self.object(ObjectionTo::Reply, tool, decision, at),
        }
    }

    /// A definition or instructions come with every start of their server, and are named once.
    pub(super) fn object(&mut self, to: ObjectionTo, tool: &str, decision: Decision, at: RecordPosition) {
        let is_same = |other: &Objection| other.to == to && other.tool == tool && other.decision == decision;
        let repeats = matches!(to, ObjectionTo::Definition | ObjectionTo::Instructions);
        if decision.level != Level::Allow && !(repeats && self.objections.iter().any(is_same)) {
            self.objections.push(Objection { to, tool: tool.to_owned(), decision, at });
        }
    }
}
