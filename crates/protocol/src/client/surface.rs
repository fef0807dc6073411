//! Resource templates and prompts, presented as tools.

use serde_json::{Map, Value, json};

use super::template;
use crate::tool::{PROMPT, RESOURCE};

pub(super) const CALL_TOOL: &str = "tools/call";
pub(super) const READ_RESOURCE: &str = "resources/read";
pub(super) const GET_PROMPT: &str = "prompts/get";

/// The method and parameters that `name` stands for, if it names a part of the surface that is declared.
pub(super) fn request(name: &str, arguments: &Value, capabilities: &Value) -> Option<(&'static str, Value)> {
    if let Some(template) = name.strip_prefix(RESOURCE)
        && !capabilities["resources"].is_null()
    {
        Some((READ_RESOURCE, json!({"uri": template::expand(template, arguments)})))
    } else if let Some(prompt) = name.strip_prefix(PROMPT)
        && !capabilities["prompts"].is_null()
    {
        Some((GET_PROMPT, json!({"name": prompt, "arguments": arguments})))
    } else {
        None
    }
}

/// A tool's definition for an entry of `resources/templates/list`.
pub(super) fn template_as_tool(entry: Value) -> Value {
    let template = entry["uriTemplate"].as_str().unwrap_or_default();
    let arguments = template::variables(template).map(|(name, required)| (name, None, required));
    definition(&entry, RESOURCE, template, arguments)
}

/// A tool's definition for an entry of `prompts/list`.
pub(super) fn prompt_as_tool(entry: Value) -> Value {
    let arguments = entry["arguments"].as_array().into_iter().flatten().filter_map(|argument| {
        Some((argument["name"].as_str()?, argument["description"].as_str(), argument["required"] == true))
    });
    definition(&entry, PROMPT, entry["name"].as_str().unwrap_or_default(), arguments)
}

/// Each argument is a name, a description and whether it is required.
fn definition<'a>(
    entry: &Value,
    prefix: &str,
    name: &str,
    arguments: impl Iterator<Item = (&'a str, Option<&'a str>, bool)>,
) -> Value {
    if name.is_empty() {
        return json!({});
    }
    let mut properties = Map::new();
    let mut required = Vec::new();
    for (name, description, is_required) in arguments {
        let mut property = json!({"type": "string"});
        if let Some(description) = description {
            property["description"] = description.into();
        }
        if properties.insert(name.to_owned(), property).is_none() && is_required {
            required.push(name);
        }
    }
    let mut tool = json!({
        "name": format!("{prefix}{name}"),
        "inputSchema": {"type": "object", "properties": properties, "required": required},
        "annotations": {"readOnlyHint": true},
    });
    for key in ["title", "description"] {
        if let Some(text) = entry[key].as_str() {
            tool[key] = text.into();
        }
    }
    tool
}
