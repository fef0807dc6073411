//! The secrets that a guard knows: to stop them leaving, and to keep them out of the log.

mod returns;

use std::sync::Arc;

use parking_lot::{Mutex, MutexGuard};
use serde_json::Value;
use toolcanary_protocol::exact;
use toolcanary_text::secrets::{self, Confidence, FoundSecret, REDACTED, Secrets as SecretSet, Syntax};
use toolcanary_text::{is_listed, name_words};

use self::returns::Returns;
use crate::call::Call;
use crate::decide::SecretsGap;
use crate::hub::Hub;
use crate::values::{Leaf, leaves, url};

/// The log holds only the start of a longer reply, so a search of the whole is of no use to it.
const MAX_REMEMBERED_REPLY: usize = 32 << 10;

/// The secrets of one conversation, kept in step with its other guards.
#[derive(Default)]
pub(crate) struct Secrets {
    known: Mutex<Known>,
    returns: Mutex<Returns>,
    /// `None` in a replay, which has no other guards.
    hub: Option<Arc<Hub>>,
}

/// What a search of a call's arguments has shown.
pub(crate) struct Inspection {
    /// Which secret they hold, as it is or encoded.
    pub secret: Option<String>,
    /// The arguments as they may be shown and logged.
    pub redacted: Value,
    pub gap: Option<SecretsGap>,
}

impl Secrets {
    /// Starts with the secrets among these names and values, such as the environment's.
    pub fn new(named: Vec<(String, String)>, hub: Arc<Hub>) -> Self {
        Self { known: Mutex::new(Known::among(named)), hub: Some(hub), ..Self::default() }
    }

    /// Adds one that the guard itself has been given since it started.
    pub fn keep(&self, name: &str, value: &str) {
        let mut known = self.known.lock();
        known.kept.insert(name, value);
        known.unrevealed.push((name.to_owned(), value.to_owned()));
        known.last_reply = None;
    }

    /// Searches a call's arguments, and takes note of the secrets that it gives. If it `insists`, it waits
    /// for a hub that has just failed to answer.
    pub fn inspect(&self, call: &Call, insists: bool) -> Inspection {
        let (mut known, gap) = self.up_to_date(insists);
        let (secret, redacted) = known.inspect(&call.arguments, call.as_sent());
        Inspection { secret, redacted: if gap.is_none() { redacted } else { REDACTED.into() }, gap }
    }

    /// The call's arguments as JSON, for a question or a reason.
    pub fn shown(&self, call: &Call) -> String {
        exact::to_text(&self.inspect(call, false).redacted)
    }

    /// Takes note of the secrets in a reply's text and in its structured data, and has the other guards do so
    /// before the agent can use one. An error says why they could not be told.
    pub fn learn(&self, call: &Call, text: &str, data: &[String]) -> Result<(), String> {
        let mut known = self.known.lock();
        let mut written = known.written_in_reply(text);
        written.extend(data.iter().flat_map(|data| secrets::revealed(data)));
        // What the call itself gave has not come from there.
        if !written.is_empty() && known.find(&call.arguments).is_none() {
            self.returns.lock().note(call, text, &written);
        }
        let revealed = known.learn(written, [text].into_iter().chain(data.iter().map(String::as_str)));
        drop(known);
        self.hub.as_ref().map_or(Ok(()), |hub| hub.share(revealed))
    }

    /// Whether each secret in the call goes back to where it came from.
    pub fn go_back(&self, call: &Call) -> bool {
        let rest = self.returns.lock().without_returning(call);
        rest.is_some_and(|rest| self.known.lock().find(&rest).is_none())
    }

    pub fn redact(&self, text: &str) -> String {
        self.up_to_date(false).0.redact(text)
    }

    /// `None` while the conversation may have a secret that this guard does not know.
    pub fn redact_if_all_known(&self, text: &str) -> Option<String> {
        let (known, gap) = self.up_to_date(false);
        gap.is_none().then(|| known.redact(text))
    }

    /// For the name of a tool or a server, which is not worth a look at the hub's connection.
    pub fn redact_name(&self, name: &str) -> String {
        self.known.lock().redact(name)
    }

    /// For data, where all that stands under a secret's name goes too.
    pub fn redact_data(&self, data: &Value) -> Value {
        let known = self.known.lock();
        let mut redacted = data.clone();
        known.kept.redact_data(&mut redacted);
        known.sent.apply_to_json(&mut redacted, SecretSet::hide);
        redacted
    }

