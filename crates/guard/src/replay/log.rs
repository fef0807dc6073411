//! Replays the records of a guard's log, and keeps the stops that they record.
//!
//! A log holds less than the guard saw: texts are cut, secrets are gone, and no server runs. So judging a
//! record again may miss a stop that was made.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use serde_json::Value;
use toolcanary_model::api::ToolCall;
use toolcanary_text::secrets::REDACTED;

use super::conversation::{Conversation, ReplayedServer};
use super::outcome::{ObjectionTo, RecordPosition, ReplayOutcome};
use crate::input_request::InputRequest;
use crate::policy::{Cause, Decision, Level, Policy, Protection};
use crate::values::leaves;

/// The state of a replay of a log, in which the records of many guards are mixed.
pub(super) struct LogReplay<'a> {
    policy: &'a Policy,
    /// The policy is being tried, so it overrules the log wherever that holds enough to judge by.
    is_trial: bool,
    /// By its id in the log.
    guards: HashMap<String, LoggedGuard<'a>>,
    /// By its name in the log.
    conversations: HashMap<String, Conversation>,
    /// The indexes of the conversations of which the log has less than the guards saw.
    partial: HashSet<usize>,
}

/// One guard's process in a log.
struct LoggedGuard<'a> {
    conversation: String,
    replayed: ReplayedServer<'a>,
    enforces: bool,
    /// Its first records have been rotated away.
    lacks_start: bool,
}

impl<'a> LogReplay<'a> {
    pub fn new(policy: &'a Policy, is_trial: bool) -> Self {
        Self {
            policy,
            is_trial,
            guards: HashMap::new(),
            conversations: HashMap::new(),
            partial: HashSet::new(),
        }
    }

    pub fn has_begun(&self) -> bool {
        !self.guards.is_empty()
    }

    pub fn read(
        &mut self,
        record: &Value,
        at: RecordPosition,
        outcome: &mut ReplayOutcome,
    ) -> Result<(), String> {
        let text = |key: &str| record[key].as_str().unwrap_or_default();
        let [process, event, tool] = ["process", "event", "tool"].map(text);
        let guard = self.guards.entry(process.to_owned()).or_insert_with(|| LoggedGuard {
            conversation: if text("conversation").is_empty() { process } else { text("conversation") }
                .to_owned(),
            replayed: ReplayedServer::new(self.policy, text("folder").into()),
            enforces: record["mode"] == "enforce",
            lacks_start: event != "start",
        });
        let replayed = &mut guard.replayed;
        // A gateway logs many conversations, each from its user's first message.
        if record["first"] == true {
            self.conversations.remove(&guard.conversation);
            guard.conversation = format!("{process} {at:?}");
            replayed.start_anew();
        }
        if let Some(name) = record["server"].as_str() {
            replayed.server.set_own_name(name.to_owned());
        }
        let logged = decision_in(record)?;
        // The stricter of what the guard decided and what judging the record again has given.
        let stricter = |judged: Decision, is_partial: bool| {
            let logged =
                if self.is_trial { on_trial(self.policy, &logged, tool, is_partial) } else { logged.clone() };
            if logged.level >= judged.level { logged } else { judged }
        };
        match event {
            "start" | "end" | "release" | "confined" => {}
            "confinement" => outcome.object(
                ObjectionTo::Access,
                "",
                Decision::new(Level::Deny, Cause::Rule, text("reason")),
                at,
            ),
            "tool" => {
                let definitions = record.get("definition").map_or(&[][..], std::slice::from_ref);
                let listed = replayed.driver(&Conversation::default()).list(definitions).pop();
                let judged = listed.map(|(_, decision)| decision).unwrap_or_default();
                outcome.object(ObjectionTo::Definition, tool, stricter(judged, false), at);
            }
            "instructions" => {
                outcome.object(ObjectionTo::Instructions, "", stricter(Decision::default(), false), at);
            }
            "input-request" => {
                let request = InputRequest { method: tool, params: &record["arguments"] };
                let judged = request.judge(self.policy, &replayed.server.name(), &replayed.server.folder);
                outcome.object(ObjectionTo::InputRequest, tool, stricter(judged, is_abridged(record)), at);
            }
            "input-response" => {
                outcome.object(ObjectionTo::InputResponse, tool, stricter(Decision::default(), true), at);
            }
            "refusal" => outcome.object(ObjectionTo::Message, "", Decision::fault(text("reason")), at),
            "user" | "call" | "reply" => {
                let conversation = self.conversations.entry(guard.conversation.clone());
                let conversation = conversation.or_insert_with(|| Conversation::begin(outcome));
                let is_trusted = event == "reply" && self.policy.trusts(tool);
                if guard.lacks_start || !is_trusted && is_abridged(record) {
                    self.partial.insert(conversation.index);
                }
                let is_partial = self.partial.contains(&conversation.index);
                if event == "user" {
                    conversation.ledger.lock().hear_user(text("text"));
                } else if event == "call" {
                    let arguments = record["arguments"].to_string();
                    let call = ToolCall {
                        id: tool.to_owned(),
                        name: tool.to_owned(),
                        arguments,
                        ..ToolCall::default()
                    };
                    let was_approved = guard.enforces && logged.stops() && record["made"] == true;
                    let approved = if was_approved { logged.cause } else { None };
                    let decision = replayed.call(conversation, call, approved, at, outcome);
                    *decision = stricter(decision.clone(), is_partial);
                    if record["made"] == false {
                        replayed.close_latest();
                    }
                } else {
                    let (call, index) = replayed.take_open(tool, false, tool);
                    let time = Duration::from_millis(record["ms"].as_u64().unwrap_or(0));
                    let judged = replayed.reply(
                        conversation,
                        &call,
                        text("text").to_owned(),
                        record["error"] == true,
                        time,
                    );
                    outcome.add_reply(conversation.index, index, tool, stricter(judged, is_partial), at);
                }
            }
            other => return Err(format!("its event {:?} is not known", toolcanary_text::shorten(other, 80))),
        }
        Ok(())
    }
}

