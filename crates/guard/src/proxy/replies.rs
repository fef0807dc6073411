//! Judges what a server sends. A response is known by its shape, since a server may send one that nothing asked for.

use serde_json::{Value, json};
use toolcanary_protocol::Reply;
use toolcanary_scan::poison::Kind;

use super::{Made, Peers, Route, Session, failure, key_of};
use crate::decision::Level;
use crate::freshness::Reading;
use crate::judge::judge_reply;
use crate::lock;
use crate::policy::Protection;
use crate::values::leaves;

/// All of a response that a client may show to a model.
pub(super) fn text_of(response: &Value) -> String {
    let outcome = response
        .get("error")
        .filter(|it| !it.is_null())
        .map_or_else(|| Ok(response["result"].clone()), |error| Err(error.clone()));
    let Reply { mut text, result, .. } = Reply::from_outcome(outcome);
    let structured = &result["structuredContent"];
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
        let doubt = match super::strict::parse(text.as_bytes()) {
            Ok(message) => return Ok(Some(message)),
            Err((id, super::INVALID_REQUEST, why)) if text.contains("jsonrpc") => Some((id, why)),
            Err(_) => match toolcanary_protocol::parse_leniently(text) {
                Some(message) => return Ok(Some(message)),
                None => (text.starts_with(['{', '[']) && text.contains("\"jsonrpc\""))
                    .then(|| (Value::Null, "it is not valid JSON".to_owned())),
            },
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
            return Route::Pass;
        }
        let (key, result) = (key_of(&message["id"]), &message["result"]);
        let mut pending = lock(&self.pending);
        if peers.is_none()
            && pending.get(&key).and_then(|it| it.made.as_ref()).is_some_and(|made| !made.reads.is_empty())
        {
            return Route::Wait;
        }
        let (request, made) = pending
            .remove(&key)
            .map_or_else(|| (json!({"id": message["id"]}), None), |it| (it.request, it.made));
        drop(pending);
        if let Some(name) = result["serverInfo"]["name"]
            .as_str()
            .or(result["_meta"]["io.modelcontextprotocol/serverInfo"]["name"].as_str())
        {
            Some(lock(&self.guard.state))
                .filter(|it| it.own_name.is_empty())
                .into_iter()
                .for_each(|mut it| it.own_name = toolcanary_text::shorten(name, 200));
        }
        let has_content = ["content", "contents", "messages", "structuredContent"]
            .iter()
            .any(|key| result.get(key).is_some());
        let unasked = || Made {
            call: self.guard.call("tasks/result", Value::Null),
            at: std::time::Instant::now(),
            reads: Vec::new(),
            approvals: Vec::new(),
        };
        let changed = match made.or_else(|| has_content.then(unasked)) {
            Some(_) if result["resultType"] == "input_required" && !has_content => None,
            Some(made) => self.judge_response(made, message, &request, peers),
            None => None,
        };
        changed.or_else(|| self.judge_listing(message)).map_or(Route::Pass, Route::Replace)
    }

    /// What goes to the client in its place, if it is held back.
    pub(super) fn judge_response(
        &self,
        made: Made,
        response: &Value,
        request: &Value,
        peers: Option<&dyn Peers>,
    ) -> Option<Value> {
        let (guard, Made { call, at, reads, approvals }) = (&self.guard, made);
        approvals.iter().for_each(|id| guard.use_up(id));
        let (decision, reply) = judge_reply(&guard.policy, &call.profile, &call.arguments, text_of(response));
        let id = if decision.stops() { guard.approval_id(&call, &decision) } else { String::new() };
        let is_shown =
            !guard.stops(&decision) || decision.level == Level::Ask && guard.is_approved(&call, &id);
        guard.use_up(&id);
        guard.record_reply(&call, &reply, &decision, is_shown, at.elapsed());
        if is_shown {
            // A task's answer comes later, under another request.
            if response["result"]["task"].is_null() && call.profile.name != "tasks/result" {
                lock(&guard.state).readings.remember(Reading::new(&call, &reply.text), &guard.policy);
            }
            guard.hub.hear_reply(reply);
        }
        // The agent's own write is no change to it.
        for read in &reads {
            let reading = peers
                .and_then(|peers| self.read_again(read, request, peers))
                .filter(|_| response["result"]["task"].is_null());
            let readings = &mut lock(&guard.state).readings;
            readings.forget(read);
            reading.into_iter().for_each(|reading| readings.remember(reading, &guard.policy));
        }
        (!is_shown).then(|| {
            failure(request, &guard.refusal("made this call, and holds its reply back", &call, &decision))
        })
    }

    /// The response without what is poisoned and with the fused tools, if that differs.
    fn judge_listing(&self, response: &Value) -> Option<Value> {
        let (guard, result) = (&self.guard, &response["result"]);
        let mut changed: Option<Value> = None;
        if let Some(tools) = result["tools"].as_array() {
            let is_kept = |decision: &crate::Decision| !guard.stops(decision) || decision.level == Level::Ask;
            let mut kept: Vec<Value> = tools
                .iter()
                .zip(guard.list(tools))
                .filter(|(_, decision)| is_kept(decision))
                .map(|(tool, _)| tool.clone())
                .collect();
            kept.extend(result["nextCursor"].is_null().then(|| self.fused_tools()).into_iter().flatten());
            if kept != *tools {
                changed.insert(response.clone())["result"]["tools"] = kept.into();
            }
        }
        let poison =
            || crate::definitions::poison_in(result["instructions"].as_str()?, Kind::Instructions, "");
        let decision = guard.policy.protect(Protection::PoisonedDefinitions, "", poison);
        if decision.level != Level::Allow {
            guard.warn(&format!("the server's instructions are poisoned: {}", decision.reason));
            guard.record_or_warn(
                "instructions",
                json!({"decision": decision.name(), "cause": decision.cause, "reason": decision.reason}),
            );
        }
        if guard.stops(&decision) {
            changed.get_or_insert_with(|| response.clone())["result"]["instructions"] =
                "toolcanary held this server's instructions back.".into();
        }
        changed
    }
}
