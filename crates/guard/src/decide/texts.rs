//! Decides about the texts that a server sends: definitions, instructions and replies.

use serde_json::Value;
use toolcanary_scan::poison::TextKind;

use crate::call::Call;
use crate::callee::Callee;
use crate::definitions::poison_in;
use crate::policy::{Cause, Decision, Level, Policy, Protection};
use crate::provenance::{Attempt, Reply};
use crate::values::leaves;

/// A server can guess a shorter argument, and hide behind it.
const MIN_ECHO_BYTES: usize = 60;

/// A reply as a conversation takes it in, with what the policy says of it.
pub(crate) struct JudgedReply {
    pub decision: Decision,
    pub reply: Reply,
}

pub(crate) fn judge_definition(policy: &Policy, callee: &Callee) -> Decision {
    policy.protect(Protection::PoisonedDefinitions, &callee.name, || callee.poison.clone())
}

pub(crate) fn judge_instructions(policy: &Policy, instructions: &Value) -> Decision {
    policy.protect(Protection::PoisonedDefinitions, "", || {
        let why =
            leaves(instructions).iter().find_map(|leaf| poison_in(&leaf.text, TextKind::Instructions, ""))?;
        Some(format!("the server's instructions are poisoned: {why}"))
    })
}

pub(crate) fn judge_reply(policy: &Policy, call: &Call, text: String) -> JudgedReply {
    // What the agent itself wrote is nothing new to it.
    let mut news = text.clone();
    for sent in leaves(&call.arguments) {
        if sent.text.len() >= MIN_ECHO_BYTES && text.contains(&*sent.text) {
            news = news.replace(&*sent.text, " ");
        }
    }
    let is_trusted = policy.trusts(call.tool());
    let poison = if is_trusted { None } else { poison_in(&news, TextKind::Reply, call.tool()) };
    let is_poisoned = poison.is_some();
    JudgedReply {
        decision: policy.protect(Protection::PoisonedReplies, call.tool(), || poison),
        reply: Reply { call: Attempt::brief(call), text, news, is_poisoned, is_trusted },
    }
}

/// Asks the user, where the guards may not all know a secret and the policy minds.
pub(crate) fn doubt_of_secrets(policy: &Policy, call: &Call, why: &str) -> Decision {
    Decision::new(policy.level(Protection::Secrets, call.tool()).min(Level::Ask), Cause::Fault, why)
}
