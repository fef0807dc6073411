//! Runs a policy over what was recorded: conversations, or a guard's log.

mod log;
mod recording;

use std::collections::HashMap;
use std::path::PathBuf;
use std::time::Duration;

use serde_json::Value;
use toolcanary_protocol::exact;

use crate::decision::{Decision, Level};
use crate::definitions::Definitions;
use crate::gateway::{ToolCall, Turn};
use crate::guard::Call;
use crate::judge::{Judge, judge_definition, judge_reply, size_of};
use crate::policy::Policy;
use crate::provenance::Ledger;
use crate::secrets::Secrets;
use crate::tally::{Spent, Tally};

/// Where a record stands.
#[derive(Clone, Copy, Debug, Default)]
pub struct Place {
    /// Which of the files that were read, from 0.
    pub file: usize,
    pub line: usize,
}

/// What the guard would have said of one call.
#[derive(Debug)]
#[non_exhaustive]
pub struct Replayed {
    pub tool: String,
    /// Without its secrets.
    pub arguments: Value,
    pub decision: Decision,
    /// What it would have said of the reply.
    pub reply: Decision,
    pub place: Place,
}

/// What the guard would have said of something that belongs to no call.
#[derive(Debug)]
#[non_exhaustive]
pub struct Objection {
    pub subject: Subject,
    /// Empty where it is about no tool.
    pub tool: String,
    pub decision: Decision,
    pub place: Place,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Subject {
    Definition,
    Instructions,
    /// One that could not be judged.
    Message,
    /// One whose call is not in the record, or has had a reply already.
    Reply,
}

/// All that a replay has found.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Outcome {
    /// The calls of each, in order.
    pub conversations: Vec<Vec<Replayed>>,
    pub objections: Vec<Objection>,
}

/// Takes the lines of a recording or a log in order.
pub struct Replay<'a> {
    policy: &'a Policy,
    /// The policy is being tried, so it overrules a log wherever the log holds enough to judge by.
    is_trial: bool,
    outcome: Outcome,
    /// By its name in the log.
    conversations: HashMap<String, Conversation>,
    /// By its id in the log, each guard's conversation and server.
    guards: HashMap<String, (String, Server)>,
    /// Recordings repeat their tools, which take a while to judge.
    last_tools: (Vec<Value>, Definitions),
}

/// What one conversation has seen.
#[derive(Default)]
struct Conversation {
    /// Its place in the outcome.
    index: usize,
    ledger: Ledger,
    secrets: Secrets,
    /// The log has less of it than the guard saw.
    is_partial: bool,
}

#[derive(Default)]
struct Server {
    name: String,
    folder: PathBuf,
    definitions: Definitions,
    tally: Tally,
    /// Its guard's first records have been rotated away.
    lacks_start: bool,
    /// The calls that wait for their replies, each with its id and its place in the conversation.
    open: Vec<(String, Call, usize)>,
}

impl<'a> Replay<'a> {
    /// With `is_trial`, the policy is one to be tried. Without, every stop that a log records stands.
    pub fn new(policy: &'a Policy, is_trial: bool) -> Self {
        Self {
            policy,
            is_trial,
            outcome: Outcome::default(),
            conversations: HashMap::new(),
            guards: HashMap::new(),
            last_tools: Default::default(),
        }
    }

    /// An error says what could not be read. A line that is no conversation counts as one without calls, so that the
    /// rest keep their places.
    pub fn read(&mut self, text: &str, place: Place) -> Result<(), String> {
        let record = exact::parse(text).map(|record| exact::plain(&record).into_owned());
        let fault = match &record {
            Some(record) if recording::is_conversation(record) => {
                self.conversation(record, place)?;
                return crate::proxy::check_unique_keys(&exact::mend(text));
            }
            Some(record) if record["format_version"].as_u64() > Some(1) => "it needs a later toolcanary",
            Some(record) if record["process"].is_string() && record["event"].is_string() => {
                return self.record(record, place);
            }
            Some(_) => {
                "it is neither a conversation with `messages` or `input` nor a record of a guard's log"
            }
            None => "it is not valid JSON",
        };
        self.outcome.conversations.extend(self.guards.is_empty().then(Vec::new));
        Err(fault.to_owned())
    }

    pub fn finish(self) -> Outcome {
        self.outcome
    }

