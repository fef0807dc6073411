//! Judges a task's result as the reply of the call that began it.
//!
//! Under 2025-11-25 the result is the response to `tasks/result`. Under the extension of 2026 it stands inside the
//! task, wherever that is sent: in a response or in a notification. Under both, a task has texts about its status.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use toolcanary_protocol::exact;

use super::replies::{Verdict, text_of};
use super::{INTERNAL_ERROR, Made, Peers, Route, Session, key_of};
use crate::guard::Call;
use crate::lock;
use crate::values::leaves;

const MAX_TASKS: usize = 256;
const MAX_SHOWN: usize = 8;
/// A text for the model to go on with while a task runs, as a pointer into a response.
const IMMEDIATE_RESPONSE: &str = "/result/_meta/io.modelcontextprotocol~1model-immediate-response";

/// The latest first. They belong to the guard, since a client may ask about one over another connection.
#[derive(Default)]
pub(crate) struct Tasks(VecDeque<Task>);

struct Task {
    key: String,
    call: Call,
    began: Instant,
    /// The response that named it.
    creation: Value,
    /// The digests of its latest texts that the agent has been shown. A client that polls gets them many times.
    shown: VecDeque<String>,
}

impl Tasks {
    fn get(&mut self, key: &str) -> Option<&mut Task> {
        self.0.iter_mut().find(|task| task.key == key)
    }

    pub(super) fn creation(&mut self, key: &str) -> Option<Value> {
        self.get(key).map(|task| task.creation.clone())
    }
}

/// The id of the task that a response to a call names in place of a result.
fn created_by(response: &Value) -> Option<&Value> {
    let result = &response["result"];
    result["task"].get("taskId").or(result.get("taskId").filter(|_| result["resultType"] == "task"))
}

impl Session {
    /// Takes note of the task, if the response begins one. Returns the call if the response has a reply to judge.
    pub(super) fn begin_task(&self, mut made: Made, response: &Value) -> Option<Made> {
        let Some(key) = created_by(response).map(key_of) else { return Some(made) };
        for approval in &made.approvals {
            self.guard.use_up(approval);
        }
        let state = &mut *lock(&self.guard.state);
        // There is no telling when the write changes them.
        for read in made.reads.drain(..) {
            state.readings.forget(&read);
        }
        let (call, creation) = (made.call.clone(), response.clone());
        state.tasks.0.retain(|task| task.key != key);
        state.tasks.0.truncate(MAX_TASKS - 1);
        state.tasks.0.push_front(Task {
            key: key.clone(),
            call,
            began: made.at,
            creation,
            shown: VecDeque::new(),
        });
        (!text_of(response).is_empty()).then_some(Made { task: Some(key), ..made })
    }

    /// The call that began a task. One that the guard has not seen goes by the name `tasks/result`.
    pub(super) fn made_as_task(&self, id: &Value) -> Made {
        let key = key_of(id);
        let known = lock(&self.guard.state).tasks.get(&key).map(|task| (task.call.clone(), task.began));
        let (call, at) =
            known.unwrap_or_else(|| (self.guard.call("tasks/result", json!({"taskId": id})), Instant::now()));
        Made { at, task: Some(key), ..Made::new(call) }
    }

    pub(super) fn fetch_task_result(
        &self,
        request: &Value,
        peers: Option<&dyn Peers>,
    ) -> (Route, Option<Made>) {
        let made = self.made_as_task(&request["params"]["taskId"]);
        match self.answer_from_held(&made.call, request, peers) {
            Some(route) => (route, None),
            None => (Route::Pass, Some(made)),
        }
    }