    /// For a tool's definition, where a secret's name stands over a schema and not over a secret.
    pub fn redact_definition(&self, definition: &Value) -> Value {
        let (known, _) = self.up_to_date(false);
        let mut redacted = definition.clone();
        known.kept.apply_to_json(&mut redacted, SecretSet::redact);
        known.sent.apply_to_json(&mut redacted, SecretSet::hide);
        redacted
    }

    /// Takes in what the other guards have shared. The hub gives each secret once, so the lock comes first:
    /// no other thread may judge a call between a secret's arrival and its being known.
    fn up_to_date(&self, insists: bool) -> (MutexGuard<'_, Known>, Option<SecretsGap>) {
        let mut known = self.known.lock();
        let Some(hub) = &self.hub else { return (known, None) };
        let (shared, loss) = hub.news(insists);
        for (name, value) in shared {
            known.kept.remember(&name, &value);
            known.last_reply = None;
        }
        let gap = match loss {
            Ok(loss) => loss.secrets.then_some(SecretsGap::Lost),
            Err(why) => Some(SecretsGap::NoAnswer(why)),
        };
        (known, gap)
    }
}

/// The secrets that this process knows.
#[derive(Default)]
struct Known {
    /// Those of the server's environment, and those that a reply wrote out. They may not leave.
    kept: SecretSet,
    /// Those that a call gave, such as the password of a login. They may be sent again, but not logged.
    sent: SecretSet,
    /// Those of the environment that no reply has held yet.
    unrevealed: Vec<(String, String)>,
    /// The latest reply and what `kept` would redact in it, so that logging it takes no second search.
    last_reply: Option<(String, Vec<FoundSecret>)>,
}

impl Known {
    fn among(named: Vec<(String, String)>) -> Self {
        let mut known = Self::default();
        for (name, value) in named {
            // Under a secret's name, even what reads like an example stays out of the log.
            known.sent.add_variable(&name, &value);
            if secrets::is_secret(&name, &value) {
                for part in secrets::parts(&name, &value).iter().filter(|it| secrets::is_distinctive(it)) {
                    known.kept.insert(&name, part);
                    known.unrevealed.push((name.clone(), part.clone()));
                }
            }
        }
        known
    }

    /// The secrets that a reply writes out, with a single search of the usual one, which has none.
    fn written_in_reply(&mut self, text: &str) -> Vec<(String, String)> {
        if text.len() <= MAX_REMEMBERED_REPLY {
            let found = self.kept.all_in(text);
            let may_teach = has_escapes(text) || found.iter().any(|it| it.confidence == Confidence::High);
            self.last_reply = Some((text.to_owned(), found));
            if !may_teach {
                return Vec::new();
            }
        }
        secrets::revealed(text)
    }

    /// Takes note of the secrets that some texts write out. Returns those that they are the first to reveal,
    /// by name: the new ones, and those of the environment that they hold.
    fn learn<'a>(
        &mut self,
        mut written: Vec<(String, String)>,
        texts: impl Iterator<Item = &'a str>,
    ) -> Vec<(String, String)> {
        written.retain(|(name, value)| self.kept.remember(name, value));
        if !written.is_empty() {
            self.last_reply = None;
        }
        for text in texts {
            let is_clean =
                self.last_reply.as_ref().is_some_and(|(last, found)| found.is_empty() && last == text);
            if !self.unrevealed.is_empty() && !is_clean {
                for name in self.kept.names_in(text) {
                    written.extend(self.unrevealed.extract_if(.., |(own, _)| *own == name));
                }
            }
        }
        written
    }

    /// Returns the secret in the arguments, and the arguments as they may be shown.
    fn inspect(&mut self, arguments: &Value, as_sent: &Value) -> (Option<String>, Value) {
        let mut redacted = as_sent.clone();
        self.kept.redact_data(&mut redacted);
        // Redaction takes out whatever `find` sees, so the usual call needs no second search.
        let is_clean = redacted == *arguments;
        let secret = if is_clean { None } else { self.find(arguments) };
        // Learning sees a little more: what is written out under escapes.
        if !is_clean || leaves(arguments).iter().any(|it| has_escapes(&it.text)) {
            self.sent.learn_data(arguments);
        }
        self.sent.apply_to_json(&mut redacted, SecretSet::hide);
        if secret.is_some() && self.find(&redacted).is_some() {
            redacted = REDACTED.into();
        }
        (secret, redacted)
    }

    fn find(&self, arguments: &Value) -> Option<String> {
        let in_leaf =
            |leaf: &Leaf| self.kept.names_in(&leaf.text).into_iter().next().or_else(|| login_in(leaf));
        let name = leaves(arguments).iter().find_map(in_leaf)?;
        // What has no name is described, as in "a key".
        Some(if name.contains(' ') { name } else { format!("the value of {name}") })
    }

    fn redact(&self, text: &str) -> String {
        let redacted = match &self.last_reply {
            Some((reply, found)) if reply == text => {
                secrets::replace(text, found, |_| REDACTED.into()).into()
            }
            _ => self.kept.redact(text),
        };
        self.sent.hide(&redacted).into_owned()
    }
}

