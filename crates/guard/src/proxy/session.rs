//! Routes the messages of one connection, whatever carries them.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use serde_json::{Value, json};
use toolcanary_model::api::items;
use toolcanary_protocol::exact;

use super::calls::{ForwardedCall, Work};
use super::inputs::{self, JudgedInput};
use super::messages::{INTERNAL_ERROR, INVALID_REQUEST, PARSE_ERROR, error, failure, key_of};
use super::parties::{Context, Forms, NoPeers, Peers};
use super::{listing, replies, tasks};
use crate::confine;
use crate::decide::texts::JudgedReply;
use crate::guard::Guard;
use crate::policy::Level;
use crate::strict::{self, Unreadable};

const MAX_PENDING: usize = 4096;

/// What becomes of a message.
pub(super) enum Route {
    Pass,
    /// This goes on in its place.
    Replace(Value),
    /// This goes back to its sender, and nothing goes on.
    Answer(Value),
    Drop,
}

/// A message that has been judged as far as that goes without waiting. [`Session::finish`] does the rest.
pub(super) enum Job {
    Routed(Route),
    ClientBatch,
    ServerBatch,
    /// With the request that goes on in its place, if it answered a question of the guard's.
    Request(Box<Work>, Option<Value>),
    /// A server's request for sampling or elicitation.
    Input {
        judged: Box<JudgedInput>,
        must_wait: bool,
    },
    /// With the request that it answers, and the reply in it.
    Response {
        request: Value,
        reply: Option<Box<(ForwardedCall, JudgedReply)>>,
        must_wait: bool,
    },
}

impl Job {
    /// Whether finishing it needs a response from the client or the server.
    pub fn must_wait(&self) -> bool {
        match self {
            Self::Routed(_) => false,
            Self::ClientBatch | Self::ServerBatch => true,
            Self::Request(work, _) => work.must_wait(),
            Self::Input { must_wait, .. } | Self::Response { must_wait, .. } => *must_wait,
        }
    }
}

/// One client's connection.
pub(super) struct Session {
    guard: Arc<Guard>,
    forms: Forms,
    /// By id, the client's requests that have gone to the server and have had no response.
    pending: Mutex<HashMap<String, Pending>>,
    /// By id, those that are still being decided, and whether each has been cancelled.
    undecided: Mutex<HashMap<String, bool>>,
}

/// A request that waits for the server's response.
struct Pending {
    /// Without its arguments.
    request: Value,
    call: Option<ForwardedCall>,
}

impl Session {
    pub fn new(guard: Arc<Guard>) -> Self {
        guard.hub.join();
        Self { guard, forms: Forms::default(), pending: Mutex::default(), undecided: Mutex::default() }
    }

    /// Whether the guard may send requests of its own. One that only watches sends none, and refuses nothing.
    pub fn may_ask(&self) -> bool {
        !self.guard.options.watch
    }

    /// Parses a client's message. One that the guard and the server might read differently is refused, with
    /// this answer, unless the guard only watches: it is then `None`, and passes.
    pub fn read_clients(&self, bytes: &[u8]) -> Result<Option<Value>, Value> {
        let refusal = match strict::parse(bytes) {
            Ok(message) => return Ok(Some(message)),
            Err(Unreadable::Invalid(why)) => self.refuse(&Value::Null, PARSE_ERROR, &why),
            Err(Unreadable::Ambiguous { id, why }) => self.refuse(&id, INVALID_REQUEST, &why),
        };
        if self.guard.options.watch { Ok(None) } else { Err(refusal) }
    }

    /// Parses a server's message. `None` is what is no JSON, such as a banner, and can pass. For what a
    /// client might read and the guard cannot, the client gets these errors.
    pub fn read_servers(&self, bytes: &[u8]) -> Result<Option<Value>, Vec<Value>> {
        let text = strict::lossy(bytes);
        let text = text.trim_start_matches('\u{feff}').trim();
        let read = match strict::parse(text.as_bytes()) {
            Err(Unreadable::Invalid(_)) => strict::parse(exact::mend(text).as_bytes()),
            read => read,
        };
        let has_key = |key: &str| text.contains(&format!("\"{key}\""));
        let is_a_message = || has_key("jsonrpc") || has_key("result") && has_key("id");
        let (id, why) = match read {
            Ok(message) => return Ok(Some(message)),
            Err(Unreadable::Ambiguous { id, why }) if is_a_message() => (id, why),
            Err(Unreadable::Invalid(_)) if text.starts_with(['{', '[']) && is_a_message() => {
                (Value::Null, "it is not valid JSON".to_owned())
            }
            Err(_) => return Ok(None),
        };
        self.guard.recorder.refusal(&format!("it is the server's, and {why}"));
        if self.guard.options.watch {
            return Ok(None);
        }
        let id = (!id.is_null()).then_some(&id);
        Err(self.abandon(id, &format!("the server's message was refused: {why}")))
    }

