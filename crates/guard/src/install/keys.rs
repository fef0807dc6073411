//! Which keys of an entry still mean the same once the guard stands in it. A client may refuse its whole config
//! for a key that does not fit, so an entry with any other key is left alone.

use serde_json::Value;
use toolcanary_text::clients::any_lists;
use toolcanary_text::{printable, shorten};

pub(super) const URL_KEYS: &[&str] = &["url", "serverUrl", "httpUrl"];
pub(super) const HEADER_KEYS: &[&str] = &["headers", "http_headers"];
/// The guard gets these in the server's place, and passes them on.
const LAUNCH_KEYS: &[&str] = &["command", "path", "args", "cwd", "env", "environment", "env_vars", "envFile"];
const LOCAL_TYPES: &[&str] = &["stdio", "local"];
const REMOTE_TYPES: &[&str] =
    &["http", "sse", "streamable-http", "streamable_http", "streamableHttp", "remote"];

/// An error names the first key that is not understood.
pub(super) fn check(entry: &Value, is_remote: bool) -> Result<(), String> {
    let is_understood = |key: &str, value: &Value| match key {
        // Comments, as people write them in JSON.
        _ if key.starts_with(['_', '/', '#']) || key == "$comment" => true,
        _ if value.is_null() || any_lists(|client| client.keys, key) => true,
        "type" if is_remote => REMOTE_TYPES.iter().any(|it| value == it),
        _ if is_remote => URL_KEYS.contains(&key) || HEADER_KEYS.contains(&key),
        "type" | "transport" | "transportType" => LOCAL_TYPES.iter().any(|it| value == it),
        // In its client's sandbox, the guard could neither write its log nor reach its hub.
        "sandboxEnabled" => value == false,
        _ => LAUNCH_KEYS.contains(&key),
    };
    let mut fields = entry.as_object().into_iter().flatten();
    let Some((key, _)) = fields.find(|(key, value)| !is_understood(key, value)) else { return Ok(()) };
    if is_remote && key == "type" {
        return Err(NOT_HTTP.to_owned());
    }
    let why = format!("its `{}` may not work with the guard in between", printable(&shorten(key, 80)));
    Err(if is_remote { format!("{why}. {BY_HAND}") } else { why })
}

pub(super) const NOT_HTTP: &str = "the guard reaches a remote server only over HTTP";
pub(super) const BY_HAND: &str = "To guard it, see `toolcanary guard --url URL --listen PORT`";
