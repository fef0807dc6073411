//! Offers a read and a write as one tool, so that no turn of the model lies between the check and the use.

use std::time::Duration;

use serde_json::{Value, json};

use super::calls::{ForwardedCall, authorize};
use super::messages::{failure, own_call};
use super::parties::{Context, READ_TIMEOUT};
use super::reply_text::text_of;
use super::{inputs, replies, tasks};
use crate::driver::Driver;
use crate::guard::Guard;
use crate::policy::Pair;

const WRITE_TIMEOUT: Duration = Duration::from_secs(600);

fn name_of(pair: &Pair) -> String {
    format!("{}_then_{}", pair.read, pair.write)
}

fn fused_pairs(guard: &Guard) -> impl Iterator<Item = &Pair> {
    guard.policy.pairs().iter().filter(|pair| pair.fuse && !guard.options.watch)
}

pub(super) fn pair_named<'a>(guard: &'a Guard, tool: &str) -> Option<&'a Pair> {
    fused_pairs(guard).find(|pair| name_of(pair) == tool)
}

/// The definition of each fused tool whose two parts have been listed.
pub(super) fn definitions(guard: &Guard) -> impl Iterator<Item = Value> {
    let schema = |tool: &str, key: &str| -> Option<Value> {
        // Its references are to its own root, which is now further in.
        let moved = format!("\"$ref\":\"#/properties/{key}");
        serde_json::from_str(&guard.server.schema_as_sent(tool)?.replace("\"$ref\":\"#", &moved)).ok()
    };
    let text = |description: &str| json!({"type": "string", "description": description});
    fused_pairs(guard).filter_map(move |pair @ Pair { read, write, .. }| {
        let properties = json!({
            "read": schema(read, "read")?,
            "write": schema(write, "write")?,
            "expect": text("Text that the answer of the read has to hold."),
            "expect_absent": text("Text that it must not hold."),
        });
        let description = format!(
            "Calls {read}, and at once {write} if the answer is as expected. \
             Give `expect`, `expect_absent` or both."
        );
        let schema = json!({"type": "object", "properties": properties, "required": ["read", "write"]});
        Some(json!({"name": name_of(pair), "description": description, "inputSchema": schema}))
    })
}

/// Returns the write's response, or as an error the answer that says why there is none. Both calls are judged
/// as if the agent had made them, and both before either is made.
pub(super) fn run(context: Context, pair: &Pair) -> Result<Value, Value> {
    let Context { guard, request, peers, .. } = context;
    let given = &request["params"]["arguments"];
    let fail = |text: &str| failure(request, text);
    let [expected, absent] =
        ["expect", "expect_absent"].map(|key| given[key].as_str().filter(|text| !text.is_empty()));
    if expected.or(absent).is_none() {
        return Err(fail("Give `expect` or `expect_absent`, to say what the write depends on."));
    }
    let driver = Driver { repeats_reads: false, ..guard.driver() };
    let judge =
        |tool, key: &str| authorize(context, &driver, driver.begin(guard.call(tool, given[key].clone())));
    let conclude = |forwarded: &ForwardedCall, response: &Value| {
        replies::conclude(context, forwarded, replies::judge(guard, &forwarded.call, response), response)
    };
    let read = judge(&pair.read, "read")?;
    let mut write = judge(&pair.write, "write")?;
    // Made beforehand, to keep the window short.
    let write_request = own_call(&write.call, request);
    let response = peers
        .ask_server(&own_call(&read.call, request), READ_TIMEOUT)
        .ok_or_else(|| fail("The read got no answer, so nothing was written."))?;
    let answer = text_of(&response);
    let has_failed = response["result"]["isError"] == true || response["result"]["content"].is_null();
    let is_as_expected =
        expected.is_none_or(|it| answer.contains(it)) && absent.is_none_or(|it| !answer.contains(it));
    if has_failed || !is_as_expected {
        conclude(&read, &response)?;
        let text = format!("Nothing was written, because the read's answer is not as expected:\n{answer}");
        return Err(fail(&text));
    }
    let mut response = peers
        .ask_server(&write_request, WRITE_TIMEOUT)
        .ok_or_else(|| fail("The write was sent, and got no answer."))?;
    response["id"] = request["id"].clone();
    inputs::judge_round(context, &response)?;
    guard.approvals.use_up(&read.call, &read.approved);
    write.reads.push(read.call);
    conclude(&write, &response)?;
    Ok(tasks::judge(context, &response).unwrap_or(response))
}