    /// Logs that a client's message cannot be judged, and returns the answer to it.
    pub fn refuse(&self, id: &Value, code: i64, why: &str) -> Value {
        self.guard.recorder.refusal(why);
        error(id, code, &format!("toolcanary refused this message, because {why}"))
    }

    /// Routes a client's message, and waits on this thread for whatever that takes.
    pub fn client_says(&self, message: &Value, peers: &dyn Peers) -> Route {
        self.finish(self.begin_clients(message), message, peers)
    }

    /// The same for a server's message.
    pub fn server_says(&self, message: &Value, peers: &dyn Peers) -> Route {
        self.finish(self.begin_servers(message), message, peers)
    }

    pub fn begin_clients(&self, message: &Value) -> Job {
        if message.is_array() {
            return Job::ClientBatch;
        }
        let Some(method) = message["method"].as_str() else {
            let other = inputs::replace_response(self.context(&Value::Null, &NoPeers), message);
            return Job::Routed(other.map_or(Route::Pass, Route::Replace));
        };
        let mut replacement = None;
        match method {
            "initialize" => self.forms.note_handshake(&message["params"]["capabilities"]),
            "notifications/cancelled" => self.cancel(&key_of(&message["params"]["requestId"])),
            "tools/call" | "resources/read" | "prompts/get" if self.may_ask() => {
                replacement = self.forms.extract_answer(message);
            }
            _ => {}
        }
        let key = message.get("id").map(key_of);
        if self.may_ask()
            && let Some(why) = key.as_ref().and_then(|key| self.cannot_track(key))
        {
            return Job::Routed(Route::Answer(self.refuse(&message["id"], INVALID_REQUEST, why)));
        }
        let context = self.context(replacement.as_ref().unwrap_or(message), &NoPeers);
        let work = inputs::judge_responses(context).map_or_else(Work::Answer, |()| Work::begin(context));
        if work.must_wait()
            && let Some(key) = key
        {
            self.undecided.lock().insert(key, false);
        }
        Job::Request(Box::new(work), replacement)
    }

    /// A response is known by its shape, since a server may send one that nothing asked for.
    pub fn begin_servers(&self, message: &Value) -> Job {
        if message.is_array() {
            return Job::ServerBatch;
        }
        if let Some(judged) = JudgedInput::of_message(&self.guard, message) {
            let must_wait = judged.asks() && self.may_ask() && self.forms.are_offered();
            return Job::Input { judged: Box::new(judged), must_wait };
        }
        if message.get("result").or(message.get("error")).is_none() {
            let changed = tasks::judge(self.context(&Value::Null, &NoPeers), message);
            return Job::Routed(changed.map_or(Route::Pass, Route::Replace));
        }
        let guard = &*self.guard;
        let result = &message["result"];
        listing::note_name(guard, result);
        let pending = self.pending.lock().remove(&key_of(&message["id"]));
        let Pending { request, call } =
            pending.unwrap_or_else(|| Pending { request: json!({"id": message["id"]}), call: None });
        let content_keys = ["content", "contents", "messages", "structuredContent", "toolResult"];
        let has_content = content_keys.iter().any(|key| result.get(key).is_some());
        let forwarded = match call.and_then(|call| tasks::note_creation(guard, call, message)) {
            Some(forwarded) if has_content || result["resultType"] != "input_required" => forwarded,
            None if has_content => tasks::call_behind(guard, &request["params"]["taskId"]),
            _ => return Job::Response { request, reply: None, must_wait: false },
        };
        let judged = replies::judge(guard, &forwarded.call, message);
        let can_ask = self.may_ask() && self.forms.are_offered();
        let asks = can_ask && judged.decision.level == Level::Ask;
        let may_ask_about_links = can_ask && message["error"]["data"]["elicitations"].is_array();
        let must_wait = asks || may_ask_about_links || !forwarded.reads.is_empty();
        Job::Response { request, reply: Some(Box::new((forwarded, judged))), must_wait }
    }

