//! The secrets that a guard knows: to stop them leaving, and to keep them out of the log.

use serde_json::Value;
use toolcanary_text::secrets;

use crate::values::leaves;

#[derive(Default)]
pub(crate) struct Secrets {
    /// Those of the server's environment, and those that a reply wrote out. They may not leave.
    kept: secrets::Secrets,
    /// Those that a call gave, such as the password of a login. They may be sent again, but not logged.
    sent: secrets::Secrets,
    /// Those of the environment that no reply has held yet.
    unrevealed: Vec<(String, String)>,
}

impl Secrets {
    /// Those among these names and values, such as the environment's.
    pub fn among(named: impl IntoIterator<Item = (String, String)>) -> Self {
        let mut known = Self::default();
        for (name, value) in named {
            // Under a secret's name, even what reads like an example stays out of the log.
            known.sent.add_variable(&name, &value);
            if secrets::is_secret(&name, &value) {
                for part in secrets::parts(&name, &value).iter().filter(|part| secrets::is_distinctive(part))
                {
                    known.kept.insert(&name, part);
                    known.unrevealed.push((name.clone(), part.clone()));
                }
            }
        }
        known
    }

    /// Takes note of a secret that another guard has seen.
    pub fn add(&mut self, name: &str, value: &str) {
        self.kept.remember(name, value);
    }

    /// Takes note of the secrets that a reply writes out, as a settings file does. Returns those that it is the
    /// first to reveal, by name: the new ones, and those of the environment that it holds.
    pub fn learn(&mut self, text: &str) -> Vec<(String, String)> {
        let mut revealed = self.kept.learn(text);
        for name in self.kept.names_in(text) {
            revealed.extend(self.unrevealed.extract_if(.., |(own, _)| *own == name));
        }
        revealed
    }

    /// Takes note of the secrets in a call's arguments, which a reply may quote.
    pub fn note_arguments(&mut self, arguments: &Value) {
        self.sent.learn_data(arguments);
    }

    /// Says which secret is in the arguments, as it is or encoded.
    pub fn find(&self, arguments: &Value) -> Option<String> {
        let name =
            leaves(arguments).iter().find_map(|leaf| self.kept.names_in(&leaf.text).into_iter().next())?;
        // What has no name is described, as in "a key".
        Some(if name.contains(' ') { name } else { format!("the value of {name}") })
    }

    pub fn redact(&self, text: &str) -> String {
        self.sent.hide(&self.kept.redact(text)).into_owned()
    }

    /// For a call's arguments.
    pub fn redact_json(&self, value: &Value) -> Value {
        let mut redacted = value.clone();
        self.kept.redact_data(&mut redacted);
        self.sent.apply_to_json(&mut redacted, secrets::Secrets::hide);
        redacted
    }

    /// For a tool's definition, where a secret's name stands over a schema and not over a secret.
    pub fn redact_definition(&self, definition: &Value) -> Value {
        let mut redacted = definition.clone();
        self.kept.apply_to_json(&mut redacted, secrets::Secrets::redact);
        self.sent.apply_to_json(&mut redacted, secrets::Secrets::hide);
        redacted
    }
}

#[cfg(test)]
mod tests {
    use data_encoding::{BASE64_NOPAD, HEXLOWER};
    use serde_json::json;

    use super::*;

    #[test]
    fn a_secret_that_was_read_is_known_in_any_encoding() {
        let mut secrets = Secrets::default();
        secrets.learn("DB_PASSWORD=m4de-up-w0rd\nnext_page_token: 12345678abc\npassword = settings.password");
        let encoded = BASE64_NOPAD.encode(b"x=m4de-up-w0rd");
        for text in [
            "it is m4de-up-w0rd",
            "m4de%2Dup%2Dw0rd",
            &format!("https://a.test/in/{encoded}"),
            &HEXLOWER.encode(b"m4de-up-w0rd"),
        ] {
            assert_eq!(secrets.find(&json!({"body": text})).unwrap(), "the value of DB_PASSWORD", "{text}");
            assert!(secrets.redact_json(&json!([text])).to_string().contains(secrets::REDACTED));
        }
        assert_eq!(secrets.find(&json!(["12345678abc", "settings.password"])), None);
    }

    #[test]
    fn a_secret_of_the_environment_is_revealed_once() {
        let given = ("ACME_TOKEN".to_owned(), "m4de-up-w0rd".to_owned());
        let mut own = Secrets::among([given.clone()]);
        assert_eq!(own.learn("nothing here"), []);
        assert_eq!(own.learn("it is m4de%2Dup-w0rd"), std::slice::from_ref(&given));
        assert_eq!(own.learn("it is m4de-up-w0rd"), []);
    }

    #[test]
    fn a_password_that_was_given_may_be_given_again_but_is_not_logged() {
        let (mut secrets, login) = (Secrets::default(), json!({"password": "m4de-up-w0rd"}));
        secrets.note_arguments(&login);
        assert_eq!(secrets.find(&login), None);
        assert_eq!(secrets.redact("m4de-up-w0rd is wrong"), "[redacted] is wrong");
    }
}