    /// The message without what is held back of the tasks in it, if that differs.
    pub(super) fn judge_tasks(&self, message: &Value, request: &Value) -> Option<Value> {
        let mut stand_ins: Vec<(String, Value)> = Vec::new();
        for (place, id) in tasks_in(message, request) {
            for field in ["result", "error", "statusMessage"] {
                let pointer = format!("{place}/{field}");
                let stand_in = match message.pointer(&pointer) {
                    None | Some(Value::Null) => None,
                    Some(status) if field == "statusMessage" => self.judge_status(id, status),
                    Some(outcome) => self.judge_outcome(id, field, outcome),
                };
                stand_ins.extend(stand_in.map(|stand_in| (pointer, stand_in)));
            }
        }
        if let Some(status) = message.pointer(IMMEDIATE_RESPONSE) {
            let stand_in = self.judge_status(created_by(message).unwrap_or(&Value::Null), status);
            stand_ins.extend(stand_in.map(|stand_in| (IMMEDIATE_RESPONSE.to_owned(), stand_in)));
        }
        if polls(request) && !message["error"].is_null() {
            let stand_in = self.judge_status(&request["params"]["taskId"], &message["error"]);
            stand_ins.extend(
                stand_in.map(|text| ("/error".to_owned(), json!({"code": INTERNAL_ERROR, "message": text}))),
            );
        }
        let mut changed = (!stand_ins.is_empty()).then(|| message.clone())?;
        for (pointer, stand_in) in stand_ins {
            if let Some(part) = changed.pointer_mut(&pointer) {
                *part = stand_in;
            }
        }
        Some(changed)
    }

    /// What stands in for a task's `result` or `error`, if that is held back.
    fn judge_outcome(&self, id: &Value, field: &str, outcome: &Value) -> Option<Value> {
        self.unless_shown(id, outcome, |made| {
            // No question can be the answer to a poll, so this request offers no forms.
            let request = json!({"method": "tools/call"});
            let mut notice =
                self.judge_response(made, &json!({field: outcome}), &request, None)?["result"].take();
            if field == "error" {
                return Some(json!({"code": INTERNAL_ERROR, "message": notice["content"][0]["text"]}));
            }
            notice["resultType"] = "complete".into();
            Some(notice)
        })
    }

    /// What stands in for a text about a task, if that is held back.
    fn judge_status(&self, id: &Value, status: &Value) -> Option<Value> {
        self.unless_shown(id, status, |made| {
            let texts: Vec<_> =
                leaves(&exact::plain(status)).into_iter().map(|leaf| leaf.text.into_owned()).collect();
            let Verdict { decision, reply } = self.verdict(&made.call, &json!({"result": texts}));
            let is_shown = !self.guard.stops(&decision);
            self.guard.record_reply(&made.call, &reply, &decision, is_shown, Duration::ZERO);
            if is_shown {
                self.show(&made, reply);
            }
            (!is_shown)
                .then(|| "toolcanary held this text about the task back, because it is poisoned.".into())
        })
    }

    /// Judges a part of a task, unless the agent has been shown it already.
    fn unless_shown(
        &self,
        id: &Value,
        part: &Value,
        judge: impl FnOnce(Made) -> Option<Value>,
    ) -> Option<Value> {
        let (key, digest) = (key_of(id), crate::digest(part.to_string()));
        if lock(&self.guard.state).tasks.get(&key).is_some_and(|task| task.shown.contains(&digest)) {
            return None;
        }
        let stand_in = judge(self.made_as_task(id));
        if let Some(task) = lock(&self.guard.state).tasks.get(&key).filter(|_| stand_in.is_none()) {
            task.shown.truncate(MAX_SHOWN - 1);
            task.shown.push_front(digest);
        }
        stand_in
    }
}

/// Whether the request is answered with a task.
fn polls(request: &Value) -> bool {
    request["method"].as_str().is_some_and(|method| method.starts_with("tasks/") && method != "tasks/result")
}

/// The pointer and the id of each task in a message. A task is known by its shape, or by what asked for it.
fn tasks_in<'a>(message: &'a Value, request: &'a Value) -> Vec<(String, &'a Value)> {
    let announces =
        message["method"].as_str().is_some_and(|method| method.starts_with("notifications/tasks"));
    let mut found = Vec::new();
    for (root, is_a_task) in [("result", polls(request)), ("params", announces)] {
        let part = &message[root];
        let asked_for = is_a_task.then_some(&request["params"]["taskId"]);
        found.extend(part.get("taskId").or(asked_for).map(|id| (format!("/{root}"), id)));
        found.extend(part["task"].get("taskId").map(|id| (format!("/{root}/task"), id)));
        for (index, task) in part["tasks"].as_array().into_iter().flatten().enumerate() {
            found.extend(task.get("taskId").map(|id| (format!("/{root}/tasks/{index}"), id)));
        }
    }
    found
}
