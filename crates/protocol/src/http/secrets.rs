//! Keeps what the user gave out of a server's errors, which may quote the credential that they refuse.

use serde_json::Value;

/// A shorter value is no secret, and would match by chance.
const MIN_SECRET_BYTES: usize = 6;
/// Enough for a framework's reason or the title of an error page.
const MAX_EXCERPT_BYTES: usize = 300;

/// The values of the user's headers, and those in the URL's query.
pub(super) struct Secrets {
    in_headers: Vec<String>,
    in_query: Vec<String>,
}

impl Secrets {
    pub(super) fn new(headers: &[(String, String)], url: &str) -> Secrets {
        let values = headers.iter().map(|(_, value)| value.trim());
        // The last word is the token of `Bearer TOKEN`.
        let in_headers = values.flat_map(|value| [value, value.rsplit(' ').next().unwrap_or(value)]);
        let (_, query) = url.trim().split_once('?').unwrap_or_default();
        let in_query = query.split('&').filter_map(|pair| pair.splitn(2, '=').last());
        Secrets { in_headers: long_enough(in_headers), in_query: long_enough(in_query) }
    }

    /// These, and more that were sent in headers.
    pub(super) fn and(&self, more: Vec<String>) -> Secrets {
        let more = long_enough(more.iter().map(String::as_str));
        Secrets { in_headers: [self.in_headers.clone(), more].concat(), in_query: self.in_query.clone() }
    }

    /// Takes the headers' values out of a JSON-RPC error.
    pub(super) fn hide_in(&self, error: &mut Value) {
        match error {
            Value::String(text) => hide(text, &self.in_headers),
            Value::Array(items) => {
                for item in items {
                    self.hide_in(item);
                }
            }
            Value::Object(fields) => {
                for field in fields.values_mut() {
                    self.hide_in(field);
                }
            }
            _ => {}
        }
    }

    /// The start of an HTTP error's body, on one line and without any of the secrets.
    pub(super) fn excerpt(&self, body: &[u8]) -> String {
        let mut text = String::from_utf8_lossy(body).trim().to_owned();
        hide(&mut text, &self.in_headers);
        hide(&mut text, &self.in_query);
        crate::log::shortened(&text, MAX_EXCERPT_BYTES).split_whitespace().collect::<Vec<_>>().join(" ")
    }
}

fn long_enough<'a>(values: impl Iterator<Item = &'a str>) -> Vec<String> {
    values.filter(|value| value.len() >= MIN_SECRET_BYTES).map(str::to_owned).collect()
}

fn hide(text: &mut String, secrets: &[String]) {
    for secret in secrets {
        *text = text.replace(secret, "[hidden]");
    }
}
