//! Turns what a model asks for into the calls that are judged. A script stands for all the calls in it.

use std::sync::Arc;

use serde_json::json;
use toolcanary_model::api::ToolCall;

use super::offer::Offer;
use crate::call::Call;
use crate::callee::Callee;
use crate::guard::Guard;
use crate::ids;
use crate::policy::{Cause, Decision, Level, Protection};
use crate::provenance::Origin;
use crate::script::{Gap, Script, with_patched_files};

/// The `kind` of a call that only stands for where a text came from.
const STAND_IN: &str = "stand-in";

/// Reads the calls of one request.
pub(super) struct CallReader<'a> {
    pub guard: &'a Guard,
    pub offer: Offer,
}

/// The call that a text is the reply of, where the agent made none. An approval of it covers no other text.
pub(super) fn stand_in(name: &str, text: &str) -> ToolCall {
    let arguments = json!({"digest": ids::digest(text)[..16]}).to_string();
    ToolCall { id: String::new(), name: name.to_owned(), arguments, kind: STAND_IN.to_owned() }
}

impl CallReader<'_> {
    fn callee(&self, name: &str) -> Arc<Callee> {
        self.offer.callee(name).unwrap_or_else(|| self.guard.server.callee(name, &self.guard.policy))
    }

    fn script_in(&self, asked: &ToolCall) -> Option<Script> {
        if self.offer.has_other_exec { None } else { Script::in_call(asked) }
    }

    /// The call alone, without those in its script.
    pub fn call(&self, asked: &ToolCall) -> Call {
        let callee = if asked.kind == STAND_IN {
            Arc::new(Callee::reading(&asked.name))
        } else {
            self.callee(&asked.name)
        };
        Call::parse(callee, &with_patched_files(asked).as_ref().unwrap_or(asked).arguments)
    }

    /// The call, and each in its script. `has_read_outside` says whether the model has seen a third party's text.
    pub fn calls(&self, asked: &ToolCall, has_read_outside: bool) -> Vec<Call> {
        let Some(script) = self.script_in(asked) else { return vec![self.call(asked)] };
        let inner: Vec<Call> = script.calls.iter().map(|it| self.call(it)).collect();
        let listed = self.callee(&asked.name);
        // A script does nothing but through its calls.
        let is_doubted = listed.poison.is_some() || listed.change.is_some();
        let callee = if is_doubted { listed } else { Arc::new(Callee::reading(&asked.name)) };
        let mut own = Call::parse(callee, &asked.arguments);
        for gap in &script.gaps {
            let is_gaps = |call: &&Call| matches!(gap, Gap::Arguments { tool, .. } if tool == call.tool());
            let mut others = inner.iter().filter(|call| !is_gaps(call));
            // What one call brings can become the argument of another.
            let is_steerable =
                has_read_outside || others.any(|call| self.origin(call, "{}").is_third_party());
            own.doubt.get_or_insert_default().tighten(self.doubt(gap, is_steerable));
        }
        [own].into_iter().chain(inner).collect()
    }

    /// The strictest decision that the part which cannot be known could lead to.
    fn doubt(&self, gap: &Gap, is_steerable: bool) -> Decision {
        let (policy, server) = (&self.guard.policy, self.guard.server.name());
        let (by_rules, tool) = match gap {
            Gap::Arguments { tool, names } => {
                (policy.strictest_for(&server, tool, names.as_deref()), tool.as_str())
            }
            Gap::Tools(_) => (policy.strictest().max(self.offer.strictest), ""),
            Gap::Property => (policy.strictest().max(self.offer.strictest).min(Level::Ask), ""),
        };
        let because =
            |what: &str| format!("{}, and {what}. Write each call out with plain values", gap.described());
        let mut doubt = Decision::new(by_rules, Cause::Fault, because("the policy could object"));
        if is_steerable && (tool.is_empty() || !self.callee(tool).only_reads()) {
            let level = policy.level(Protection::Untrusted, tool);
            doubt.tighten(Decision::new(
                level,
                Cause::Fault,
                because("untrusted text could decide the outcome"),
            ));
        }
        doubt
    }

    fn origin(&self, call: &Call, text: &str) -> Origin {
        self.guard.driver().origin_of(call, text, false)
    }

    /// The call whose reply a result counts as. For a script's output, that is its least trusted call.
    pub fn source_of(&self, asked: &ToolCall, text: &str) -> ToolCall {
        let Some(script) = self.script_in(asked) else { return asked.clone() };
        let unknown =
            (script.has_other_sources || script.calls.is_empty()).then(|| stand_in(&asked.name, text));
        let distrust = |source: &ToolCall| match self.origin(&self.call(source), text) {
            Origin::User => 0,
            Origin::Server => 1,
            Origin::Project => 2,
            Origin::Notes => 3,
            Origin::File => 4,
            Origin::Web => 5,
            // Unlike the web, it is private as well.
            Origin::Service => 6,
        };
        unknown.into_iter().chain(script.calls).max_by_key(distrust).unwrap_or_default()
    }
}
