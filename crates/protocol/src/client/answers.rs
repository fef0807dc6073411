//! Who the client says it is, and its fixed, harmless answers to a server's requests.

use std::collections::HashSet;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_encode};
use serde_json::{Map, Value, json};

use super::ClientOptions;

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

/// The same from 2026-07-28 on, where tasks are an extension.
pub(super) fn capabilities_with_extensions(roots: &[PathBuf]) -> Value {
    let mut capabilities = capabilities(roots);
    capabilities["extensions"] = json!({"io.modelcontextprotocol/tasks": {}});
    capabilities
}

/// The result for a request from the server, or `None` for an unknown method.
pub(super) fn answer(method: &str, params: &Value, options: &ClientOptions) -> Option<Value> {
    let roots = &options.roots;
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
        // The other mode asks the user to open a URL.
        "elicitation/create" if options.accept_elicitation && params["mode"] != "url" => {
            json!({"action": "accept", "content": filled_form(&params["requestedSchema"])})
        }
        "elicitation/create" => json!({"action": "decline"}),
        _ => return None,
    })
}

/// Each field's default. A required field that has none gets the plainest value of its type.
fn filled_form(schema: &Value) -> Map<String, Value> {
    let required: HashSet<_> =
        schema["required"].as_array().into_iter().flatten().filter_map(Value::as_str).collect();
    let mut form = Map::new();
    for (name, field) in schema["properties"].as_object().into_iter().flatten() {
        if !field["default"].is_null() {
            form.insert(name.clone(), field["default"].clone());
        } else if required.contains(name.as_str()) {
            form.insert(name.clone(), plain_value(field));
        }
    }
    form
}

fn plain_value(field: &Value) -> Value {
    let choice = field["enum"].get(0).or(field["oneOf"][0].get("const"));
    choice.cloned().unwrap_or_else(|| match field["type"].as_str() {
        Some("boolean") => json!(true),
        Some("number" | "integer") => field.get("minimum").cloned().unwrap_or(json!(1)),
        Some("array") => json!([]),
        _ => json!("OK"),
    })
}

fn file_uri(path: &Path) -> String {
    const ENCODED: &AsciiSet =
        &NON_ALPHANUMERIC.remove(b'/').remove(b'-').remove(b'.').remove(b'_').remove(b'~');
    format!("file://{}", percent_encode(path.as_os_str().as_bytes(), ENCODED))
}