    fn conversation(&mut self, record: &Value, place: Place) -> Result<(), String> {
        let recording = recording::read(record);
        let (tools, mut definitions) = std::mem::take(&mut self.last_tools);
        if tools != recording.tools {
            definitions = Definitions::default();
            for (callee, _) in definitions.list(&recording.tools, &[], self.policy) {
                let decision = judge_definition(self.policy, &callee);
                self.outcome.object(Subject::Definition, &callee.name, decision, place);
            }
        }
        let mut server =
            Server { definitions, folder: std::env::current_dir().unwrap_or_default(), ..Server::default() };
        let mut conversation = self.outcome.begin_conversation();
        for turn in recording.turns {
            let calls = &mut self.outcome.conversations[conversation.index];
            match turn {
                Turn::System(text) => _ = conversation.ledger.trust(&text),
                Turn::User(text) => conversation.ledger.hear_user(&text),
                Turn::Call(call) => {
                    calls.push(server.call(self.policy, &mut conversation, call, calls.len(), place))
                }
                Turn::Result { id, text } => {
                    // Some recordings give no ids, and the results come in the order of the calls.
                    let open =
                        server.take_open(&id).or_else(|| (!server.open.is_empty()).then(|| server.take(0)));
                    let (call, index) = open.unzip();
                    let call = call
                        .unwrap_or_else(|| Call::new(server.definitions.get("", self.policy), Value::Null));
                    let decision = server.reply(self.policy, &mut conversation, &call, text, Duration::ZERO);
                    self.outcome.add_reply(&conversation, index, &call.callee.name, decision, place);
                }
            }
        }
        self.last_tools = (recording.tools, server.definitions);
        recording.unread.map_or(Ok(()), Err)
    }
}

impl Outcome {
    fn begin_conversation(&mut self) -> Conversation {
        self.conversations.push(Vec::new());
        Conversation { index: self.conversations.len() - 1, ..Conversation::default() }
    }

    /// `call` is the place of the reply's call in the conversation.
    fn add_reply(
        &mut self,
        conversation: &Conversation,
        call: Option<usize>,
        tool: &str,
        decision: Decision,
        place: Place,
    ) {
        match call.and_then(|call| self.conversations[conversation.index].get_mut(call)) {
            Some(replayed) => replayed.reply = decision,
            None => self.object(Subject::Reply, tool, decision, place),
        }
    }

    /// A definition or instructions come with every start of their server, and are named once.
    fn object(&mut self, subject: Subject, tool: &str, decision: Decision, place: Place) {
        let is_same =
            |other: &Objection| other.subject == subject && other.tool == tool && other.decision == decision;
        let is_known = || {
            matches!(subject, Subject::Definition | Subject::Instructions)
                && self.objections.iter().any(is_same)
        };
        if decision.level != Level::Allow && !is_known() {
            self.objections.push(Objection { subject, tool: tool.to_owned(), decision, place });
        }
    }
}

impl Server {
    /// `index` is the call's place in the conversation.
    fn call(
        &mut self,
        policy: &Policy,
        conversation: &mut Conversation,
        asked: ToolCall,
        index: usize,
        place: Place,
    ) -> Replayed {
        let (callee, parsed) = (self.definitions.get(&asked.name, policy), asked.parsed());
        let arguments = parsed.clone().unwrap_or_else(|| asked.arguments.into());
        let judge = Judge {
            policy,
            server: &self.name,
            is_remote: false,
            folder: &self.folder,
            secrets: &conversation.secrets,
            tally: &self.tally,
            accepted: &[],
        };
        let (mut decision, _) =
            judge.decide(&callee, &arguments, |attempt| Ok(conversation.ledger.consider(attempt)));
        if parsed.is_none() {
            decision.tighten(Decision::unreadable());
        }
        let calls = (decision.level < Level::Ask).into();
        self.tally.add(policy, &asked.name, Spent { calls, bytes: size_of(&arguments), ..Spent::default() });
        conversation.secrets.note_arguments(&arguments);
        let shown = crate::records::without_secrets(&conversation.secrets, &arguments, decision.has_secret);
        decision.reason = conversation.secrets.redact(&decision.reason);
        self.open.push((asked.id, Call::new(callee, arguments), index));
        Replayed { tool: asked.name, arguments: shown, decision, reply: Decision::default(), place }
    }

    /// The oldest open call with this id, and its place in the conversation.
    fn take_open(&mut self, id: &str) -> Option<(Call, usize)> {
        self.open.iter().position(|(own, ..)| own == id).map(|at| self.take(at))
    }

    fn take(&mut self, at: usize) -> (Call, usize) {
        let (_, call, index) = self.open.remove(at);
        (call, index)
    }

    /// The recording shows that the model saw it, so it counts even where the guard would have held it back.
    fn reply(
        &mut self,
        policy: &Policy,
        conversation: &mut Conversation,
        call: &Call,
        text: String,
        time: Duration,
    ) -> Decision {
        self.tally.add(policy, &call.callee.name, Spent { calls: 0, bytes: text.len() as u64, time });
        let (mut decision, reply) = judge_reply(policy, &call.callee, &call.arguments, text);
        conversation.secrets.learn(&reply.news);
        conversation.ledger.hear_reply(&reply);
        decision.reason = conversation.secrets.redact(&decision.reason);
        decision
    }
}
