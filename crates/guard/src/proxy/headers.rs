//! Checks that the `Mcp-*` headers say what the body says. Whatever routes by header would otherwise act on a
//! call that the guard never judged.

use serde_json::Value;
use toolcanary_protocol::{Tool, mirrored_headers};

use super::messages::VERSION_KEY;
use crate::values::leaves;

pub(super) const HEADER_MISMATCH: i64 = -32020;

pub(super) fn is_mirrored(name: &str) -> bool {
    let name = name.to_ascii_lowercase();
    name == "mcp-method" || name == "mcp-name" || name.starts_with("mcp-param-")
}

/// The name of a header that disagrees. `tool` is the definition of the tool that is called, if it is known.
pub(super) fn disagreeing<'a>(
    headers: &'a [(String, String)],
    message: &Value,
    tool: Option<&Tool>,
) -> Option<&'a str> {
    let mut expected = mirrored_headers(message, tool);
    if let Some(version) = message["params"]["_meta"][VERSION_KEY].as_str() {
        expected.push(("mcp-protocol-version".to_owned(), version.to_owned()));
    }
    let agrees = |name: &str, value: &str| {
        let value = decoded(value);
        let is_same =
            |own: &str| own == value || own.parse::<f64>().is_ok_and(|own| value.parse() == Ok(own));
        match expected.iter().find(|(own, _)| own.eq_ignore_ascii_case(name)) {
            Some((_, own)) => is_same(&decoded(own)),
            None if tool.is_none() && name.to_ascii_lowercase().starts_with("mcp-param-") => {
                ["true", "false"].contains(&value.as_str())
                    || leaves(&message["params"]["arguments"]).iter().any(|leaf| is_same(&leaf.text))
            }
            None => {
                !is_mirrored(name)
                    || message["method"].is_null() && !message.is_array()
                    || name.eq_ignore_ascii_case("mcp-name") && message["params"]["taskId"] == value
            }
        }
    };
    headers.iter().find(|(name, value)| !agrees(name, value)).map(|(name, _)| name.as_str())
}

fn decoded(value: &str) -> String {
    let encoded = value.strip_prefix("=?base64?").and_then(|rest| rest.strip_suffix("?="));
    let bytes = encoded.and_then(|text| data_encoding::BASE64.decode(text.as_bytes()).ok());
    bytes.map_or_else(|| value.to_owned(), |bytes| String::from_utf8_lossy(&bytes).into_owned())
}
