//! One request to the model, and the calls that come back.

use std::time::Duration;

use serde_json::{Value, json};

use super::api::{Api, ToolCall, Turn};
use super::history::History;
use super::{Gateway, rewrite};
use crate::approvals::Stop;
use crate::decision::{Decision, Level};
use crate::definitions::entries_of;
use crate::guard::{Call, Guard};
use crate::judge::{judge_reply, size_of};
use crate::lock;
use crate::provenance::Ledger;
use crate::tally::{Spent, Tally};

pub(super) struct Round<'a> {
    gateway: &'a Gateway,
    guard: &'a Guard,
    api: &'static dyn Api,
    pub has_changed_request: bool,
    turns: Vec<Turn>,
    /// The results that are held back, each with its call.
    held: Vec<(ToolCall, String)>,
    ledger: Ledger,
    tally: Tally,
    /// It goes on from a response that this process never saw.
    is_blind: bool,
    /// The provider's id for the conversation, if it keeps one.
    kept_as: Option<String>,
}

impl<'a> Round<'a> {
    /// Takes the conversation in. Poisoned tools and results are taken out of the request.
    pub fn begin(gateway: &'a Gateway, guard: &'a Guard, api: &'static dyn Api, request: &mut Value) -> Self {
        let kept_as =
            request["conversation"].as_str().or(request["conversation"]["id"].as_str()).map(str::to_owned);
        let previous = request["previous_response_id"].as_str();
        let earlier = previous.or(kept_as.as_deref()).and_then(|id| lock(&gateway.histories).get(id));
        let is_blind = previous.is_some() && earlier.is_none();
        let mut round = Self {
            gateway,
            guard,
            api,
            has_changed_request: false,
            turns: Vec::new(),
            held: Vec::new(),
            ledger: Ledger::default(),
            tally: Tally::default(),
            is_blind,
            kept_as,
        };
        round.judge_tools(request);
        let earlier = earlier.unwrap_or_default();
        for turn in earlier.turns {
            round.hear(turn, false);
        }
        round.release(earlier.held, request);
        let turns = api.turns(request);
        let first_new =
            turns.iter().rposition(|(_, turn)| matches!(turn, Turn::Call(_))).map_or(0, |last| last + 1);
        for (index, (pointer, turn)) in turns.into_iter().enumerate() {
            let restated = match &turn {
                Turn::User(text) if gateway.rewrites => rewrite::restatement(text),
                _ => None,
            };
            let (notice, content) = (round.hear(turn, index >= first_new), request.pointer_mut(&pointer));
            round.has_changed_request |= notice.is_some() || restated.is_some();
            match (content, notice, restated) {
                (Some(content), Some(notice), _) => *content = notice.into(),
                (Some(Value::String(text)), _, Some(more)) => *text += &more,
                (Some(Value::Array(parts)), _, Some(more)) => parts.push(json!({"type": if pointer.starts_with("/input") { "input_text" } else { "text" }, "text": more})),
                _ => {}
            }
        }
        round
    }

    /// The provider keeps the notice of a result that was held back, and the agent does not send that result again. Once
    /// it is approved, it goes into the request as the result of a call that is only recorded, and not made.
    fn release(&mut self, held: Vec<(ToolCall, String)>, request: &mut Value) {
        let mut input = Vec::new();
        for (asked, text) in held {
            let call = self.call_of(&asked);
            let (decision, _) = judge_reply(&self.guard.policy, &call.callee, &call.arguments, text.clone());
            if !self.guard.is_approved(&call, &self.guard.approval_id(&call, &decision)) {
                self.held.push((asked, text));
                continue;
            }
            let id = format!("call_{}", crate::nonce());
            input.push(json!({"type": "function_call", "call_id": id, "name": asked.name, "arguments": asked.arguments}));
            input.push(json!({"type": "function_call_output", "call_id": id, "output": text}));
        }
        if input.is_empty() {
            return;
        }
        match request["input"].take() {
            Value::Array(items) => input.extend(items),
            Value::Null => {}
            text => input.push(json!({"role": "user", "content": text})),
        }
        request["input"] = input.into();
        self.has_changed_request = true;
    }

    fn judge_tools(&mut self, request: &mut Value) {
        let guard = self.guard;
        for key in ["tools", "functions"] {
            let entries = entries_of(&request[key]);
            let is_kept =
                guard.list(&entries).into_iter().map(|it| !guard.stops(&it) || it.level == Level::Ask);
            let kept: Vec<&Value> =
                entries.iter().zip(is_kept).filter(|(_, is_kept)| *is_kept).map(|(it, _)| it).collect();
            if kept.len() == entries.len() {
                continue;
            }
            request[key] = kept.into_iter().cloned().collect();
            self.has_changed_request = true;
            // The APIs refuse an empty list.
            if request[key] == json!([]) {
                request.as_object_mut().into_iter().for_each(|fields| {
                    fields.retain(|own, _| own != key && own != "tool_choice" && own != "parallel_tool_calls")
                });
            }
        }
    }

