//! Offers a read and a write as one tool, so that no turn of the model lies between the check and the use.

use std::time::Duration;

use serde_json::{Value, json};

use super::calls::{READ_PATIENCE, own_request};
use super::replies::text_of;
use super::{Peers, Route, Session, failure};
use crate::policy::Pair;

const WRITE_PATIENCE: Duration = Duration::from_secs(600);

fn name_of(pair: &Pair) -> String {
    format!("{}_then_{}", pair.read, pair.write)
}

impl Session {
    pub(super) fn fused(&self, tool: &str) -> Option<&Pair> {
        self.fused_pairs().find(|pair| name_of(pair) == tool)
    }

    fn fused_pairs(&self) -> impl Iterator<Item = &Pair> {
        self.guard.policy.pairs().iter().filter(|pair| pair.fuse && self.may_ask())
    }

    pub(super) fn fused_tools(&self) -> Vec<Value> {
        let schema = |tool: &str, key: &str| {
            let schema = crate::lock(&self.guard.state).definitions.schema_as_sent(tool)?.to_string();
            // Its references are to its own root, which is now further in.
            serde_json::from_str::<Value>(
                &schema.replace("\"$ref\":\"#", &format!("\"$ref\":\"#/properties/{key}")),
            )
            .ok()
        };
        let definition = |pair: &Pair| {
            let Pair { read, write, .. } = pair;
            let text = |description: &str| json!({"type": "string", "description": description});
            let properties = json!({
                "read": schema(read, "read")?, "write": schema(write, "write")?,
                "expect": text("Text that the answer of the read has to hold."), "expect_absent": text("Text that it must not hold."),
            });
            let description = format!(
                "Calls {read}, and at once {write} if the answer is as expected. Give `expect`, `expect_absent` or both."
            );
            Some(
                json!({"name": name_of(pair), "description": description, "inputSchema": {"type": "object", "properties": properties, "required": ["read", "write"]}}),
            )
        };
        self.fused_pairs().filter_map(definition).collect()
    }

    /// Both calls are judged as if the agent had made them, and both before either is made.
    pub(super) fn run_fused(&self, pair: &Pair, request: &Value, peers: &dyn Peers) -> Result<Route, Route> {
        let (given, fail) =
            (&request["params"]["arguments"], |text: &str| Route::Answer(failure(request, text)));
        let [expected, absent] =
            ["expect", "expect_absent"].map(|key| given[key].as_str().filter(|text| !text.is_empty()));
        if expected.or(absent).is_none() {
            return Err(fail("Give `expect` or `expect_absent`, to say what the write depends on."));
        }
        let read =
            self.clear(self.guard.call(&pair.read, given["read"].clone()), request, false, Some(peers))?;
        let mut write =
            self.clear(self.guard.call(&pair.write, given["write"].clone()), request, false, Some(peers))?;
        let (read_request, write_request) =
            (own_request(&read.call, request), own_request(&write.call, request));
        let response = peers
            .ask_server(&read_request, READ_PATIENCE)
            .ok_or_else(|| fail("The read got no answer, so nothing was written."))?;
        let answer = text_of(&response);
        let has_failed = response["result"]["isError"] == true || response["result"]["content"].is_null();
        if has_failed
            || expected.is_some_and(|text| !answer.contains(text))
            || absent.is_some_and(|text| answer.contains(text))
        {
            let held_back = self.judge_response(read, &response, request, Some(peers));
            return Err(held_back.map_or_else(
                || {
                    fail(&format!(
                        "Nothing was written, because the read's answer is not as expected:\n{answer}"
                    ))
                },
                Route::Answer,
            ));
        }
        let mut response = peers
            .ask_server(&write_request, WRITE_PATIENCE)
            .ok_or_else(|| fail("The write was sent, and got no answer."))?;
        response["id"] = request["id"].clone();
        read.approvals.iter().for_each(|id| self.guard.use_up(id));
        write.reads.push(read.call);
        Ok(Route::Answer(self.judge_response(write, &response, request, Some(peers)).unwrap_or(response)))
    }
}
