//! Stands between an MCP client and one server. What it allows passes byte for byte.
//!
//! Messages are held with the wrapped parts of [`exact`], so that one that is written anew keeps its numbers.

mod asking;
mod bridge;
mod calls;
mod duplex;
mod fuse;
mod headers;
mod held;
mod http;
mod legacy;
mod listing;
mod replies;
mod stdio;
mod strict;
mod tasks;

use std::collections::{HashMap, VecDeque};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use toolcanary_protocol::exact;

pub use self::bridge::bridge;
pub use self::http::serve_http;
pub use self::stdio::serve_stdio;
pub(crate) use self::strict::{check_unique_keys, parse as parse_strictly};
pub(crate) use self::tasks::Tasks;
use crate::guard::{Call, Guard};
use crate::lock;

const VERSION_KEY: &str = "io.modelcontextprotocol/protocolVersion";
const INVALID_REQUEST: i64 = -32600;
const INTERNAL_ERROR: i64 = -32603;
const MOST_PENDING: usize = 4096;
/// Below this, a float tells any two integers apart.
const MAX_EXACT_FLOAT: f64 = (1_u64 << 53) as f64;

/// What becomes of a message.
pub(crate) enum Route {
    Pass,
    /// This goes on in its place.
    Replace(Value),
    /// This goes back to its sender, and nothing goes on.
    Answer(Value),
    Drop,
    /// It cannot be decided without [`Peers`], which may take a while.
    Wait,
}

/// Lets the guard make requests of its own, and wait for their responses.
pub(crate) trait Peers {
    fn ask_server(&self, request: &Value, patience: Duration) -> Option<Value>;
    fn ask_client(&self, request: &Value, patience: Duration) -> Option<Value>;
}

/// One client's connection.
pub(crate) struct Session {
    guard: Arc<Guard>,
    /// Whether the client's handshake offered forms.
    can_ask: AtomicBool,
    /// By id, the client's requests that have had no response.
    pending: Mutex<HashMap<String, Pending>>,
    /// Those among them that are still being decided, and whether each has been cancelled.
    held: Mutex<HashMap<String, bool>>,
    /// What came back for the guard's latest questions, by the approval's id.
    answers: Mutex<VecDeque<(String, asking::Answer)>>,
}

struct Pending {
    /// Without its arguments.
    request: Value,
    made: Option<Made>,
}

/// A call that has gone to the server.
struct Made {
    call: Call,
    at: Instant,
    /// The reads that it rested on, and may have changed.
    reads: Vec<Call>,
    approvals: Vec<String>,
    /// The key of the task that it runs as.
    task: Option<String>,
}

impl Made {
    fn new(call: Call) -> Self {
        Self { call, at: Instant::now(), reads: Vec::new(), approvals: Vec::new(), task: None }
    }
}

/// Some clients take `1`, `1.0` and `"1"` for the same id.
fn key_of(id: &Value) -> String {
    let small = exact::plain(id).as_f64().filter(|number| number.abs() < MAX_EXACT_FLOAT);
    match (small, exact::wrapped(id).or(id.as_str())) {
        (Some(number), _) => number.to_string(),
        (None, Some(text)) => text.to_owned(),
        (None, None) => exact::to_text(id),
    }
}

fn is_modern(request: &Value) -> bool {
    request["params"]["_meta"][VERSION_KEY].is_string()
}

fn error(id: &Value, code: i64, message: &str) -> Value {
    json!({"jsonrpc": "2.0", "id": id, "error": {"code": code, "message": message}})
}

/// A failure that a model gets to read, where the request allows that.
fn failure(request: &Value, text: &str) -> Value {
    let is_for_a_task = request["method"] == "tasks/result";
    if !is_for_a_task && (request["method"] != "tools/call" || !request["params"]["task"].is_null()) {
        return error(&request["id"], INVALID_REQUEST, text);
    }
    let mut result = json!({"content": [{"type": "text", "text": text}], "isError": true});
    if is_for_a_task {
        result["_meta"] =
            json!({"io.modelcontextprotocol/related-task": {"taskId": request["params"]["taskId"]}});
    }
    if is_modern(request) {
        result["resultType"] = "complete".into();
    }
    json!({"jsonrpc": "2.0", "id": request["id"], "result": result})
}

impl Session {
    pub fn new(guard: Arc<Guard>) -> Self {
        guard.hub.join();
        Self {
            guard,
            can_ask: AtomicBool::new(false),
            pending: Mutex::default(),
            held: Mutex::default(),
            answers: Mutex::default(),
        }
    }

