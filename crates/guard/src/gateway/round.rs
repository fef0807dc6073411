//! One request to the model, and the calls that come back.

use std::time::Duration;

use parking_lot::Mutex;
use serde_json::{Value, json};
use toolcanary_model::api::{Api, ToolCall, Turn};

use super::calls::{CallReader, stand_in};
use super::history::{Histories, History};
use super::offer::Offer;
use super::rewrite;
use crate::activity::Activity;
use crate::approvals::{Approvals, Stop};
use crate::call::Call;
use crate::driver::{Driver, Outcome, Provenance};
use crate::guard::Guard;
use crate::ids;
use crate::policy::Level;
use crate::provenance::Ledger;
use crate::script::plain_output;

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
    reader: CallReader<'a>,
    /// The model has been shown a third party's text.
    has_read_outside: bool,
    /// Whether the provider keeps the conversation, and its id for it if that is not the response's.
    kept_as: Option<Option<String>>,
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
        let thread = api.thread(request);
        let previous = thread.as_ref().and_then(|it| it.previous);
        let kept = thread.as_ref().and_then(|it| histories.get(it.previous.or(it.id)?));
        let earlier = kept.unwrap_or_else(|| History { is_blind: previous.is_some(), ..History::default() });
        let turns = api.turns(request);
        // A request has no name for its conversation, which is known by how it began.
        let mut all = earlier.turns.iter().chain(turns.iter().map(|(_, turn)| turn));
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
            history: History { is_blind: earlier.is_blind, ..History::default() },
            ledger: Mutex::default(),
            activity: Mutex::default(),
            reader: CallReader { guard, offer: Offer::default() },
            has_read_outside: earlier.is_blind,
            kept_as: thread.map(|it| it.id.map(str::to_owned)),
        };
        round.reader.offer = Offer::judge(&round.driver(), api, request);
        round.has_changed_request = round.reader.offer.has_changed_request;
        for turn in earlier.turns {
            round.hear(turn, false);
        }
        round.release(earlier.held, request);
        round.hear_request(request, rewrites);
        round.answer_stopped(earlier.stopped, request);
        round
    }

    pub fn enforces(&self) -> bool {
        !self.guard.options.watch
    }

    fn driver(&self) -> Driver<'_> {
        let provenance =
            if self.history.is_blind { Provenance::Unknown } else { Provenance::Ledger(&self.ledger) };
        Driver { repeats_reads: false, activity: &self.activity, provenance, ..self.guard.driver() }
    }

    fn hear_request(&mut self, request: &mut Value, rewrites: bool) {
        let turns = self.api.turns(request);
        let first_new =
            turns.iter().rposition(|(_, turn)| matches!(turn, Turn::Call(_))).map_or(0, |last| last + 1);
        for (index, (pointer, turn)) in turns.into_iter().enumerate() {
            let restated = match &turn {
                Turn::User(text) if rewrites => rewrite::restatement(text),
                _ => None,
            };
            let notice = self.hear(turn, index >= first_new);
            self.has_changed_request |= notice.is_some() || restated.is_some();
            match (request.pointer_mut(&pointer), notice, restated) {
                (Some(turn), Some(notice), _) => self.api.replace(turn, &notice),
                (Some(Value::String(text)), _, Some(more)) => *text += &more,
                (Some(Value::Array(parts)), _, Some(more)) => {
                    parts.push(json!({"type": self.api.text_type(), "text": more}));
                }
                _ => {}
            }
        }
    }

    /// The provider keeps the notice of a result that was held back, and the agent does not send that result
    /// again. Once approved, it goes into the request as the result of a call that is recorded, and not made.
    fn release(&mut self, held: Vec<(ToolCall, String)>, request: &mut Value) {
        let mut released = Vec::new();
        for (asked, text) in held {
            let call = self.reader.call(&asked);
            let judged = self.driver().judge_reply(&call, text.clone(), false);
            if self.approvals.earlier_answer(Stop::PassingReply, &call, &judged.decision).is_some() {
                released.push((ToolCall { id: format!("call_{}", ids::nonce()), ..asked }, text));
            } else {
                self.history.held.push((asked, text));
            }
        }
        if !released.is_empty() {
            self.api.add_calls(request, &released);
            self.has_changed_request = true;
        }
    }

    /// A provider refuses to go on from a call that has no result.
    fn answer_stopped(&mut self, mut stopped: Vec<(ToolCall, String)>, request: &mut Value) {
        let answers =
            |turn: &Turn, call: &ToolCall| matches!(turn, Turn::Result { id, .. } if *id == call.id);
        stopped.retain(|(call, _)| !self.api.turns(request).iter().any(|(_, turn)| answers(turn, call)));
        if !stopped.is_empty() {
            self.api.add_results(request, &stopped);
            self.has_changed_request = true;
        }
    }

    /// Returns what the model is to see in its place, if it is held back. What `is_new` is yet to be logged.
    fn hear(&mut self, mut turn: Turn, is_new: bool) -> Option<String> {
        let mut notice = None;
        match &mut turn {
            Turn::System(text) => self.ledger.get_mut().hear_system(text),
            Turn::User(text) => self.hear_user(text, is_new),
            Turn::Call(asked) => {
                for call in self.reader.calls(asked, false) {
                    self.driver().count_call(&call);
                }
            }
            Turn::Result { id, text } => {
                *text = plain_output(text);
                let asked = self.history.call(id);
                let source = asked
                    .map_or_else(|| stand_in("unknown_tool", text), |it| self.reader.source_of(it, text));
                notice = self.hear_text(source, text, is_new);
            }
            Turn::Other { kind, text } => notice = self.hear_text(stand_in(kind, text), text, is_new),
        }
        self.history.turns.push(turn);
        notice
    }

    /// Takes the text away if it is held back.
    fn hear_text(&mut self, source: ToolCall, text: &mut String, is_new: bool) -> Option<String> {
        let notice = self.hear_result(&self.reader.call(&source), text, is_new);
        if notice.is_some() {
            self.history.held.push((source, std::mem::take(text)));
        }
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

    fn hear_result(&mut self, call: &Call, text: &str, is_new: bool) -> Option<String> {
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
        let is_outside = judged.reply.origin.is_third_party() && !text.is_empty();
        driver.show(judged.reply);
        self.has_read_outside |= is_outside;
        None
    }

    /// Returns what the agent is told in place of all the calls, if one is stopped. `id` is the response's.
    pub fn finish(mut self, id: &Value, asked: &[ToolCall]) -> Option<String> {
        let approvals = &self.approvals;
        let calls = asked.iter().flat_map(|call| self.reader.calls(call, self.has_read_outside));
        let rulings = self.driver().judge_turn(calls, approvals);
        let stopped = rulings.iter().filter(|ruling| ruling.outcome != Outcome::Allowed);
        let refusals: Vec<_> =
            stopped.map(|it| approvals.refusal(Stop::Call, &it.call, &it.decision)).collect();
        let refusal = (!refusals.is_empty()).then(|| refusals.join("\n\n"));
        if let Some(refusal) = &refusal {
            self.history.stopped = asked.iter().map(|call| (call.clone(), refusal.clone())).collect();
        } else {
            for ruling in &rulings {
                approvals.use_up(&ruling.call, &ruling.approved);
            }
            self.history.turns.extend(asked.iter().cloned().map(Turn::Call));
        }
        if let Some(id) = self.kept_as.as_ref().and_then(|own| own.as_deref().or(id.as_str())) {
            self.histories.keep(id, self.history);
        }
        refusal
    }
}