    /// `message` is the one that the job was begun for.
    pub fn finish(&self, job: Job, message: &Value, peers: &dyn Peers) -> Route {
        let members = items(message);
        match job {
            Job::Routed(route) => route,
            Job::Request(work, replacement) => self.finish_request(*work, replacement, message, peers),
            Job::Input { judged, .. } => judged
                .conclude(self.context(&Value::Null, peers), message)
                .map_or(Route::Pass, Route::Replace),
            Job::ClientBatch => self.finish_client_batch(members, peers),
            Job::ServerBatch => {
                let judged = members.iter().map(|member| match self.server_says(member, peers) {
                    Route::Replace(other) => other,
                    _ => member.clone(),
                });
                let judged = Value::from_iter(judged);
                if judged == *message { Route::Pass } else { Route::Replace(judged) }
            }
            Job::Response { request, reply, .. } => {
                let context = self.context(&request, peers);
                if let Err(notice) = inputs::judge_round(context, message) {
                    return Route::Replace(notice);
                }
                let began = reply.as_ref().map(|reply| reply.0.at);
                if let Some((forwarded, judged)) = reply.map(|reply| *reply)
                    && let Err(notice) = replies::conclude(context, &forwarded, judged, message)
                {
                    return Route::Replace(notice);
                }
                let changed = tasks::judge(context, message);
                let listed = listing::judge(&self.guard, changed.as_ref().unwrap_or(message), &request);
                let changed = listed.or(changed);
                let response = changed.as_ref().unwrap_or(message);
                let explained = began.and_then(|began| confine::explain(&self.guard, response, began));
                explained.or(changed).map_or(Route::Pass, Route::Replace)
            }
        }
    }

    fn finish_request(
        &self,
        work: Work,
        replacement: Option<Value>,
        message: &Value,
        peers: &dyn Peers,
    ) -> Route {
        let has_waited = work.must_wait();
        let finished = work.finish(self.context(replacement.as_ref().unwrap_or(message), peers));
        let key = message.get("id").map(key_of);
        let is_cancelled = has_waited && key.as_ref().is_some_and(|key| self.stop_deciding(key));
        match (finished, key) {
            _ if is_cancelled => return Route::Drop,
            (Err(_), None) => return Route::Drop,
            (Err(answer), Some(_)) => return Route::Answer(answer),
            (Ok(_), None) => {}
            (Ok(call), Some(key)) => {
                let params = &message["params"];
                let kept =
                    json!({"_meta": params["_meta"], "task": params["task"], "taskId": params["taskId"]});
                let request = json!({"id": message["id"], "method": message["method"], "params": kept});
                let mut pending = self.pending.lock();
                if pending.len() < MAX_PENDING {
                    pending.insert(key, Pending { request, call });
                }
            }
        }
        replacement.map_or(Route::Pass, Route::Replace)
    }

    /// The members go on together, or none does.
    fn finish_client_batch(&self, batch: &[Value], peers: &dyn Peers) -> Route {
        let route =
            |member: &Value| if member.is_array() { Route::Drop } else { self.client_says(member, peers) };
        let routes: Vec<Route> = batch.iter().map(route).collect();
        if routes.iter().all(|route| matches!(route, Route::Pass)) {
            return Route::Pass;
        }
        let mut answers = Vec::new();
        for (member, route) in batch.iter().zip(routes) {
            if let Route::Answer(answer) = route {
                answers.push(answer);
            } else if let Some(open) = member.get("id").and_then(|id| self.pending.lock().remove(&key_of(id)))
            {
                let why =
                    "toolcanary stopped another request of this batch, so this one was not made either.";
                answers.push(failure(&open.request, why));
            }
        }
        if answers.is_empty() { Route::Drop } else { Route::Answer(answers.into()) }
    }

    fn context<'a>(&'a self, request: &'a Value, peers: &'a dyn Peers) -> Context<'a> {
        Context { guard: &self.guard, forms: &self.forms, request, peers }
    }

    fn cancel(&self, key: &str) {
        if let Some(is_cancelled) = self.undecided.lock().get_mut(key) {
            *is_cancelled = true;
        }
        self.pending.lock().remove(key);
    }

    /// For a request whose job is finished or dropped. Returns whether it was cancelled meanwhile.
    pub fn stop_deciding(&self, key: &str) -> bool {
        self.undecided.lock().remove(key) == Some(true)
    }

    /// Why the response to a request with this id could not be matched with it.
    fn cannot_track(&self, key: &str) -> Option<&'static str> {
        let pending = self.pending.lock();
        if pending.get(key).is_some_and(|it| it.call.is_some()) {
            return Some("a call with its id is still open");
        }
        (pending.len() >= MAX_PENDING).then_some("too many requests are open. Wait for some, or cancel them.")
    }

    /// An error for the open request with this id, or for all.
    pub fn abandon(&self, id: Option<&Value>, why: &str) -> Vec<Value> {
        let message = format!("toolcanary got no response, because {why}");
        let mut pending = self.pending.lock();
        let open = pending.extract_if(|key, _| id.is_none_or(|id| key_of(id) == *key));
        open.map(|(_, it)| error(&it.request["id"], INTERNAL_ERROR, &message)).collect()
    }

    pub fn is_idle(&self) -> bool {
        self.pending.lock().is_empty()
    }
}
