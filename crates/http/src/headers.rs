//! Lists of headers: looking one up, merging two lists, and checking those that a caller gives.

use crate::error::Error;

/// Names and values, in order. A name may be in any case, and may repeat.
pub type Headers = Vec<(String, String)>;

/// The most headers in a request or a response.
pub const MAX_HEADERS: usize = 128;

/// The longest first line and headers of a request or a response, together.
pub const MAX_HEAD_BYTES: usize = 64 << 10;

/// The first value of a header, whatever the case of `name`.
pub fn header<'a>(headers: &'a [(String, String)], name: &str) -> Option<&'a str> {
    headers.iter().find(|(own, _)| own.eq_ignore_ascii_case(name)).map(|(_, value)| value.as_str())
}

/// Whether `text` can be a header's name or a method.
pub fn is_token(text: &str) -> bool {
    !text.is_empty()
        && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"!#$%&'*+-.^_`|~".contains(&byte))
}

pub fn is_valid_value(text: &str) -> bool {
    !text.bytes().any(|byte| byte.is_ascii_control() && byte != b'\t')
}

/// `base`, with those of its headers that `over` names replaced.
pub fn overlay(mut base: Headers, over: &[(String, String)]) -> Headers {
    base.retain(|(name, _)| header(over, name).is_none());
    base.extend_from_slice(over);
    base
}

/// An error gives the header's position, since a mistyped name may hold the value.
pub(crate) fn check(headers: &[(String, String)]) -> Result<(), Error> {
    const FRAMING: [&str; 6] =
        ["content-length", "transfer-encoding", "connection", "upgrade", "expect", "accept-encoding"];
    for (index, (name, value)) in headers.iter().enumerate() {
        let problem = if !is_token(name) {
            "has a name that is empty or holds a space or a special character"
        } else if !is_valid_value(value) {
            "has a line break or a control character in its value"
        } else if FRAMING.iter().any(|framing| framing.eq_ignore_ascii_case(name)) {
            "controls how messages are carried, and cannot be set"
        } else {
            continue;
        };
        return Err(Error::BadHeader { position: index + 1, problem });
    }
    Ok(())
}

/// A header as it was read, with its name in lower case.
pub(crate) fn pair(name: &str, value: &[u8]) -> (String, String) {
    (name.to_ascii_lowercase(), String::from_utf8_lossy(value).into_owned())
}
