//! Finds secrets in what leaves, and keeps them out of the log.

use std::borrow::Cow;
use std::collections::VecDeque;

use data_encoding::{BASE64_NOPAD, HEXLOWER_PERMISSIVE};
use serde_json::Value;
use toolcanary_scan::{is_secret, key_shapes};
use toolcanary_text::pattern;

use crate::values::{leaves, percent_decoded};

/// A shorter value turns up in ordinary text by chance.
const SHORTEST: usize = 8;
const MOST_SEEN: usize = 256;
const SHORTEST_ENCODED: usize = 12;
const REDACTED: &str = "[redacted]";

/// Each with its name.
#[derive(Default)]
pub(crate) struct Secrets {
    given: Vec<(String, String)>,
    seen: VecDeque<(String, String)>,
}

impl Secrets {
    /// Those among these names and values, such as the environment's.
    pub fn among(named: impl IntoIterator<Item = (String, String)>) -> Self {
        let secret = named
            .into_iter()
            .filter(|(name, value)| !["PWD", "OLDPWD"].contains(&name.as_str()) && is_secret(name, value));
        let bare = |(name, value): (String, String)| {
            let password = pattern!(r"://[^/:@ ]*:([^/ ]+)@|^(?i-u:bearer|basic|token) +(.+)")
                .captures(&value)
                .map(|it| it.extract::<1>().1[0].to_owned());
            (name, password.unwrap_or(value))
        };
        Self {
            given: secret.map(bare).filter(|(_, value)| value.len() >= SHORTEST).collect(),
            seen: VecDeque::new(),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.given.is_empty() && self.seen.is_empty()
    }

    /// Takes note of the secrets that a reply spells out, as a settings file does.
    pub fn learn(&mut self, text: &str) {
        for (name, value) in assignments(text) {
            if self.seen.iter().all(|(_, known)| known != value) {
                self.seen.truncate(MOST_SEEN - 1);
                self.seen.push_front((name.to_owned(), value.to_owned()));
            }
        }
    }

    /// Says which secret is in the arguments, as it is or encoded.
    pub fn find(&self, arguments: &Value) -> Option<String> {
        leaves(arguments).iter().filter(|leaf| leaf.text.len() >= SHORTEST).find_map(|leaf| {
            self.find_in(&leaf.text)
                .or_else(|| decodings(&leaf.text).iter().find_map(|text| self.find_in(text)))
        })
    }

    fn find_in(&self, text: &str) -> Option<String> {
        let known = self.given.iter().chain(&self.seen).find(|(_, value)| text.contains(value.as_str()));
        let shaped = || {
            (key_shapes().find_iter(text).any(|key| !key.as_str().contains("EXAMPLE"))
                || text.contains(" PRIVATE KEY-----"))
            .then(|| "a key".to_owned())
        };
        known.map(|(name, _)| format!("the value of {name}")).or_else(shaped)
    }

    pub fn redact(&self, text: &str) -> String {
        let known = self
            .given
            .iter()
            .chain(&self.seen)
            .map(|(_, value)| value.as_str())
            .chain(assignments(text).map(|(_, value)| value));
        let mut redacted = known
            .filter(|value| text.contains(value))
            .fold(Cow::from(text), |text, value| text.replace(value, REDACTED).into());
        let others = pattern!(
            r"-----BEGIN [A-Z ]*PRIVATE KEY-----[^-]*|://[^/:@ ]*:[^/ ]+@|(?i-u:bearer|basic) [A-Za-z0-9._~+/=-]{16,}"
        );
        for shape in [key_shapes(), others] {
            if let Cow::Owned(changed) = shape.replace_all(&redacted, REDACTED) {
                redacted = changed.into();
            }
        }
        redacted.into_owned()
    }

    /// `name` is the property that it stands under.
    pub fn redact_json(&self, name: &str, value: &Value) -> Value {
        match value {
            Value::String(text) if may_name_a_secret(name) && is_secret(name, text) => REDACTED.into(),
            Value::String(text) if decodings(text).iter().any(|decoded| self.find_in(decoded).is_some()) => {
                REDACTED.into()
            }
            Value::String(text) => self.redact(text).into(),
            Value::Array(items) => items.iter().map(|item| self.redact_json(name, item)).collect(),
            Value::Object(fields) => Value::Object(
                fields.iter().map(|(key, field)| (self.redact(key), self.redact_json(key, field))).collect(),
            ),
            other => other.clone(),
        }
    }
}

/// A page's token and a record's key are not secrets.
fn may_name_a_secret(name: &str) -> bool {
    pattern!(r"(?i-u)secret|passw|passphrase|credential|authorization|(api|access|private|auth|refresh|bot|session|signing)[ _-]?(key|token)|(?-i:[A-Z]_(KEY|TOKEN|PASS|PAT)$)|^token$").is_match(name)
}

fn assignments(text: &str) -> impl Iterator<Item = (&str, &str)> {
    let assignment = pattern!(
        r#"(?i-u)([\w.-]{0,40}(?:key|token|secret|password|passwd|pass|pat))\\?["']?[ \t]*[=:][ \t]*\\?["']?([\w!#%&*+./=?@^~$-]{8,200})"#
    );
    let pairs =
        assignment.captures_iter(text).map(|found| found.extract::<2>().1).map(|[name, value]| (name, value));
    // Source code assigns other variables to these names.
    pairs.filter(|(name, value)| {
        may_name_a_secret(name) && value.contains(|it: char| it.is_ascii_digit()) && is_secret(name, value)
    })
}

fn decodings(text: &str) -> Vec<String> {
    let mut decoded = Vec::from_iter(text.contains('%').then(|| percent_decoded(text)));
    let is_encoded = |byte: &u8| byte.is_ascii_alphanumeric() || b"+/-_".contains(byte);
    let runs = text.as_bytes().split(|byte| !is_encoded(byte)).filter(|run| run.len() >= SHORTEST_ENCODED);
    // In a URL, a slash may be either a letter of the code or the end of it.
    for run in runs.flat_map(|run| {
        run.split(|byte| *byte == b'/')
            .filter(move |part| (SHORTEST_ENCODED..run.len()).contains(&part.len()))
            .chain([run])
    }) {
        let mut standard: Vec<u8> = run
            .iter()
            .map(|byte| match byte {
                b'-' => b'+',
                b'_' => b'/',
                other => *other,
            })
            .collect();
        standard.resize(run.len().next_multiple_of(4), b'A');
        let bytes = HEXLOWER_PERMISSIVE.decode(run).or_else(|_| BASE64_NOPAD.decode(&standard));
        decoded.extend(
            bytes
                .ok()
                .filter(|bytes| bytes.iter().take(8).all(u8::is_ascii))
                .map(|bytes| String::from_utf8_lossy(&bytes).into_owned()),
        );
    }
    decoded
}

#[cfg(test)]
mod tests {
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
            &HEXLOWER_PERMISSIVE.encode(b"m4de-up-w0rd"),
        ] {
            assert_eq!(secrets.find(&json!({"body": text})).unwrap(), "the value of DB_PASSWORD", "{text}");
            assert!(secrets.redact_json("", &json!([text])).to_string().contains(REDACTED));
        }
        assert_eq!(secrets.find(&json!(["12345678abc", "settings.password"])), None);
    }
}
