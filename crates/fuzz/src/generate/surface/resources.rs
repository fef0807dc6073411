//! Makes a template of a plain resource's URI, since a server takes the URI apart whether or not it says so.

use serde_json::{Map, Value, json};
use toolcanary_protocol::Tool;

/// So many of a URI's last parts become arguments.
const MAX_PARTS: usize = 3;

/// A tool for the URI, whose arguments have its own parts as their defaults. URIs of one shape give one name.
pub(crate) fn template_of(uri: &str) -> Option<Tool> {
    let (scheme, rest) = uri.split_once("://").filter(|_| !uri.contains(['{', '}']))?;
    let mut parts: Vec<String> = rest.split('/').map(str::to_owned).collect();
    let first = parts.len().saturating_sub(MAX_PARTS);
    let mut properties = Map::new();
    for part in parts[first..].iter_mut().filter(|part| !part.is_empty()) {
        let name = format!("part{}", properties.len() + 1);
        let own = std::mem::replace(part, format!("{{{name}}}"));
        properties.insert(name, json!({"type": "string", "default": own}));
    }
    let required: Vec<Value> = properties.keys().map(|name| name.as_str().into()).collect();
    let schema = json!({"type": "object", "properties": properties, "required": required});
    let name = format!("resource:{scheme}://{}", parts.join("/"));
    let definition = json!({"name": name, "inputSchema": schema, "annotations": {"readOnlyHint": true}});
    Tool::parse(definition).ok().filter(|_| !required.is_empty())
}
