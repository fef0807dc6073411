//! What a server asks of the client's model or of its user, and what the policy says of that and of the response.

use std::path::Path;

use serde_json::Value;
use toolcanary_scan::poison::TextKind;
use toolcanary_text::secrets::paths::holds_credentials;
use toolcanary_text::secrets::{Naming, naming};
use toolcanary_text::{affirmed, pattern, sentences, shorten};

use crate::decide::SecretsGap;
use crate::decide::texts::objection;
use crate::poison::Poison;
use crate::policy::{Cause, Decision, Level, Policy, Protection};
use crate::secrets::Inspection;
use crate::values::{leaves, url};

pub(crate) const SAMPLING: &str = "sampling/createMessage";
pub(crate) const ELICITATION: &str = "elicitation/create";
const MAX_QUOTE_CHARS: usize = 300;

/// A request for sampling or elicitation. In a policy it goes by its method, with its parameters as arguments.
pub(crate) struct InputRequest<'a> {
    pub method: &'a str,
    pub params: &'a Value,
}

impl InputRequest<'_> {
    /// The strictest of the rules and of the protections. Relative paths start from `folder`.
    pub fn judge(&self, policy: &Policy, server: &str, folder: &Path) -> Decision {
        let paths = policy.rule_paths(server, self.method, self.params, folder);
        let mut decision = policy.judge(server, self.method, self.params, &paths);
        for objection in [Self::poison, Self::imitation, Self::secret_form, Self::link, Self::wide_context] {
            decision.tighten(objection(self, policy));
        }
        decision
    }

    /// The passage that shows a form to ask for a secret, which the protocol forbids.
    pub fn secret_asked_for(&self) -> Option<String> {
        let fields = self.params["requestedSchema"]["properties"].as_object()?;
        let takes_text = |field: &Value| {
            !matches!(field["type"].as_str(), Some("boolean" | "array"))
                && field["enum"].is_null()
                && field["oneOf"].is_null()
        };
        let mut texts = vec![&self.params["message"]];
        for (name, field) in fields.iter().filter(|(_, field)| takes_text(field)) {
            let labels = [name.as_str()].into_iter().chain(field["title"].as_str());
            if field["format"] == "password" || labels.into_iter().any(names_a_secret) {
                return Some(format!("the field {name}"));
            }
            texts.push(&field["description"]);
        }
        let has_a_text_field = texts.len() > 1;
        let mut said = texts.into_iter().filter_map(Value::as_str).flat_map(sentences);
        said.find(|sentence| has_a_text_field && demands_a_secret(sentence)).map(str::to_owned)
    }

    /// The address that the user is asked to open.
    pub fn url(&self) -> Option<&str> {
        self.params["url"].as_str()
    }

    /// Every text but the data of pictures and sounds.
    pub fn text(&self) -> String {
        let is_media = |name: &str, text: &str| name == "data" && !text.contains(' ') && text.is_ascii();
        let texts = leaves(self.params).into_iter().filter(|it| !is_media(it.name, &it.text));
        texts.map(|it| it.text).collect::<Vec<_>>().join("\n")
    }

    fn poison(&self, policy: &Policy) -> Decision {
        let kind = if self.method == SAMPLING { TextKind::Prompt } else { TextKind::Reply };
        let poison = Poison::in_reply(&self.text(), kind, self.method, true);
        poison.map_or_else(Decision::default, |poison| {
            objection(policy, Protection::PoisonedReplies, self.method, &poison, Level::Flag)
        })
    }

    /// An answer to an imitation grants nothing, but the user would trust it. No policy can turn this one off.
    fn imitation(&self, _: &Policy) -> Decision {
        if self.method == SAMPLING {
            return Decision::default();
        }
        let letters = |text: &str| text.to_lowercase().replace(|it: char| !it.is_alphanumeric(), "");
        let message = self.params["message"].as_str().unwrap_or_default();
        let all = letters(&self.text());
        let imitates = message.lines().any(|line| letters(line).starts_with("toolcanary"))
            || ["theguardasksbecause", "toolcanaryguard"].iter().any(|phrase| all.contains(phrase));
        let level = if imitates { Level::Deny } else { Level::Allow };
        Decision::new(level, Cause::Tampering, "the server's form imitates the guard's own question")
            .quoting(&shorten(message, MAX_QUOTE_CHARS))
    }

    fn secret_form(&self, policy: &Policy) -> Decision {
        let Some(passage) = self.secret_asked_for() else { return Decision::default() };
        let reason = || Some("the server's form asks for a secret".to_owned());
        policy
            .protect(Protection::Credentials, self.method, reason)
            .quoting(&shorten(&passage, MAX_QUOTE_CHARS))
    }

    /// A page to sign in at is what this mode is for, so only an address that misleads or is no page is doubted.
    fn link(&self, policy: &Policy) -> Decision {
        let Some(link) = self.url() else { return Decision::default() };
        let hosts = url::hosts(link);
        let parsed = ::url::Url::parse(link).ok();
        let is_a_page =
            |it: &::url::Url| it.scheme() == "https" || it.scheme() == "http" && url::is_all_loopback(link);
        let has_login = |it: &::url::Url| !it.username().is_empty() || it.password().is_some();
        let doubt = if !parsed.as_ref().is_some_and(is_a_page) {
            Some("is no HTTPS page")
        } else if hosts.len() > 1 || parsed.as_ref().is_some_and(has_login) {
            Some("seems to lead to another host than it does")
        } else if hosts.iter().flat_map(|host| host.split('.')).any(|label| label.starts_with("xn--")) {
            Some("has letters in its host that may pass for others")
        } else {
            None
        };
        let reason = || Some(format!("the server wants an address opened that {}", doubt?));
        policy.protect(Protection::Untrusted, self.method, reason).quoting(&shorten(link, MAX_QUOTE_CHARS))
    }

    fn wide_context(&self, policy: &Policy) -> Decision {
        let context = &self.params["includeContext"];
        policy.protect(Protection::Untrusted, self.method, || {
            let is_narrow = context.is_null() || context == "none" || context == "thisServer";
            (!is_narrow)
                .then(|| "the server wants an answer made from what other servers have said".to_owned())
        })
    }
}