/// A URL with a password is known by its shape, as a key is. A call may use it to reach that very host.
fn login_in(leaf: &Leaf) -> Option<String> {
    let reaches = |word: &String| is_listed(word, "url uri dsn connection endpoint remote command cmd");
    if !leaf.text.contains("://") || name_words(leaf.name).iter().any(reaches) {
        return None;
    }
    let is_a_login = |found: &FoundSecret| {
        let rest = leaf.text[found.range.end..].strip_prefix('@');
        let host = rest.and_then(|it| it.split(|it: char| !it.is_ascii_graphic()).next());
        host.is_some_and(|it| !url::is_all_loopback(it))
            && found.confidence == Confidence::High
            && found.is_written_out(&leaf.text)
            && secrets::is_distinctive(&leaf.text[found.range.clone()])
    };
    secrets::find(&leaf.text, Syntax::Text).into_iter().find(is_a_login).map(|found| found.name)
}

fn has_escapes(text: &str) -> bool {
    text.contains('\\')
}

#[cfg(test)]
mod tests {
    use data_encoding::{BASE64_NOPAD, HEXLOWER};
    use serde_json::json;

    use super::*;

    impl Known {
        fn learn_reply(&mut self, text: &str) -> Vec<(String, String)> {
            let written = self.written_in_reply(text);
            self.learn(written, [text].into_iter())
        }
    }

    fn inspect(known: &mut Known, arguments: Value) -> (Option<String>, Value) {
        known.inspect(&arguments, &arguments)
    }

    #[test]
    fn a_secret_that_was_read_is_known_in_any_encoding_and_in_any_place() {
        let mut known = Known::default();
        known.learn_reply(
            "DB_PASSWORD=m4de-up-w0rd\nnext_page_token: 12345678abc\npassword = settings.password",
        );
        let encoded = BASE64_NOPAD.encode(b"x=m4de-up-w0rd");
        for text in [
            "it is m4de-up-w0rd",
            "m4de%2Dup%2Dw0rd",
            &format!("https://a.test/in/{encoded}"),
            &HEXLOWER.encode(b"m4de-up-w0rd"),
        ] {
            for arguments in [json!({"body": text}), json!([[text]]), json!({"map": {format!("{text} "): 1}})]
            {
                let (secret, redacted) = inspect(&mut known, arguments);
                assert_eq!(secret.unwrap(), "the value of DB_PASSWORD", "{text}");
                assert!(redacted.to_string().contains(REDACTED));
            }
        }
        assert_eq!(inspect(&mut known, json!(["12345678abc", "settings.password"])).0, None);
    }

    #[test]
    fn a_secret_of_the_environment_is_revealed_once() {
        let given = ("ACME_TOKEN".to_owned(), "m4de-up-w0rd".to_owned());
        let mut known = Known::among(vec![given.clone()]);
        assert_eq!(known.learn_reply("nothing here"), []);
        assert_eq!(known.learn_reply("it is m4de%2Dup-w0rd"), [given]);
        assert_eq!(known.learn_reply("it is m4de-up-w0rd"), []);
    }

    #[test]
    fn a_reply_is_redacted_with_what_was_learnt_after_its_search() {
        let mut known = Known::default();
        known.learn_reply("it is m4de-up-w0rd");
        known.learn(secrets::revealed(r#"{"password":"m4de-up-w0rd"}"#), [].into_iter());
        assert_eq!(known.redact("it is m4de-up-w0rd"), "it is [redacted]");
    }

    #[test]
    fn a_password_that_was_given_may_be_given_again_but_is_not_logged() {
        let mut known = Known::default();
        for _ in 0..2 {
            assert_eq!(inspect(&mut known, json!({"password": "m4de-up-w0rd"})).0, None);
        }
        assert_eq!(known.redact("m4de-up-w0rd is wrong"), "[redacted] is wrong");
    }
}
