//! One request to the model, and the calls that come back.

use std::time::Duration;

use parking_lot::Mutex;
use serde_json::{Value, json};
use toolcanary_model::api::{Api, Responses, ToolCall, Turn};

use super::history::{Histories, History};
use super::rewrite;
use crate::activity::Activity;
use crate::approvals::{Approvals, Stop};
use crate::call::Call;

use crate::definitions::entries_of;
use crate::driver::{Driver, Outcome, Provenance};
use crate::guard::Guard;
use crate::ids;
use crate::policy::Level;
use crate::provenance::Ledger;

/// A conversation as one request shows it. Each request tells it anew, so nothing is carried over but what
/// the provider keeps.
pub(super) struct Round<'a> {
    guard: &'a Guard,
    histories: &'a Histories,
    api: &'static dyn Api,
    pub has_changed_request: bool,
    approvals: Approvals,
    history: History,
    ledger: Mutex<Ledger>,
    activity: Mutex<Activity>,
    /// It goes on from a response that this process never saw.
    is_blind: bool,
    /// The provider's id for the conversation, if it keeps one.
    kept_as: Option<String>,
}

impl<'a> Round<'a> {
    /// Takes the conversation in. Poisoned tools and results are taken out of the request, and with
    /// `rewrites`, what checks and then acts is restated.
    pub fn begin(
        guard: &'a Guard,
        histories: &'a Histories,
        api: &'static dyn Api,
        request: &mut Value,
        rewrites: bool,
    ) -> Self {
        let kept_as = request["conversation"].as_str().or(request["conversation"]["id"].as_str());
        let previous = request["previous_response_id"].as_str();
        let earlier = previous.or(kept_as).and_then(|id| histories.get(id));
        let turns = api.turns(request);
        // A request has no name for its conversation, which is known by how it began.
        let mut all = earlier.iter().flat_map(|it| &it.turns).chain(turns.iter().map(|(_, turn)| turn));
        let opening =
            all.find_map(|turn| if let Turn::User(text) = turn { Some(text.as_str()) } else { None });
        let approvals = guard.approvals.within(&ids::digest(opening.unwrap_or_default())[..16]);
        approvals.renew();
        let mut round = Self {
            guard,
            approvals,
            histories,
            api,
            has_changed_request: false,
            history: History::default(),
            ledger: Mutex::default(),
            activity: Mutex::default(),
            is_blind: previous.is_some() && earlier.is_none(),
            kept_as: kept_as.map(str::to_owned),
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
                Turn::User(text) if rewrites => rewrite::restatement(text),
                _ => None,
            };
            let notice = round.hear(turn, index >= first_new);
            round.has_changed_request |= notice.is_some() || restated.is_some();
            match (request.pointer_mut(&pointer), notice, restated) {
                (Some(content), Some(notice), _) => *content = notice.into(),
                (Some(Value::String(text)), _, Some(more)) => *text += &more,
                (Some(Value::Array(parts)), _, Some(more)) => {
                    parts.push(json!({"type": api.text_type(), "text": more}));
                }
                _ => {}
            }
        }
        round
    }

    fn driver(&self) -> Driver<'_> {
        let provenance = if self.is_blind { Provenance::Unknown } else { Provenance::Ledger(&self.ledger) };
        Driver { repeats_reads: false, activity: &self.activity, provenance, ..self.guard.driver() }
    }

    fn call_of(&self, call: &ToolCall) -> Call {
        Call::parse(self.guard.server.callee(&call.name, &self.guard.policy), &call.arguments)
    }

    /// The provider keeps the notice of a result that was held back, and the agent does not send that result
    /// again. Once approved, it goes into the request as the result of a call that is recorded, and not made.
    fn release(&mut self, held: Vec<(ToolCall, String)>, request: &mut Value) {
        let mut released = Vec::new();
        for (asked, text) in held {
            let call = self.call_of(&asked);
            let judged = self.driver().judge_reply(&call, text.clone(), false);
            if self.approvals.earlier_answer(Stop::PassingReply, &call, &judged.decision).is_some() {
                released.push((ToolCall { id: format!("call_{}", ids::nonce()), ..asked }, text));
            } else {
                self.history.held.push((asked, text));
            }
        }
        if !released.is_empty() {
            Responses::prepend_results(request, &released);
            self.has_changed_request = true;
        }
    }

    fn judge_tools(&mut self, request: &mut Value) {
        for key in ["tools", "functions"] {
            let entries = entries_of(&request[key]);
            let visible = self.driver().visible_tools(&entries);
            if visible.len() == entries.len() {
                continue;
            }
            self.has_changed_request = true;
            if !visible.is_empty() {
                request[key] = visible.into();
            } else if let Some(fields) = request.as_object_mut() {
                // The APIs refuse an empty list.
                fields.retain(|own, _| own != key && own != "tool_choice" && own != "parallel_tool_calls");
            }
        }
    }

    /// Returns what the model is to see in its place, if it is held back. What `is_new` is yet to be logged.
    fn hear(&mut self, mut turn: Turn, is_new: bool) -> Option<String> {
        let mut notice = None;
        match &mut turn {
            Turn::System(text) => self.ledger.get_mut().hear_system(text),
            Turn::User(text) => self.hear_user(text, is_new),
            Turn::Call(call) => self.driver().count_call(&self.call_of(call)),
            Turn::Result { id, text } => {
                let asked = self.history.call(id).cloned().unwrap_or_default();
                notice = self.hear_result(&self.call_of(&asked), text, is_new);
                if notice.is_some() {
                    self.history.held.push((asked, std::mem::take(text)));
                }
            }
        }
        self.history.turns.push(turn);
        notice
    }

    fn hear_user(&mut self, text: &str, is_new: bool) {
        self.ledger.get_mut().hear_user(text);
        if is_new {
            self.guard.recorder.user(text, self.history.turns.iter().all(|it| matches!(it, Turn::System(_))));
            if self.guard.options.conversation.is_some() {
                self.guard.hub.hear_user(text.to_owned());
            }
        }
    }

    fn hear_result(&self, call: &Call, text: &str, is_new: bool) -> Option<String> {
        let (approvals, driver) = (&self.approvals, self.driver());
        // The agent has the result already, so a hub that does not answer is no reason to hold it back.
        let _ = self.guard.secrets.learn(call, text, &[]);
        let judged = driver.judge_reply(call, text.to_owned(), false);
        let decision = &judged.decision;
        // It comes with every later request, so its approval is never used up.
        let is_shown = !self.guard.stops(decision)
            || decision.level == Level::Ask
                && approvals.earlier_answer(Stop::PassingReply, call, decision).is_some();
        // The history of a conversation that began elsewhere can hold a stop too.
        let is_new_stop = decision.stops() && self.histories.is_first_stop(approvals.id(call, decision));
        if is_new || is_new_stop {
            driver.record_reply(call, &judged, is_shown, Duration::ZERO);
        } else {
            driver.count_reply(call, &judged.reply, Duration::ZERO);
        }
        if !is_shown {
            return Some(approvals.refusal(Stop::PassingReply, call, decision));
        }
        driver.show(judged.reply);
        None
    }

    /// Returns what the agent is told in place of all the calls, if one is stopped. `id` is the response's.
    pub fn finish(mut self, id: &Value, asked: &[ToolCall]) -> Option<String> {
        let approvals = &self.approvals;
        let rulings = self.driver().judge_turn(asked.iter().map(|call| self.call_of(call)), approvals);
        let stopped = rulings.iter().filter(|ruling| ruling.outcome != Outcome::Allowed);
        let refusals: Vec<_> =
            stopped.map(|it| approvals.refusal(Stop::Call, &it.call, &it.decision)).collect();
        if refusals.is_empty() {
            for ruling in &rulings {
                approvals.use_up(&ruling.call, &ruling.approved);
            }
            self.history.turns.extend(asked.iter().cloned().map(Turn::Call));
        }
        let response_id = if self.api.keeps_conversations() { id.as_str() } else { None };
        if !self.is_blind
            && let Some(id) = self.kept_as.as_deref().or(response_id)
        {
            self.histories.keep(id, self.history);
        }
        (!refusals.is_empty()).then(|| refusals.join("\n\n"))
    }
}