    fn call_of(&self, call: &ToolCall) -> Call {
        self.guard.call(&call.name, call.parsed_exactly().unwrap_or_else(|| call.arguments.as_str().into()))
    }

    /// Returns what the model is to see in its place, if it is held back. What `is_new` has not been logged yet.
    fn hear(&mut self, turn: Turn, is_new: bool) -> Option<String> {
        let (guard, mut notice) = (self.guard, None);
        let shares = is_new && guard.options.conversation.is_some();
        match &turn {
            Turn::System(text) => _ = self.ledger.trust(text),
            Turn::User(text) => {
                self.ledger.hear_user(text);
                if is_new {
                    let (is_first, text) =
                        (self.turns.iter().all(|it| matches!(it, Turn::System(_))), guard.loggable(text));
                    guard.record_or_warn("user", json!({"first": is_first, "text": text}));
                }
                shares.then(|| guard.hub.hear_user(text.clone()));
            }
            Turn::Call(call) => self.tally.add(
                &guard.policy,
                &call.name,
                Spent { calls: 1, bytes: call.arguments.len() as u64, ..Spent::default() },
            ),
            Turn::Result { id, text } => {
                let made = self.turns.iter().rev().find_map(|it| {
                    if let Turn::Call(call) = it { (call.id == *id).then_some(call) } else { None }
                });
                let made = made.cloned().unwrap_or_default();
                let call = self.call_of(&made);
                // The agent has the result already, so a hub that does not answer is no reason to hold it back.
                let _ = guard.learn_secrets(text);
                let (decision, reply) =
                    judge_reply(&guard.policy, &call.callee, &call.arguments, text.clone());
                // It comes with every later request, so its approval is never used up.
                let is_shown = !guard.stops(&decision)
                    || decision.level == Level::Ask
                        && guard.is_approved(&call, &guard.approval_id(&call, &decision));
                self.tally.add(
                    &guard.policy,
                    &call.callee.name,
                    Spent { bytes: text.len() as u64, ..Spent::default() },
                );
                // The history of a conversation that began elsewhere can hold a stop too.
                let is_new_stop =
                    decision.stops() && self.gateway.is_first_stop(guard.approval_id(&call, &decision));
                if is_new || is_new_stop {
                    guard.record_reply(&call, &reply, &decision, is_shown, Duration::ZERO);
                }
                if !is_shown {
                    notice = Some(guard.refusal(Stop::PassingReply, &call, &decision));
                    self.held.push((made, text.clone()));
                } else {
                    self.ledger.hear_reply(&reply);
                }
            }
        }
        self.turns.push(match (turn, &notice) {
            (Turn::Result { id, .. }, Some(_)) => Turn::Result { id, text: String::new() },
            (turn, _) => turn,
        });
        notice
    }

    /// Returns what the agent is told in the place of all the calls, if one is stopped. `id` is the response's.
    pub fn finish(mut self, id: &Value, asked: Vec<ToolCall>) -> Option<String> {
        let guard = self.guard;
        let mut judged = Vec::new();
        for asked in &asked {
            let call = self.call_of(asked);
            let (mut decision, _) = guard.decide(&call, Some(&self.tally), |attempt| match self.is_blind {
                true => {
                    Err("the guard has not seen the start of this conversation. Start a new one".to_owned())
                }
                false => Ok(self.ledger.consider(attempt)),
            });
            if asked.parsed().is_none() {
                decision.tighten(Decision::unreadable());
            }
            self.tally.add(
                &guard.policy,
                &asked.name,
                Spent { calls: 1, bytes: size_of(&call.arguments), ..Spent::default() },
            );
            let approval = guard.approval_id(&call, &decision);
            let is_stopped = guard.stops(&decision)
                && !(decision.level == Level::Ask && guard.is_approved(&call, &approval));
            judged.push((call, decision, approval, is_stopped));
        }
        let (is_made, mut refusals) = (judged.iter().all(|(.., is_stopped)| !is_stopped), Vec::new());
        for (call, decision, approval, is_stopped) in judged {
            let fault = guard.record_call(&call, &decision, is_made).err();
            refusals.extend(
                fault.or(is_stopped.then_some(decision)).map(|it| guard.refusal(Stop::Call, &call, &it)),
            );
            is_made.then(|| guard.use_up(&approval));
        }
        if let Some(id) =
            self.kept_as.as_deref().or(id.as_str().filter(|_| self.api.is_kept())).filter(|_| !self.is_blind)
        {
            self.turns.extend(asked.into_iter().map(Turn::Call));
            lock(&self.gateway.histories).keep(id, History { turns: self.turns, held: self.held });
        }
        (!refusals.is_empty()).then(|| refusals.join("\n\n"))
    }
}