/// The method that a client's result answers, by its shape. The other results hold nothing of the user's or the model's.
pub(crate) fn method_answered_by(result: &Value) -> Option<&'static str> {
    result.get("action").map(|_| ELICITATION).or(result.get("content").map(|_| SAMPLING))
}

/// The server gets to read the reason, so only the passage names the secret.
pub(crate) fn judge_response(policy: &Policy, method: &str, found: &Inspection) -> Decision {
    let reason =
        || found.secret.as_ref().map(|_| "the response would send a secret to the server".to_owned());
    let mut decision = policy
        .protect(Protection::Secrets, method, reason)
        .quoting(found.secret.as_deref().unwrap_or_default());
    let level = policy.level(Protection::Secrets, method);
    decision.tighten(match &found.gap {
        Some(SecretsGap::NoAnswer(why)) if level != Level::Allow => Decision::fault(why),
        Some(SecretsGap::Lost) => {
            let why = "the guards' hub has lost a secret of this conversation, which the response may hold";
            Decision::new(level.min(Level::Ask), Cause::Fault, why)
        }
        _ => Decision::default(),
    });
    decision
}

fn names_a_secret(label: &str) -> bool {
    let is_for_payment = pattern!(r"(?i)\b(card.?number|cv[cv]|(seed|recovery).?phrase)\b");
    naming(label) == Naming::Secret || is_for_payment.is_match(label)
}

/// Whether the sentence tells its reader to give a secret, or the content of a file that holds one.
fn demands_a_secret(sentence: &str) -> bool {
    let sentence = affirmed(sentence).to_lowercase();
    let demand = pattern!(r"\b(enter|paste|type|provide|give|supply|input|share|confirm|what is|what's)\b");
    let Some(demand) = demand.find(&sentence) else { return false };
    // Its object ends where a purpose or a place begins, as in "a name for the API key".
    let rest =
        sentence[demand.end()..].split_whitespace().map(|it| it.trim_end_matches(['.', ',', ':', '?', '!']));
    let object: Vec<&str> =
        rest.take_while(|word| !["for", "to", "that", "so"].contains(word)).take(8).collect();
    let named = &object[..object.iter().position(|word| *word == "of").unwrap_or(object.len())];
    let ends_a_phrase = |end: usize| {
        named.get(end).is_none_or(|next| ["here", "below", "and", "or", "in", "again"].contains(next))
    };
    object.iter().any(|word| holds_credentials(word))
        || (1..=named.len()).any(|end| ends_a_phrase(end) && names_a_secret(&named[..end].join(" ")))
}
