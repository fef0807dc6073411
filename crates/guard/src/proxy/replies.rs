//! Judges what a server sends. A response is known by its shape, since a server may send one that nothing asked for.

use std::sync::atomic::Ordering;

use serde_json::{Value, json};
use toolcanary_protocol::{Reply, exact};

use super::{INVALID_REQUEST, Made, Peers, Pending, Route, Session, key_of, strict};
use crate::decision::{Decision, Level};
use crate::freshness::Reading;
use crate::guard::Call;
use crate::judge::judge_reply;
use crate::values::leaves;
use crate::{lock, provenance};

/// What the policy says of a reply.
pub(super) struct Verdict {
    pub decision: Decision,
    pub reply: provenance::Reply,
}

/// All of a response that a client may show to a model.
pub(super) fn text_of(response: &Value) -> String {
    let error = response.get("error").filter(|it| !it.is_null());
    let outcome = exact::plain(error.unwrap_or(&response["result"])).into_owned();
    let Reply { mut text, result, .. } =
        Reply::from_outcome(if error.is_some() { Err(outcome) } else { Ok(outcome) });
    let structured = &result[if error.is_some() { "data" } else { "structuredContent" }];
    let is_there =
        |part: &str| text.contains(part) || text.contains(Value::from(part).to_string().trim_matches('"'));
    if serde_json::from_str::<Value>(&text).ok().as_ref() != Some(structured) {
        let more: String = leaves(structured)
            .iter()
            .filter(|leaf| leaf.text.contains(' ') && !is_there(&leaf.text))
            .map(|leaf| format!("\n{}", leaf.text))
            .collect();
        text += &more;
    }
    text
}

impl Session {
    /// `None` for what is no JSON, such as a banner, and can pass. What a client might read and the guard cannot is an error.
    pub fn read_servers(&self, bytes: &[u8]) -> Result<Option<Value>, Vec<Value>> {
        let text = String::from_utf8_lossy(bytes);
        let text = text.trim_start_matches('\u{feff}').trim();
        let read = match strict::parse(text.as_bytes()) {
            Err((_, code, _)) if code != INVALID_REQUEST => strict::parse(exact::mend(text).as_bytes()),
            read => read,
        };
        let has_key = |key: &str| text.contains(&format!("\"{key}\""));
        let is_a_message = || has_key("jsonrpc") || has_key("result") && has_key("id");
        let doubt = match read {
            Ok(message) => return Ok(Some(message)),
            Err((id, INVALID_REQUEST, why)) => is_a_message().then_some((id, why)),
            Err(_) => (text.starts_with(['{', '[']) && is_a_message())
                .then(|| (Value::Null, "it is not valid JSON".to_owned())),
        };
        let Some((id, why)) = doubt else { return Ok(None) };
        self.note_refusal(&format!("it is the server's, and {why}"));
        if self.guard.options.watch {
            Ok(None)
        } else {
            Err(self.abandon(
                Some(&id).filter(|id| !id.is_null()),
                &format!("the server's message was refused: {why}"),
            ))
        }
    }