    /// A client's message that the guard and the server might read differently is refused, with this answer.
    pub fn read_clients(&self, bytes: &[u8]) -> Result<Option<Value>, Value> {
        match strict::parse(bytes) {
            Ok(message) => Ok(Some(message)),
            Err((id, code, why)) if self.guard.options.watch => {
                self.refuse(&id, code, &why);
                Ok(None)
            }
            Err((id, code, why)) => Err(self.refuse(&id, code, &why)),
        }
    }

    /// Logs that a client's message cannot be judged, and returns the answer to it.
    fn refuse(&self, id: &Value, code: i64, why: &str) -> Value {
        self.note_refusal(why);
        error(id, code, &format!("toolcanary refused this message, because {why}"))
    }

    fn note_refusal(&self, why: &str) {
        let why = toolcanary_text::shorten(&self.guard.redact(why), 300);
        self.guard.warn(&format!("a message could not be judged, because {why}"));
        self.guard.record_or_warn("refusal", json!({"reason": why}));
    }

    pub fn client_says(&self, message: &Value, peers: Option<&dyn Peers>) -> Route {
        if let Some(batch) = message.as_array() {
            return self.client_batches(batch, peers);
        }
        let (params, key) = (&message["params"], message.get("id").map(key_of));
        let Some(method) = message["method"].as_str() else { return Route::Pass };
        if method == "initialize" {
            self.can_ask.store(asking::offers_forms(&params["capabilities"]), Ordering::Relaxed);
        } else if method == "notifications/cancelled" {
            let key = key_of(&params["requestId"]);
            lock(&self.held).get_mut(&key).into_iter().for_each(|is_cancelled| *is_cancelled = true);
            lock(&self.pending).remove(&key);
        }
        if let Some(why) =
            key.as_ref().filter(|_| !self.guard.options.watch).and_then(|key| self.cannot_track(key))
        {
            return Route::Answer(self.refuse(&message["id"], INVALID_REQUEST, why));
        }
        let (route, made) = match method {
            "tools/call" | "resources/read" | "prompts/get" => self.judge_call(message, peers),
            "tasks/result" => self.fetch_task_result(message, peers),
            _ => (Route::Pass, None),
        };
        let Some(key) = key else {
            return if matches!(route, Route::Answer(_)) { Route::Drop } else { route };
        };
        match route {
            Route::Wait => drop(lock(&self.held).insert(key, false)),
            _ if peers.is_some() && lock(&self.held).remove(&key) == Some(true) => return Route::Drop,
            Route::Pass | Route::Replace(_) => {
                let request = json!({"id": message["id"], "method": method, "params": {"_meta": params["_meta"], "task": params["task"], "taskId": params["taskId"]}});
                Some(lock(&self.pending))
                    .filter(|it| it.len() < MOST_PENDING)
                    .map(|mut it| it.insert(key, Pending { request, made }));
            }
            _ => {}
        }
        route
    }

    fn cannot_track(&self, key: &str) -> Option<&'static str> {
        let pending = lock(&self.pending);
        if pending.get(key).is_some_and(|it| it.made.is_some()) {
            return Some("a call with its id is still open");
        }
        (pending.len() >= MOST_PENDING)
            .then_some("too many requests are open. Wait for some, or cancel them.")
    }

    /// The members that may go on do so together, or none does.
    fn client_batches(&self, batch: &[Value], peers: Option<&dyn Peers>) -> Route {
        if peers.is_none() {
            return Route::Wait;
        }
        let routes: Vec<Route> = batch
            .iter()
            .map(|member| if member.is_array() { Route::Drop } else { self.client_says(member, peers) })
            .collect();
        if routes.iter().all(|route| matches!(route, Route::Pass)) {
            return Route::Pass;
        }
        let answer = |(member, route): (&Value, Route)| match route {
            Route::Answer(answer) => Some(answer),
            _ => {
                let open = lock(&self.pending).remove(&key_of(member.get("id")?))?;
                Some(failure(
                    &open.request,
                    "toolcanary stopped another request of this batch, so this one was not made either.",
                ))
            }
        };
        Some(batch.iter().zip(routes).filter_map(answer).collect::<Vec<_>>())
            .filter(|it| !it.is_empty())
            .map_or(Route::Drop, |answers| Route::Answer(answers.into()))
    }

    /// An error for the open request with this id, or for all.
    pub fn abandon(&self, id: Option<&Value>, why: &str) -> Vec<Value> {
        let mut pending = lock(&self.pending);
        let open = pending.extract_if(|key, _| id.is_none_or(|id| key_of(id) == *key));
        open.map(|(_, it)| {
            error(&it.request["id"], INTERNAL_ERROR, &format!("toolcanary got no response, because {why}"))
        })
        .collect()
    }

    pub fn is_idle(&self) -> bool {
        lock(&self.pending).is_empty()
    }
}
