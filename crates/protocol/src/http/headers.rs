//! The headers that a caller gives: checking them, and keeping their values out of errors.

use serde_json::Value;

use super::HttpError;

pub(super) type Headers = Vec<(String, String)>;

/// A shorter value is no secret, and would match by chance.
const SHORTEST_SECRET: usize = 6;

pub(crate) fn is_token(text: &str) -> bool {
    !text.is_empty()
        && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"!#$%&'*+-.^_`|~".contains(&byte))
}

pub(crate) fn is_valid_value(text: &str) -> bool {
    !text.bytes().any(|byte| byte.is_ascii_control() && byte != b'\t')
}

/// An error gives the header's position, since a mistyped name may hold the value.
pub(super) fn check(headers: &[(String, String)]) -> Result<(), HttpError> {
    for (index, (name, value)) in headers.iter().enumerate() {
        let problem = match name.to_ascii_lowercase().as_str() {
            _ if !is_token(name) => "has a name that is empty or holds a space or a special character",
            _ if !is_valid_value(value) => "has a line break or a control character in its value",
            "content-length" | "transfer-encoding" | "connection" | "upgrade" | "expect"
            | "accept-encoding" => "controls how messages are carried, and cannot be set",
            _ => continue,
        };
        return Err(HttpError::BadHeader { position: index + 1, problem });
    }
    Ok(())
}

/// `base`, with those of its headers that `over` names replaced.
pub(super) fn overlay(mut base: Headers, over: &[(String, String)]) -> Headers {
    base.retain(|(name, _)| !over.iter().any(|(other, _)| other.eq_ignore_ascii_case(name)));
    base.extend_from_slice(over);
    base
}

/// Takes the values of `given` out of a server's error, which may quote the credential that it refuses.
pub(super) fn hide_values(error: &mut Value, given: &[(String, String)]) {
    match error {
        Value::String(text) => {
            let values = given.iter().map(|(_, value)| value.trim());
            // The last word is the token of `Bearer TOKEN`.
            let secrets = values.flat_map(|value| [value, value.rsplit(' ').next().unwrap_or(value)]);
            for secret in secrets.filter(|secret| secret.len() >= SHORTEST_SECRET) {
                *text = text.replace(secret, "[hidden]");
            }
        }
        Value::Array(items) => items.iter_mut().for_each(|item| hide_values(item, given)),
        Value::Object(fields) => fields.values_mut().for_each(|field| hide_values(field, given)),
        _ => {}
    }
}
