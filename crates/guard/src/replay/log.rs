//! Replays the records of a guard's log, and keeps the stops that they record.
//!
//! A log holds less than the guard saw: texts are cut, secrets are gone, and no server runs. So judging a record again
//! may miss a stop that was made.

use std::time::Duration;

use serde_json::Value;

use super::{Place, Replay, Server, Subject};
use crate::decision::{Decision, Level};
use crate::gateway::ToolCall;
use crate::guard::Call;
use crate::judge::judge_definition;
use crate::policy::{Policy, Protection};
use crate::tally::Tally;

impl Replay<'_> {
    pub(super) fn record(&mut self, record: &Value, place: Place) -> Result<(), String> {
        let text = |key: &str| record[key].as_str().unwrap_or_default();
        let (policy, tool) = (self.policy, text("tool"));
        let lacks_start = !self.guards.contains_key(text("process")) && text("event") != "start";
        let (name, server) = self.guards.entry(text("process").to_owned()).or_insert_with(|| {
            let name = record["conversation"].as_str().filter(|it| !it.is_empty()).unwrap_or(text("process"));
            (name.to_owned(), Server { folder: text("folder").into(), lacks_start, ..Server::default() })
        });
        if record["first"] == true {
            self.conversations.remove(name);
            *name = format!("{} {place:?}", text("process"));
            server.tally = Tally::default();
            server.open.clear();
        }
        server.name = record["server"].as_str().unwrap_or(&server.name).to_owned();
        let logged = Logged { decision: decision_in(record)?, policy, tool, is_trial: self.is_trial };
        let outcome = &mut self.outcome;
        match text("event") {
            "start" | "end" | "release" => {}
            "tool" => {
                let definitions = record.get("definition").map_or(&[][..], std::slice::from_ref);
                let listed = server.definitions.list(definitions, &[&server.name], policy);
                let judged = listed.first().map(|(callee, _)| judge_definition(policy, callee));
                outcome.object(
                    Subject::Definition,
                    tool,
                    logged.or(judged.unwrap_or_default(), false),
                    place,
                );
            }
            "instructions" => {
                outcome.object(Subject::Instructions, "", logged.or(Decision::default(), false), place)
            }
            "refusal" => outcome.object(
                Subject::Message,
                "",
                Decision::new(Level::Deny, "fault", text("reason")),
                place,
            ),
            event @ ("user" | "call" | "reply") => {
                let conversation =
                    self.conversations.entry(name.clone()).or_insert_with(|| outcome.begin_conversation());
                let is_trusted = event == "reply" && policy.settings(tool).is_some_and(|it| it.trusted);
                conversation.is_partial |= server.lacks_start || !is_trusted && is_abridged(record);
                if event == "user" {
                    conversation.ledger.hear_user(text("text"));
                } else if event == "call" {
                    let calls = &mut outcome.conversations[conversation.index];
                    let arguments = record["arguments"].to_string();
                    let call = ToolCall { id: tool.to_owned(), name: tool.to_owned(), arguments };
                    let mut replayed = server.call(policy, conversation, call, calls.len(), place);
                    if record["made"] == false {
                        server.open.pop();
                    }
                    replayed.decision = logged.or(replayed.decision, conversation.is_partial);
                    calls.push(replayed);
                } else {
                    let (call, index) = server.take_open(tool).unzip();
                    let call =
                        call.unwrap_or_else(|| Call::new(server.definitions.get(tool, policy), Value::Null));
                    let time = Duration::from_millis(record["ms"].as_u64().unwrap_or(0));
                    let judged = server.reply(policy, conversation, &call, text("text").to_owned(), time);
                    outcome.add_reply(
                        conversation,
                        index,
                        tool,
                        logged.or(judged, conversation.is_partial),
                        place,
                    );
                }
            }
            other => return Err(format!("its event {:?} is not known", toolcanary_text::shorten(other, 80))),
        }
        Ok(())
    }
}

/// What a record says that the guard decided.
struct Logged<'a> {
    decision: Decision,
    policy: &'a Policy,
    tool: &'a str,
    is_trial: bool,
}

impl Logged<'_> {
    /// The stricter of this and what judging the record again has given.
    fn or(&self, judged: Decision, is_partial: bool) -> Decision {
        let logged = if self.is_trial { self.under_trial(is_partial) } else { self.decision.clone() };
        if logged.level >= judged.level { logged } else { judged }
    }

    /// What the log cannot show again is taken as a fact, and the policy on trial says what follows from it.
    fn under_trial(&self, is_partial: bool) -> Decision {
        let is_trusted = self.policy.settings(self.tool).is_some_and(|it| it.trusted);
        let Some(protection) = Protection::named(self.decision.cause) else {
            return if self.decision.cause == "rule" { Decision::default() } else { self.decision.clone() };
        };
        let is_a_fact = match protection {
            Protection::Secrets
            | Protection::Credentials
            | Protection::PoisonedDefinitions
            | Protection::StaleWrites => true,
            Protection::PoisonedReplies => !is_trusted,
            Protection::Untrusted => is_partial,
            Protection::ChangedDefinitions | Protection::OverBudget | Protection::NewSequences => false,
        };
        self.policy.protect(protection, self.tool, || is_a_fact.then(|| self.decision.reason.clone()))
    }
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
    let named = record["cause"].as_str().unwrap_or_default();
    let other = ["rule", "self"].into_iter().find(|cause| *cause == named);
    let cause = Protection::named(named).map(Protection::name).or(other).unwrap_or("fault");
    Ok(Decision::new(level, cause, record["reason"].as_str().unwrap_or("the log says so")))
}

/// Whether a text or the arguments of the record may have been cut or redacted.
fn is_abridged(record: &Value) -> bool {
    match (record["bytes"].as_u64(), record["text"].as_str()) {
        (Some(bytes), Some(text)) => bytes != text.len() as u64,
        _ => crate::values::leaves(&record["arguments"])
            .iter()
            .any(|leaf| leaf.text.contains('…') || leaf.text.contains(crate::records::REDACTED)),
    }
}
