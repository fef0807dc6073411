//! Decides a client's call.

use std::time::Duration;

use serde_json::{Value, json};

use super::{Made, Peers, Route, Session, failure, is_modern};
use crate::approvals::Stop;
use crate::decision::{Decision, Level};
use crate::freshness::{self, Reading};
use crate::guard::Call;
use crate::lock;
use crate::policy::Protection;

pub(super) const READ_PATIENCE: Duration = Duration::from_secs(15);

impl Session {
    pub(super) fn judge_call(&self, message: &Value, peers: Option<&dyn Peers>) -> (Route, Option<Made>) {
        let (request, is_changed) = self.take_answer(message);
        let params = &request["params"];
        // A lax server might read arguments out of a text, where no rule would see them.
        let tool = params["name"]
            .as_str()
            .filter(|_| params["arguments"].is_object() || params["arguments"].is_null());
        let call = match (request["method"].as_str().unwrap_or_default(), tool) {
            ("tools/call", Some(tool)) => self.guard.call(tool, params["arguments"].clone()),
            ("tools/call", None) if !self.guard.options.watch => {
                let why = "a call needs a name and an object of arguments";
                self.note_refusal(why);
                let text = format!("toolcanary refused this call, because {why}.");
                return (Route::Answer(failure(&request, &text)), None);
            }
            (method, _) => self.guard.call(
                method,
                json!({"uri": params["uri"], "name": params["name"], "arguments": params["arguments"]}),
            ),
        };
        let pair = self.fused(&call.callee.name);
        let write = pair.map(|pair| self.guard.call(&pair.write, params["arguments"]["write"].clone()));
        if let Some(route) = self.answer_from_held(write.as_ref().unwrap_or(&call), &request, peers) {
            return (route, None);
        }
        if let Some(pair) = pair {
            return (
                peers.map_or(Route::Wait, |peers| {
                    self.run_fused(pair, &request, peers).unwrap_or_else(|route| route)
                }),
                None,
            );
        }
        match self.clear(call, &request, true, peers) {
            Ok(made) => {
                (if is_changed { Route::Replace(request.into_owned()) } else { Route::Pass }, Some(made))
            }
            Err(route) => (route, None),
        }
    }

    /// Judges the call, asks the user, repeats the reads behind it, and logs it. Until it has `peers`, it leaves no trace.
    pub(super) fn clear(
        &self,
        call: Call,
        request: &Value,
        checks_reads: bool,
        peers: Option<&dyn Peers>,
    ) -> Result<Made, Route> {
        let guard = &self.guard;
        let (mut decision, opinion) = guard.decide(&call, None, |attempt| guard.hub.consider(attempt));
        let level = guard.policy.level(Protection::StaleWrites, &call.callee.name);
        let is_checked = checks_reads
            && self.may_ask()
            && level != Level::Allow
            && !(guard.stops(&decision) && decision.level == Level::Deny);
        let (readings, beyond) = if is_checked {
            lock(&guard.state).readings.behind(&call, &guard.policy)
        } else {
            Default::default()
        };
        if peers.is_none() && (!readings.is_empty() || guard.stops(&decision) && decision.level == Level::Ask)
        {
            return Err(Route::Wait);
        }
        let mut approvals = Vec::from_iter(self.settle(&call, &decision, request, peers)?);
        // Last of all, so that the window is as narrow as it can be.
        let stale = peers.and_then(|peers| {
            readings.iter().find_map(|reading| self.staleness(reading, request, &opinion.written, peers))
        });
        let stale = stale
            .map(|reason| Decision::new(level, Protection::StaleWrites.name(), reason))
            .unwrap_or_default();
        approvals.extend(self.settle(&call, &stale, request, peers)?);
        decision.tighten(stale);
        guard
            .record_call(&call, &decision, true)
            .map_err(|fault| Route::Answer(failure(request, &guard.refusal(Stop::Call, &call, &fault))))?;
        // The write may change these, and they will not be read again to find out.
        beyond.iter().for_each(|reading| lock(&guard.state).readings.forget(&reading.call));
        Ok(Made { reads: readings.into_iter().map(|it| it.call).collect(), approvals, ..Made::new(call) })
    }

    fn staleness(
        &self,
        before: &Reading,
        request: &Value,
        written: &[(u64, String)],
        peers: &dyn Peers,
    ) -> Option<String> {
        let read = || self.read_again(&before.call, request, peers);
        let named = format!(
            "{} with {}",
            before.call.callee.name,
            toolcanary_text::shorten(&self.guard.shown_arguments(&before.call), 300)
        );
        match read() {
            None => Some(format!("it rests on the answer of {named}, which could not be read again. Try once more")),
            Some(now) => freshness::has_changed(before, &now, read, written, self.guard.policy.volatile())
                .then(|| format!("the answer of {named} has changed since it was read. Make that call again, and decide anew")),
        }
    }

    pub(super) fn read_again(&self, call: &Call, like: &Value, peers: &dyn Peers) -> Option<Reading> {
        let response = peers.ask_server(&own_request(call, like), READ_PATIENCE)?;
        // A server that wants more input has not answered.
        response["result"]["resultType"]
            .as_str()
            .is_none_or(|kind| kind == "complete")
            .then(|| Reading::new(call, &super::replies::text_of(&response)))
    }
}

/// A request of the guard's own for the call, in the revision of the client's request `like`.
pub(super) fn own_request(call: &Call, like: &Value) -> Value {
    let arguments = call.as_sent();
    let (method, mut params) = match call.callee.name.as_str() {
        "resources/read" if call.callee.definition.is_none() => {
            ("resources/read", json!({"uri": arguments["uri"]}))
        }
        "prompts/get" if call.callee.definition.is_none() => {
            ("prompts/get", json!({"name": arguments["name"], "arguments": arguments["arguments"]}))
        }
        tool => ("tools/call", json!({"name": tool, "arguments": arguments})),
    };
    if let Some(fields) = params.as_object_mut() {
        fields.retain(|_, value| !value.is_null());
    }
    if let Some(mut meta) = like["params"]["_meta"].as_object().filter(|_| is_modern(like)).cloned() {
        meta.shift_remove("progressToken");
        params["_meta"] = meta.into();
    }
    json!({"jsonrpc": "2.0", "id": super::asking::own_id(), "method": method, "params": params})
}
