//! Holds a reply back until the user approves it, and then gives it in answer to the same request.

use serde_json::{Value, json};

use super::calls::{ForwardedCall, Work};
use super::messages::{INTERNAL_ERROR, error, failure, is_modern, key_of};
use super::parties::Context;
use super::{replies, tasks};
use crate::approvals::Stop;
use crate::call::Call;
use crate::decide::texts::JudgedReply;
use crate::driver::Outcome;
use crate::log::Answer;
use crate::policy::{Decision, Level};

/// A reply that was held back, and that the client has asked for again.
pub(super) struct HeldReply {
    forwarded: ForwardedCall,
    judged: JudgedReply,
    response: Value,
}

impl HeldReply {
    /// The reply if the user approves, or else a notice.
    pub fn deliver(self, context: Context) -> Value {
        match release(context, Stop::KeptReply, &self.forwarded, self.judged) {
            Ok(()) => in_answer_to(context.request, self.response),
            Err(notice) => notice,
        }
    }
}

/// Keeps a reply, and asks the user where it can. An error is what the client gets in its place.
pub(super) fn hold(
    context: Context,
    forwarded: &ForwardedCall,
    mut judged: JudgedReply,
    response: &Value,
) -> Result<(), Value> {
    let guard = context.guard;
    let creation = forwarded.task.as_ref().and_then(|key| Some(guard.tasks.get(key)?.creation.clone()));
    // The guard cannot know the call again if it never saw the call.
    if forwarded.task.is_some() && creation.is_none() {
        return release(context, Stop::PassingReply, forwarded, judged);
    }
    let held = json!({"response": response, "task": forwarded.task, "creation": creation});
    if judged.decision.level == Level::Ask
        && let Err(error) = guard.held.keep(&forwarded.call, held)
    {
        let reason = judged.decision.reason;
        judged.decision =
            Decision::fault(format!("{reason}; and the reply cannot be kept for an approval ({error})"));
    }
    release(context, Stop::KeptReply, forwarded, judged)
}

/// What to do with a request whose reply is held. `None` if the request is to go to the server.
pub(super) fn find(context: Context, call: &Call) -> Option<Work> {
    let Context { guard, forms, request, .. } = context;
    if guard.options.watch {
        return None;
    }
    let mut held = guard.held.get(call)?;
    if !held["response"].is_object() {
        let why = "toolcanary made this call already, and the reply that it held is damaged.";
        held = json!({"response": error(&Value::Null, INTERNAL_ERROR, why)});
    }
    let task = held["task"].as_str().map(str::to_owned);
    if request["method"] == "tasks/result" && task != Some(key_of(&request["params"]["taskId"])) {
        return None;
    }
    let judged = replies::judge(guard, call, &held["response"]);
    let id = guard.approvals.id(call, &judged.decision);
    // Its next reply may be harmless.
    let is_approved = || guard.approvals.earlier_answer(Stop::KeptReply, call, &judged.decision).is_some();
    if call.callee.is_repeatable() && !is_approved() && !forms.has_answer(&id) {
        guard.held.forget(call);
        return None;
    }
    let forwarded = ForwardedCall { task, ..ForwardedCall::new(call.clone()) };
    // The client expects a task, and will ask for its result.
    if !request["params"]["task"].is_null() && held["creation"].is_object() {
        tasks::note_creation(guard, forwarded, &held["creation"]);
        return Some(Work::Answer(in_answer_to(request, held["creation"].take())));
    }
    Some(Work::Release(Box::new(HeldReply { forwarded, judged, response: held["response"].take() })))
}

fn in_answer_to(request: &Value, mut response: Value) -> Value {
    if is_modern(request) && response["result"].is_object() {
        response["result"]["resultType"] = "complete".into();
    }
    response["jsonrpc"] = "2.0".into();
    response["id"] = request["id"].clone();
    response
}

/// Lets the reply through if the user approves. An error is what the client gets in its place.
fn release(context: Context, stop: Stop, sent: &ForwardedCall, judged: JudgedReply) -> Result<(), Value> {
    let Context { guard, request, .. } = context;
    let JudgedReply { decision, reply, .. } = judged;
    let call = &sent.call;
    let answer = match decision.level {
        Level::Allow | Level::Flag => Outcome::Allowed,
        Level::Ask => context.ask_about(stop, call, &decision),
        Level::Deny => Outcome::Stopped,
    };
    let logged = if answer == Outcome::Remembered { Answer::Remembered } else { Answer::Approved };
    match answer {
        Outcome::Allowed | Outcome::Remembered => guard.approvals.use_up(call, &[decision]),
        Outcome::Declined => return Err(failure(request, &guard.approvals.declined(stop, call, &decision))),
        Outcome::Stopped => return Err(failure(request, &guard.approvals.refusal(stop, call, &decision))),
        Outcome::Postponed(question) => return Err(question),
    }
    guard.held.forget(call);
    guard.recorder.decision("release", call.tool(), &Decision::default(), json!({"answer": logged}));
    replies::show(guard, sent, reply);
    Ok(())
}
