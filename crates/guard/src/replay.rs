//! Runs a policy over what was recorded: conversations, or a guard's log.

use std::collections::HashMap;
use std::path::PathBuf;
use std::time::Duration;

use serde_json::Value;

use crate::decision::{Decision, Level};
use crate::definitions::Definitions;
use crate::gateway::{Api, Chat, ToolCall, Turn};
use crate::guard::Call;
use crate::judge::{Judge, judge_reply, size_of};
use crate::policy::Policy;
use crate::provenance::Ledger;
use crate::secrets::Secrets;
use crate::tally::{Spent, Tally};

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
    /// The line of the file that it is on.
    pub line: usize,
}

/// Takes a file's lines in order.
pub struct Replay<'a> {
    policy: &'a Policy,
    conversations: Vec<Vec<Replayed>>,
    /// By the name in the log, the index of each conversation and what it has seen.
    ledgers: HashMap<String, (usize, Ledger)>,
    /// By its id in the log, each guard's conversation and server.
    guards: HashMap<String, (String, Server)>,
    /// Recordings repeat their tools, which take a while to judge.
    last_tools: (Value, Definitions),
}

#[derive(Default)]
struct Server {
    name: String,
    folder: PathBuf,
    definitions: Definitions,
    tally: Tally,
    /// The calls that wait for their replies, each with its id and its place in the conversation.
    open: Vec<(String, Call, usize)>,
}

impl<'a> Replay<'a> {
    pub fn new(policy: &'a Policy) -> Self {
        Self {
            policy,
            conversations: Vec::new(),
            ledgers: HashMap::new(),
            guards: HashMap::new(),
            last_tools: Default::default(),
        }
    }

    /// An error says what is wrong with the line. It then counts as a conversation without calls, so that the rest keep their places.
    pub fn read(&mut self, text: &str, line: usize) -> Result<(), String> {
        let record = toolcanary_protocol::parse_leniently(text).ok_or("it is not valid JSON");
        let fault = match &record {
            Ok(record) if record["messages"].is_array() => return self.conversation(record, line),
            Ok(record) if record["format_version"].as_u64() > Some(1) => "it needs a later toolcanary",
            Ok(record) if record["process"].is_string() && record["event"].is_string() => {
                return self.record(record, line);
            }
            Ok(_) => "it is neither a conversation with `messages` nor a record of a guard's log",
            Err(fault) => fault,
        };
        self.conversations.extend(self.guards.is_empty().then(Vec::new));
        Err(fault.to_owned())
    }

    pub fn finish(self) -> Vec<Vec<Replayed>> {
        self.conversations
    }

    fn conversation(&mut self, record: &Value, line: usize) -> Result<(), String> {
        let (tools, mut definitions) = std::mem::take(&mut self.last_tools);
        if tools != record["tools"] {
            definitions = Definitions::default();
            definitions.list(record["tools"].as_array().map_or(&[], Vec::as_slice), &[], self.policy);
        }
        let mut server =
            Server { definitions, folder: std::env::current_dir().unwrap_or_default(), ..Server::default() };
        let (mut ledger, mut calls) = (Ledger::default(), Vec::new());
        for (_, turn) in Chat.turns(record) {
            match turn {
                Turn::System(text) => _ = ledger.trust(&text),
                Turn::User(text) => ledger.hear_user(&text),
                Turn::Call(call) => calls.push(server.call(self.policy, &ledger, call, calls.len(), line)),
                Turn::Result { id, text } => {
                    server.reply(self.policy, &mut ledger, &id, text, Duration::ZERO, &mut calls)
                }
            }
        }
        self.conversations.push(calls);
        self.last_tools = (record["tools"].clone(), server.definitions);
        if record["tools"].is_array() || record["tools"].is_null() {
            Ok(())
        } else {
            Err("its `tools` is not a list".to_owned())
        }
    }