/// What the log cannot show again is taken as a fact, and the policy on trial says what follows from it.
fn on_trial(policy: &Policy, logged: &Decision, tool: &str, is_partial: bool) -> Decision {
    let protection = match logged.cause {
        None | Some(Cause::Rule) => return Decision::default(),
        Some(Cause::Tampering | Cause::Fault) => return logged.clone(),
        Some(Cause::Protection(protection)) => protection,
    };
    let is_a_fact = match protection {
        Protection::Secrets | Protection::Credentials => true,
        Protection::PoisonedDefinitions | Protection::StaleWrites => true,
        Protection::PoisonedReplies => !policy.trusts(tool),
        Protection::Untrusted => is_partial,
        // The definition that a first use pinned is not in the log.
        Protection::ChangedDefinitions => !policy.has_lock() && policy.pins(tool).next().is_none(),
        Protection::OverBudget | Protection::NewSequences => false,
    };
    let mut decision = policy.protect(protection, tool, || is_a_fact.then(|| logged.reason.clone()));
    // The log does not say how strong the evidence was, but its level does.
    let is_poison = matches!(protection, Protection::PoisonedDefinitions | Protection::PoisonedReplies);
    if is_poison && !policy.sets(protection) {
        decision.level = decision.level.min(logged.level);
    }
    decision.quoting(&logged.passage)
}

fn decision_in(record: &Value) -> Result<Decision, String> {
    let level = match record["decision"].as_str() {
        None if record["decision"].is_null() => Level::Allow,
        Some("allow") if record["cause"].is_null() => Level::Allow,
        Some("allow") => Level::Flag,
        Some("ask") => Level::Ask,
        Some("deny") => Level::Deny,
        _ => return Err("its decision is not known".to_owned()),
    };
    let cause = Cause::named(record["cause"].as_str().unwrap_or_default());
    Ok(Decision::new(level, cause, record["reason"].as_str().unwrap_or("the log says so"))
        .quoting(record["passage"].as_str().unwrap_or_default()))
}

/// Whether a text or the arguments of the record may have been cut or redacted.
fn is_abridged(record: &Value) -> bool {
    if let (Some(bytes), Some(text)) = (record["bytes"].as_u64(), record["text"].as_str()) {
        return bytes != text.len() as u64;
    }
    leaves(&record["arguments"]).iter().any(|it| it.text.contains('…') || it.text.contains(REDACTED))
}
