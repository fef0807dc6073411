//! Judges a server's list of tools and its instructions.

use serde_json::{Value, json};
use toolcanary_protocol::exact;
use toolcanary_scan::poison::Kind;

use super::Session;
use crate::decision::{Decision, Level};
use crate::definitions::{entries_of, poison_in};
use crate::policy::Protection;
use crate::values::leaves;

impl Session {
    /// The response without what is poisoned and with the fused tools, if that differs.
    pub(super) fn judge_listing(&self, response: &Value, request: &Value) -> Option<Value> {
        let (guard, result) = (&self.guard, &response["result"]);
        let mut changed: Option<Value> = None;
        // A client may take a response for that of a listing where the guard does not, by its id.
        let is_for_a_listing = request["method"].as_str().is_none_or(|method| method == "tools/list");
        if result["tools"].is_array() || is_for_a_listing && !result["tools"].is_null() {
            let entries = entries_of(&result["tools"]);
            let is_kept = |decision: &Decision| !guard.stops(decision) || decision.level == Level::Ask;
            let mut kept: Vec<Value> = entries
                .iter()
                .zip(guard.list(&entries))
                .filter(|(_, decision)| is_kept(decision))
                .map(|(tool, _)| tool.clone())
                .collect();
            if result["nextCursor"].is_null() {
                kept.extend(self.fused_tools());
            }
            if kept != *entries {
                changed.insert(response.clone())["result"]["tools"] = kept.into();
            }
        }
        let instructions = exact::plain(&result["instructions"]);
        let poison =
            || leaves(&instructions).iter().find_map(|leaf| poison_in(&leaf.text, Kind::Instructions, ""));
        let mut decision = guard.policy.protect(Protection::PoisonedDefinitions, "", poison);
        if decision.level != Level::Allow {
            decision.reason = format!("the server's instructions are poisoned: {}", decision.reason);
            guard.record_or_warn("instructions", guard.described("", &decision, json!({})));
        }
        if guard.stops(&decision) {
            changed.get_or_insert_with(|| response.clone())["result"]["instructions"] =
                "toolcanary held this server's instructions back.".into();
        }
        changed
    }
}