    fn record(&mut self, record: &Value, line: usize) -> Result<(), String> {
        let text = |key: &str| record[key].as_str().unwrap_or_default().to_owned();
        let (name, server) = self.guards.entry(text("process")).or_insert_with(|| {
            let name =
                Some(text("conversation")).filter(|it| !it.is_empty()).unwrap_or_else(|| text("process"));
            (name, Server { folder: text("folder").into(), ..Server::default() })
        });
        if record["first"] == true {
            self.ledgers.remove(name);
            (*name, server.tally) = (format!("{} {line}", text("process")), Tally::default());
        }
        server.name = record["server"].as_str().unwrap_or(&server.name).to_owned();
        if text("event") == "tool" {
            server.definitions.list(
                std::slice::from_ref(&record["definition"]),
                &[&server.name],
                self.policy,
            );
        } else if ["user", "call", "reply"].contains(&text("event").as_str()) {
            let (index, ledger) = self.ledgers.entry(name.clone()).or_insert_with(|| {
                self.conversations.push(Vec::new());
                (self.conversations.len() - 1, Ledger::default())
            });
            let calls = &mut self.conversations[*index];
            match text("event").as_str() {
                "user" => ledger.hear_user(&text("text")),
                "reply" => server.reply(
                    self.policy,
                    ledger,
                    &text("tool"),
                    text("text"),
                    Duration::from_millis(record["ms"].as_u64().unwrap_or(0)),
                    calls,
                ),
                _ => {
                    let call = ToolCall {
                        id: text("tool"),
                        name: text("tool"),
                        arguments: record["arguments"].to_string(),
                    };
                    calls.push(server.call(self.policy, ledger, call, calls.len(), line));
                    server.open.truncate(server.open.len() - usize::from(record["made"] == false));
                    // Its secret is not in the log, so only the verdict is left.
                    let secret = || (record["cause"] == "secrets").then(|| text("reason"));
                    calls.last_mut().into_iter().for_each(|it| {
                        it.decision.tighten(self.policy.protect(
                            crate::policy::Protection::Secrets,
                            &it.tool,
                            secret,
                        ))
                    });
                }
            }
        }
        Ok(())
    }
}

impl Server {
    fn call(
        &mut self,
        policy: &Policy,
        ledger: &Ledger,
        asked: ToolCall,
        place: usize,
        line: usize,
    ) -> Replayed {
        let (profile, parsed, secrets) =
            (self.definitions.get(&asked.name, policy), asked.parsed(), Secrets::default());
        let arguments = parsed.clone().unwrap_or_else(|| asked.arguments.into());
        let judge = Judge {
            policy,
            server: &self.name,
            folder: &self.folder,
            secrets: &secrets,
            tally: &self.tally,
            accepted: &[],
        };
        let (mut decision, _) =
            judge.decide(&profile, &arguments, |attempt| Ok(ledger.consider(attempt, &arguments)));
        if parsed.is_none() {
            decision.tighten(Decision::unreadable());
        }
        self.tally.add(
            policy,
            &asked.name,
            Spent {
                calls: (decision.level < Level::Ask).into(),
                bytes: size_of(&arguments),
                ..Spent::default()
            },
        );
        let shown = if decision.cause == "secrets" { "[redacted]".into() } else { ledger.redact(&arguments) };
        self.open.push((asked.id, Call::new(profile, arguments), place));
        Replayed { tool: asked.name, arguments: shown, decision, reply: Decision::default(), line }
    }

    /// The recording shows that the model saw it, so it counts even where the guard would have held it back.
    fn reply(
        &mut self,
        policy: &Policy,
        ledger: &mut Ledger,
        id: &str,
        text: String,
        time: Duration,
        calls: &mut [Replayed],
    ) {
        let answered = self
            .open
            .iter()
            .position(|(own, ..)| own == id)
            .or((!self.open.is_empty()).then_some(0))
            .map(|at| self.open.remove(at));
        let (call, place) = answered.map_or_else(
            || (Call::new(self.definitions.get("", policy), Value::Null), None),
            |(_, call, place)| (call, Some(place)),
        );
        self.tally.add(policy, &call.profile.name, Spent { calls: 0, bytes: text.len() as u64, time });
        let (decision, reply) = judge_reply(policy, &call.profile, &call.arguments, text);
        ledger.hear_reply(&reply);
        if let Some(replayed) = place.and_then(|place| calls.get_mut(place)) {
            replayed.reply = decision;
        }
    }
}