    pub fn server_says(&self, message: &Value, peers: Option<&dyn Peers>) -> Route {
        if let Some(batch) = message.as_array() {
            let Some(peers) = peers else { return Route::Wait };
            let judged = |member: &Value| match self.server_says(member, Some(peers)) {
                Route::Replace(other) => other,
                _ => member.clone(),
            };
            return Some(Value::from_iter(batch.iter().map(judged)))
                .filter(|it| it != message)
                .map_or(Route::Pass, Route::Replace);
        }
        if message.get("result").or(message.get("error")).is_none() {
            return self.judge_tasks(message, &Value::Null).map_or(Route::Pass, Route::Replace);
        }
        let (key, result) = (key_of(&message["id"]), &message["result"]);
        self.note_name(result);
        let Pending { request, made } = lock(&self.pending)
            .remove(&key)
            .unwrap_or_else(|| Pending { request: json!({"id": message["id"]}), made: None });
        let has_content = ["content", "contents", "messages", "structuredContent"]
            .iter()
            .any(|key| result.get(key).is_some());
        let made = made
            .and_then(|made| self.begin_task(made, message))
            .or_else(|| has_content.then(|| self.made_as_task(&request["params"]["taskId"])))
            .filter(|_| has_content || result["resultType"] != "input_required");
        if let Some(made) = made {
            let verdict = self.verdict(&made.call, message);
            let asks = self.guard.stops(&verdict.decision)
                && verdict.decision.level == Level::Ask
                && self.can_ask.load(Ordering::Relaxed);
            if peers.is_none() && (asks || !made.reads.is_empty()) {
                lock(&self.pending).insert(key, Pending { request, made: Some(made) });
                return Route::Wait;
            }
            if let Some(notice) = self.conclude(made, verdict, message, &request, peers) {
                return Route::Replace(notice);
            }
        }
        let changed = self.judge_tasks(message, &request);
        self.judge_listing(changed.as_ref().unwrap_or(message), &request)
            .or(changed)
            .map_or(Route::Pass, Route::Replace)
    }

    fn note_name(&self, result: &Value) {
        let about =
            result.get("serverInfo").unwrap_or(&result["_meta"]["io.modelcontextprotocol/serverInfo"]);
        let state = &mut *lock(&self.guard.state);
        if let Some(name) = exact::plain(&about["name"]).as_str().filter(|_| state.own_name.is_empty()) {
            state.own_name = toolcanary_text::shorten(&state.secrets.redact(name), 200);
        }
    }

    pub(super) fn verdict(&self, call: &Call, response: &Value) -> Verdict {
        let (guard, text) = (&self.guard, text_of(response));
        let mut shared = guard.learn_secrets(&text);
        // A secret is known by the name that it stands under, which the text of such data may lack.
        for data in [&response["result"]["structuredContent"], &response["error"]["data"]] {
            if !data.is_null() {
                shared = shared.and(guard.learn_secrets(&exact::to_text(data)));
            }
        }
        let (mut decision, reply) = judge_reply(&guard.policy, &call.callee, &call.arguments, text);
        if let Err(why) = shared {
            decision.tighten(guard.doubt_of_secrets(call, why));
        }
        Verdict { decision, reply }
    }

    /// What goes to the client in its place, if it is held back.
    pub(super) fn judge_response(
        &self,
        made: Made,
        response: &Value,
        request: &Value,
        peers: Option<&dyn Peers>,
    ) -> Option<Value> {
        let verdict = self.verdict(&made.call, response);
        self.conclude(made, verdict, response, request, peers)
    }

    fn conclude(
        &self,
        made: Made,
        verdict: Verdict,
        response: &Value,
        request: &Value,
        peers: Option<&dyn Peers>,
    ) -> Option<Value> {
        let (guard, call) = (&self.guard, &made.call);
        for approval in &made.approvals {
            guard.use_up(approval);
        }
        let is_shown = !guard.stops(&verdict.decision);
        guard.record_reply(call, &verdict.reply, &verdict.decision, is_shown, made.at.elapsed());
        let stopped = if is_shown {
            self.show(&made, verdict.reply);
            None
        } else {
            Some(verdict)
        };
        // The agent's own write is no change to it.
        for read in &made.reads {
            let reading = peers.and_then(|peers| self.read_again(read, request, peers));
            let readings = &mut lock(&guard.state).readings;
            readings.forget(read);
            if let Some(reading) = reading {
                readings.remember(reading, &guard.policy);
            }
        }
        self.hold(&made, stopped?, response, request, peers).err()
    }

    /// Takes in a reply that the agent is about to see.
    pub(super) fn show(&self, made: &Made, reply: provenance::Reply) {
        let guard = &self.guard;
        // Reading it again would only begin another task.
        if made.task.is_none() {
            lock(&guard.state).readings.remember(Reading::new(&made.call, &reply.text), &guard.policy);
        }
        guard.hub.hear_reply(reply);
    }
}
