//! Judges a task's result as the reply of the call that began it.
//!
//! Under 2025-11-25 the result is the response to `tasks/result`. Under the extension of 2026 it stands in
//! the task, wherever that is sent: in a response or in a notification. Under both, a task has status texts.

use std::time::Duration;

use serde_json::{Value, json};
use toolcanary_protocol::exact;

use super::calls::ForwardedCall;
use super::inputs::{self, Stopped};
use super::messages::{INTERNAL_ERROR, key_of, polls};
use super::parties::{Context, NoPeers};
use super::replies;
use super::reply_text::text_of;
use crate::guard::Guard;
use crate::ids;
use crate::values::leaves;

/// A text for the model to go on with while a task runs, as a pointer into a response.
const IMMEDIATE_RESPONSE: &str = "/result/_meta/io.modelcontextprotocol~1model-immediate-response";

/// The id of the task that a response to a call names in place of a result.
fn created_by(response: &Value) -> Option<&Value> {
    let result = &response["result"];
    result["task"].get("taskId").or(result.get("taskId").filter(|_| result["resultType"] == "task"))
}

/// Takes note of the task, if the response begins one. Returns the call if the response has a reply to judge.
pub(super) fn note_creation(
    guard: &Guard,
    mut forwarded: ForwardedCall,
    response: &Value,
) -> Option<ForwardedCall> {
    let Some(key) = created_by(response).map(key_of) else { return Some(forwarded) };
    guard.approvals.use_up(&forwarded.call, &forwarded.approved);
    // There is no telling when the write changes them.
    for read in forwarded.reads.drain(..) {
        guard.activity.lock().readings.forget(&read);
    }
    guard.tasks.add(&key, forwarded.call.clone(), forwarded.at, response.clone());
    forwarded.task = Some(key);
    (!text_of(response).is_empty()).then_some(forwarded)
}

/// The call that began a task. One that the guard has not seen goes by the name `tasks/result`.
pub(super) fn call_behind(guard: &Guard, id: &Value) -> ForwardedCall {
    let key = key_of(id);
    let known = match guard.tasks.get(&key) {
        Some(task) => ForwardedCall { at: task.began, ..ForwardedCall::new(task.call.clone()) },
        None => ForwardedCall::new(guard.call("tasks/result", json!({"taskId": id}))),
    };
    ForwardedCall { task: Some(key), ..known }
}

/// The message without what is held back of the tasks in it, if that differs.
pub(super) fn judge(context: Context, message: &Value) -> Option<Value> {
    let Context { guard, request, .. } = context;
    let mut changed: Option<Value> = None;
    let mut replace = |pointer: &str, stand_in: Option<Value>| {
        if let Some(stand_in) = stand_in
            && let Some(part) = changed.get_or_insert_with(|| message.clone()).pointer_mut(pointer)
        {
            *part = stand_in;
        }
    };
    let mut failures = Vec::new();
    for (task, id) in tasks_in(message, request) {
        if let Some(requests) = message.pointer(&format!("{task}/inputRequests")) {
            failures.extend(judge_inputs(context, id, requests).map(|why| (task.clone(), why)));
        }
        for field in ["result", "error", "statusMessage"] {
            let pointer = format!("{task}/{field}");
            match message.pointer(&pointer) {
                None | Some(Value::Null) => {}
                Some(status) if field == "statusMessage" => {
                    replace(&pointer, judge_status(guard, id, status))
                }
                Some(outcome) => replace(&pointer, judge_outcome(context, id, field, outcome)),
            }
        }
    }
    if let Some(status) = message.pointer(IMMEDIATE_RESPONSE) {
        replace(IMMEDIATE_RESPONSE, judge_status(guard, created_by(message).unwrap_or(&Value::Null), status));
    }
    if polls(request) && !message["error"].is_null() {
        let stand_in = judge_status(guard, &request["params"]["taskId"], &message["error"]);
        replace("/error", stand_in.map(|text| json!({"code": INTERNAL_ERROR, "message": text})));
    }
    for (pointer, why) in failures {
        if let Some(Value::Object(task)) =
            changed.get_or_insert_with(|| message.clone()).pointer_mut(&pointer)
        {
            task.shift_remove("inputRequests");
            task.insert("status".to_owned(), "failed".into());
            task.insert("error".to_owned(), json!({"code": INTERNAL_ERROR, "message": why}));
        }
    }
    changed
}

/// Why the task is to fail, if one of its requests for input is stopped.
fn judge_inputs(context: Context, id: &Value, requests: &Value) -> Option<Value> {
    // No question can be the answer to a poll.
    let context = Context { request: &Value::Null, peers: &NoPeers, ..context };
    unless_shown(context.guard, id, requests, |_| match inputs::judge_requests(context, requests) {
        Err(Stopped::Because(why)) => Some(why.into()),
        _ => None,
    })
}

/// What stands in for a task's `result` or `error`, if that is held back.
fn judge_outcome(context: Context, id: &Value, field: &str, outcome: &Value) -> Option<Value> {
    unless_shown(context.guard, id, outcome, |forwarded| {
        // No question can be the answer to a poll, so this request offers no forms.
        let context = Context { request: &json!({"method": "tools/call"}), peers: &NoPeers, ..context };
        let response = json!({field: outcome});
        let judged = replies::judge(context.guard, &forwarded.call, &response);
        let mut notice = replies::conclude(context, &forwarded, judged, &response).err()?["result"].take();
        if field == "error" {
            return Some(json!({"code": INTERNAL_ERROR, "message": notice["content"][0]["text"]}));
        }
        notice["resultType"] = "complete".into();
        Some(notice)
    })
}

/// What stands in for a text about a task, if that is held back.
fn judge_status(guard: &Guard, id: &Value, status: &Value) -> Option<Value> {
    unless_shown(guard, id, status, |forwarded| {
        let texts: Vec<_> =
            leaves(&exact::plain(status)).into_iter().map(|leaf| leaf.text.into_owned()).collect();
        let judged = replies::judge(guard, &forwarded.call, &json!({"result": texts}));
        let is_shown = !guard.stops(&judged.decision);
        guard.driver().record_reply(&forwarded.call, &judged, is_shown, Duration::ZERO);
        if !is_shown {
            return Some("toolcanary held this text about the task back, because it is poisoned.".into());
        }
        replies::show(guard, &forwarded, judged.reply);
        None
    })
}

/// Judges a part of a task, unless the agent has been shown it already.
fn unless_shown(
    guard: &Guard,
    id: &Value,
    part: &Value,
    judge: impl FnOnce(ForwardedCall) -> Option<Value>,
) -> Option<Value> {
    let key = key_of(id);
    let digest = ids::digest(part.to_string());
    if guard.tasks.get(&key).is_some_and(|task| task.has_shown(&digest)) {
        return None;
    }
    let stand_in = judge(call_behind(guard, id));
    if stand_in.is_none()
        && let Some(mut task) = guard.tasks.get(&key)
    {
        task.note_shown(digest);
    }
    stand_in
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
