//! Judges a server's list of tools and its instructions.

use serde_json::{Value, json};
use toolcanary_protocol::exact;

use super::fuse;
use crate::decide::texts::judge_instructions;
use crate::definitions::entries_of;
use crate::guard::Guard;
use crate::policy::Level;

/// The response without what is poisoned and with the fused tools, if that differs.
pub(super) fn judge(guard: &Guard, response: &Value, request: &Value) -> Option<Value> {
    let result = &response["result"];
    let mut changed: Option<Value> = None;
    // A client may take a response for that of a listing where the guard does not, by its id.
    let is_for_a_listing = request["method"].as_str().is_none_or(|method| method == "tools/list");
    if result["tools"].is_array() || is_for_a_listing && !result["tools"].is_null() {
        let entries = entries_of(&result["tools"]);
        let mut visible = guard.driver().visible_tools(&entries);
        if result["nextCursor"].is_null() {
            visible.extend(fuse::definitions(guard));
        }
        if visible != *entries {
            changed.insert(response.clone())["result"]["tools"] = visible.into();
        }
    }
    let decision = judge_instructions(&guard.policy, &exact::plain(&result["instructions"]));
    if decision.level != Level::Allow {
        guard.recorder.decision("instructions", "", &decision, json!({}));
        guard.driver().show_doubted("the server's instructions", &decision);
    }
    if guard.stops(&decision) {
        changed.get_or_insert_with(|| response.clone())["result"]["instructions"] =
            "toolcanary held this server's instructions back.".into();
    }
    changed
}

/// Takes the server's name from the first result that gives one.
pub(super) fn note_name(guard: &Guard, result: &Value) {
    let about = result.get("serverInfo").unwrap_or(&result["_meta"]["io.modelcontextprotocol/serverInfo"]);
    if let Some(name) = exact::plain(&about["name"]).as_str()
        && !guard.server.has_own_name()
    {
        guard.server.set_own_name(toolcanary_text::shorten(&guard.secrets.redact_name(name), 200));
    }
}
