//! What a server did besides answering: its notifications, and the ways in which it broke the protocol.

use std::collections::BTreeSet;

use serde_json::Value;

use super::surface::{CALL_TOOL, GET_PROMPT, READ_RESOURCE};
use crate::limits::MAX_NOTES;
use crate::message::integer;
use crate::revision::Revision;
use crate::transport::Violations;

/// The most requests whose answers may still come. Older ones are no longer judged.
const MAX_AWAITED: usize = 4096;
const MAX_METHOD_BYTES: usize = 200;

/// The record of a server's notifications and violations, and of the requests that it may answer.
#[derive(Default)]
pub(super) struct Journal {
    pub(super) notifications: Vec<String>,
    pub(super) violations: Violations,
    /// After a raw message, a response may have any id.
    pub(super) expects_any_id: bool,
    awaited: BTreeSet<i64>,
    /// The first and the latest request that were sent.
    sent: Option<(i64, i64)>,
    /// The latest request that is no longer judged.
    forgotten: i64,
}

impl Journal {
    pub(super) fn notified(&mut self, method: &str) {
        let method = &method[..method.floor_char_boundary(MAX_METHOD_BYTES)];
        if self.notifications.len() < MAX_NOTES && !self.notifications.iter().any(|seen| seen == method) {
            self.notifications.push(method.to_owned());
        }
    }

    pub(super) fn sent(&mut self, id: i64) {
        self.sent = Some((self.sent.map_or(id, |(first, _)| first), id));
        self.awaited.insert(id);
        if self.awaited.len() > MAX_AWAITED {
            self.forgotten = self.awaited.pop_first().unwrap_or_default();
        }
    }

    pub(super) fn is_ours(&self, id: &Value) -> bool {
        integer(id).zip(self.sent).is_some_and(|(id, (first, latest))| (first..=latest).contains(&id))
    }

    pub(super) fn answered(&mut self, id: &Value) {
        let ours = if self.is_ours(id) { integer(id) } else { None };
        let violation = match ours {
            Some(number) if !self.awaited.remove(&number) && number > self.forgotten => {
                "The server answered one request more than once."
            }
            Some(_) if id.is_string() => "The server answered a numeric id with a string.",
            None if !self.expects_any_id => "The server sent a response whose id belongs to no request.",
            _ => return,
        };
        self.violations.insert(violation);
    }

    /// Judges the final result of a call.
    pub(super) fn completed(&mut self, method: &str, result: &Value, revision: Revision) {
        let all = |key: &str, is_valid: &dyn Fn(&Value) -> bool| {
            result[key].as_array().is_some_and(|items| items.iter().all(is_valid))
        };
        let is_message = |message: &Value| {
            matches!(message["role"].as_str(), Some("user" | "assistant")) && is_block(&message["content"])
        };
        self.violations.extend(match method {
            CALL_TOOL if !all("content", &is_block) => {
                Some("The `content` of a `tools/call` result is not a list of valid blocks.")
            }
            CALL_TOOL if !(result["isError"].is_boolean() || result["isError"].is_null()) => {
                Some("The `isError` of a `tools/call` result is not a boolean.")
            }
            READ_RESOURCE if !all("contents", &is_resource) => {
                Some("The `contents` of a `resources/read` result is not a list of texts or blobs with URIs.")
            }
            GET_PROMPT if !all("messages", &is_message) => {
                Some("The `messages` of a `prompts/get` result is not a list of valid messages.")
            }
            _ if !revision.has_handshake() && !result["resultType"].is_string() => {
                Some("A result has no `resultType`, which revision 2026-07-28 requires.")
            }
            _ => None,
        });
    }
}

/// The kinds of every revision pass, since the SDKs do not hold newer ones back from an older client.
fn is_block(block: &Value) -> bool {
    let has = |key: &str| block[key].is_string();
    match block["type"].as_str() {
        Some("text") => has("text"),
        Some("image" | "audio") => has("data") && has("mimeType"),
        Some("resource_link") => has("uri") && has("name"),
        Some("resource") => is_resource(&block["resource"]),
        _ => false,
    }
}

fn is_resource(resource: &Value) -> bool {
    resource["uri"].is_string() && (resource["text"].is_string() || resource["blob"].is_string())
}
