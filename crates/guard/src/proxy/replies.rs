//! Judges the reply of a call, and shows it to the agent or holds it back.

use serde_json::Value;
use toolcanary_protocol::exact;

use super::calls::ForwardedCall;
use super::held;
use super::parties::Context;
use super::reply_text::text_of;
use crate::call::Call;
use crate::decide::texts::JudgedReply;
use crate::driver::Parties;
use crate::freshness::{Reading, may_repeat};
use crate::guard::Guard;
use crate::provenance::Reply;

pub(super) fn judge(guard: &Guard, call: &Call, response: &Value) -> JudgedReply {
    let text = text_of(response);
    // A secret is known by the name that it stands under, which the text of such data may lack.
    let data = [&response["result"]["structuredContent"], &response["error"]["data"]];
    let data: Vec<String> = data.into_iter().filter(|it| !it.is_null()).map(exact::to_text).collect();
    let is_error = response["result"]["isError"] == true || !response["error"].is_null();
    guard.driver().learn_and_judge_reply(call, text, &data, is_error)
}

/// Logs the reply, and lets it through if it may pass. An error is what the client gets in its place.
pub(super) fn conclude(
    context: Context,
    forwarded: &ForwardedCall,
    judged: JudgedReply,
    response: &Value,
) -> Result<(), Value> {
    let guard = context.guard;
    guard.approvals.use_up(&forwarded.call, &forwarded.approved);
    let is_shown = !guard.stops(&judged.decision);
    guard.driver().record_reply(&forwarded.call, &judged, is_shown, forwarded.at.elapsed());
    if !is_shown {
        refresh_reads(context, forwarded);
        return held::hold(context, forwarded, judged, response);
    }
    show(guard, forwarded, judged.reply);
    refresh_reads(context, forwarded);
    Ok(())
}

/// Reads once more what a write rested on, so that the agent's own change does not count as one.
fn refresh_reads(context: Context, write: &ForwardedCall) {
    for read in &write.reads {
        let reading = context.read_again(read);
        let readings = &mut context.guard.activity.lock().readings;
        readings.forget(read);
        if let Some(reading) = reading {
            readings.remember(reading);
        }
    }
}

/// Takes in a reply that the agent is about to see.
pub(super) fn show(guard: &Guard, forwarded: &ForwardedCall, reply: Reply) {
    // Reading it again would only begin another task.
    if forwarded.task.is_none() && may_repeat(&forwarded.call, &guard.policy) {
        guard.activity.lock().readings.remember(Reading::new(&forwarded.call, &reply.text));
    }
    guard.driver().show(reply);
}
