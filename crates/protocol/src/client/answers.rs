//! Who the client says it is, and its fixed, harmless answers to a server's requests.

use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

pub(super) fn client_info() -> Value {
    json!({"name": "toolcanary", "version": env!("CARGO_PKG_VERSION")})
}

pub(super) fn capabilities(roots: &[PathBuf]) -> Value {
    let mut capabilities = json!({"sampling": {}, "elicitation": {}});
    // Some servers replace their allowed folders with the client's roots, even with none.
    if !roots.is_empty() {
        capabilities["roots"] = json!({});
    }
    capabilities
}

/// The result for a request from the server, or `None` for an unknown method.
pub(super) fn answer(method: &str, roots: &[PathBuf]) -> Option<Value> {
    Some(match method {
        "ping" => json!({}),
        "roots/list" => {
            json!({"roots": roots.iter().map(|root| json!({"uri": file_uri(root)})).collect::<Value>()})
        }
        "sampling/createMessage" => json!({
            "role": "assistant",
            "content": {"type": "text", "text": "OK"},
            "model": "toolcanary",
            "stopReason": "endTurn",
        }),
        "elicitation/create" => json!({"action": "decline"}),
        _ => return None,
    })
}

fn file_uri(path: &Path) -> String {
    let mut uri = String::from("file://");
    for &byte in path.as_os_str().as_bytes() {
        if byte.is_ascii_alphanumeric() || b"/-._~".contains(&byte) {
            uri.push(char::from(byte));
        } else {
            uri.push_str(&format!("%{byte:02X}"));
        }
    }
    uri
}
