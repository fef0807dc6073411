//! Puts a call before every protection. The proxy, the gateway and a replay all decide here.

use std::path::Path;

use serde_json::Value;

use crate::callee::Callee;
use crate::decision::{Decision, Level};
use crate::policy::{Policy, Protection};
use crate::provenance::{Attempt, Opinion, Reply};
use crate::secrets::Secrets;
use crate::tally::Tally;

/// A server can guess a shorter argument, and hide behind it.
const SHORTEST_ECHO: usize = 60;

pub(crate) struct Judge<'a> {
    pub policy: &'a Policy,
    pub server: &'a str,
    /// The server is on another machine, so nothing that it is given stays on this one.
    pub is_remote: bool,
    /// Where relative paths start.
    pub folder: &'a Path,
    pub secrets: &'a Secrets,
    pub tally: &'a Tally,
    /// The digests of changed definitions that the user has accepted.
    pub accepted: &'a [String],
}

impl Judge<'_> {
    /// `consult` asks the conversation. Its error says why it cannot be asked, and what to do.
    pub fn decide(
        &self,
        callee: &Callee,
        arguments: &Value,
        consult: impl FnOnce(&Attempt) -> Result<Opinion, String>,
    ) -> (Decision, Opinion) {
        let (policy, tool) = (self.policy, callee.name.as_str());
        let mut decision = policy.judge(self.server, callee, arguments, self.folder);
        decision.tighten(self.tally.judge(policy, tool, size_of(arguments)));
        decision.tighten(policy.protect(Protection::PoisonedDefinitions, tool, || {
            Some(format!("its definition counts as poisoned: {}", callee.poison.as_ref()?))
        }));
        decision.tighten(policy.protect(Protection::ChangedDefinitions, tool, || {
            callee.changed_to.as_ref().filter(|digest| !self.accepted.contains(digest)).map(|digest| {
                format!("its definition is not the one that was pinned (it is now {digest:.12})")
            })
        }));
        let is_needed = [Protection::Untrusted, Protection::StaleWrites]
            .iter()
            .any(|it| policy.level(*it, tool) != Level::Allow);
        let opinion = if is_needed && Attempt::has_consequences(callee, arguments) {
            consult(&Attempt::new(callee, arguments))
        } else {
            Ok(Opinion::default())
        };
        let opinion = opinion.unwrap_or_else(|why| {
            decision.tighten(Decision::new(Level::Deny, "fault", why));
            Opinion::default()
        });
        // Whatever a tool is called, its arguments reach a server.
        let secret = self.secrets.find(arguments);
        decision.has_secret = secret.is_some();
        decision.tighten(policy.protect(Protection::Untrusted, tool, || {
            let reason = opinion.untrusted.clone()?;
            // It may quote a value in lower case and cut short, where no redaction would know the secret.
            Some(if secret.is_some() {
                "untrusted text may have chosen this call".to_owned()
            } else {
                reason
            })
        }));
        decision.tighten(policy.protect(Protection::Secrets, tool, || {
            secret
                .filter(|_| self.is_remote || !callee.stays_local(arguments, self.folder))
                .map(|secret| format!("it would send {secret} away"))
        }));
        (decision, opinion)
    }
}

/// Whether a listed tool is to be kept from the model.
pub(crate) fn judge_definition(policy: &Policy, callee: &Callee) -> Decision {
    policy.protect(Protection::PoisonedDefinitions, &callee.name, || callee.poison.clone())
}

pub(crate) fn size_of(arguments: &Value) -> u64 {
    crate::values::leaves(arguments).iter().map(|leaf| leaf.text.len() as u64).sum()
}

/// What to do with a reply, and the reply as a conversation takes it in.
pub(crate) fn judge_reply(
    policy: &Policy,
    callee: &Callee,
    arguments: &Value,
    text: String,
) -> (Decision, Reply) {
    let (tool, is_trusted) =
        (callee.name.as_str(), policy.settings(&callee.name).is_some_and(|it| it.trusted));
    // What the agent itself wrote is nothing new to it.
    let sent = crate::values::leaves(arguments);
    let long = sent.iter().filter(|leaf| leaf.text.len() >= SHORTEST_ECHO && text.contains(&*leaf.text));
    let news = long.fold(text.clone(), |text, leaf| text.replace(&*leaf.text, " "));
    let poison = (!is_trusted)
        .then(|| crate::definitions::poison_in(&news, toolcanary_scan::poison::Kind::Reply, tool))
        .flatten();
    let decision = policy.protect(Protection::PoisonedReplies, tool, || poison.clone());
    (
        decision,
        Reply {
            call: Attempt::brief(callee, arguments),
            text,
            news,
            is_poisoned: poison.is_some(),
            is_trusted,
        },
    )
}
