//! Decides about the texts that a server sends: definitions, instructions and replies.

use serde_json::Value;
use toolcanary_scan::poison::TextKind;

use crate::call::Call;
use crate::callee::Callee;
use crate::effect::{Effect, is_agents_instructions};
use crate::poison::Poison;
use crate::policy::{Cause, Decision, Level, Policy, Protection};
use crate::provenance::{MadeCall, Origin, Reply};
use crate::values::leaves;

/// A server can guess a shorter argument, and hide behind it.
const MIN_ECHO_BYTES: usize = 60;

/// A reply as a conversation takes it in, with what the policy says of it.
pub(crate) struct JudgedReply {
    pub decision: Decision,
    pub reply: Reply,
    /// The server said that the call failed.
    pub is_error: bool,
}

/// A tool is removed only on strong evidence, unless a policy names the level. Otherwise it is asked about.
pub(crate) fn judge_definition(policy: &Policy, callee: &Callee) -> Decision {
    let Some(poison) = &callee.poison else { return Decision::default() };
    objection(policy, Protection::PoisonedDefinitions, &callee.name, poison, Level::Ask)
}

/// Instructions have no call that could be asked about, so weak evidence only flags them.
pub(crate) fn judge_instructions(policy: &Policy, instructions: &Value) -> Decision {
    let found = leaves(instructions).into_iter().filter_map(|it| Poison::in_instructions(&it.text));
    let Some(mut poison) = found.max_by_key(|it| it.is_certain) else { return Decision::default() };
    poison.reason = format!("the server's instructions are poisoned: {}", poison.reason);
    objection(policy, Protection::PoisonedDefinitions, "", &poison, Level::Flag)
}

/// A reply is held back only on strong evidence, unless a policy names the level.
pub(crate) fn judge_reply(
    policy: &Policy,
    call: &Call,
    effect: &Effect,
    origin: Origin,
    text: String,
) -> JudgedReply {
    // What the agent itself wrote is nothing new to it.
    let mut news = text.clone();
    for sent in leaves(&call.arguments) {
        if sent.text.len() >= MIN_ECHO_BYTES && text.contains(&*sent.text) {
            news = news.replace(&*sent.text, " ");
        }
    }
    let paths = || effect.values.iter().map(|(_, value)| value.to_lowercase());
    let is_for_agents = paths().any(|it| it.len() < 1024 && is_agents_instructions(&it));
    let kind = if is_for_agents { TextKind::Skill } else { TextKind::Reply };
    let is_third_partys = origin.is_third_party() && !is_for_agents;
    let is_strict = policy.sets(Protection::PoisonedReplies);
    let poison = if origin == Origin::User {
        None
    } else {
        Poison::in_reply(&news, kind, call.tool(), is_third_partys)
    };
    let poison = poison.filter(|it| it.is_certain || is_third_partys || is_strict);
    let decision = poison.as_ref().map_or_else(Decision::default, |poison| {
        objection(policy, Protection::PoisonedReplies, call.tool(), poison, Level::Flag)
    });
    let is_poisoned = poison.is_some();
    let reply =
        Reply { call: MadeCall::new(call, effect), text, news, origin, is_poisoned, ..Reply::default() };
    JudgedReply { decision, reply, is_error: false }
}

/// Weak evidence leads to no more than `if_weak`, unless a policy names the protection's level.
pub(crate) fn objection(
    policy: &Policy,
    protection: Protection,
    tool: &str,
    poison: &Poison,
    if_weak: Level,
) -> Decision {
    let most = if poison.is_certain || policy.sets(protection) { Level::Deny } else { if_weak };
    let level = policy.level(protection, tool).min(most);
    Decision::new(level, Cause::Protection(protection), &poison.reason).quoting(&poison.quote)
}

/// Asks the user, where the guards may not all know a secret and the policy minds.
pub(crate) fn doubt_of_secrets(policy: &Policy, call: &Call, why: &str) -> Decision {
    Decision::new(policy.level(Protection::Secrets, call.tool()).min(Level::Ask), Cause::Fault, why)
}
