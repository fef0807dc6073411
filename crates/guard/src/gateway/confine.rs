//! Takes out or refuses what would let an agent reach the world through its model's provider.

use serde_json::Value;
use toolcanary_model::api::{OfferedTool, offered_tools};
use toolcanary_text::{is_listed, shorten};

use super::offer::remove;

const ENDPOINTS: &[&str] = &[
    "/chat/completions",
    "/responses",
    "/responses/compact",
    "/responses/input_tokens",
    "/messages",
    "/messages/count_tokens",
    "/embeddings",
];
/// The agent runs these itself. Anthropic puts a date after each type.
const LOCAL_TOOLS: &str = "function custom namespace local_shell apply_patch computer computer_use_preview \
    computer_toolset browser_toolset bash text_editor memory wait";
/// Each gives the model a tool that the provider runs.
const HOSTED_TOOL_FIELDS: &[&str] = &["mcp_servers", "web_search_options", "search_parameters", "plugins"];
/// Each asks the provider to act, or names a stored prompt that may. Without it, the request would be another.
const HOSTED_FIELDS: &[&str] = &["container", "background", "multi_agent", "prompt"];

/// The path in its plain form.
pub(super) fn endpoint(method: &str, path: &str) -> Result<String, String> {
    let bare = path.strip_prefix("/v1").unwrap_or(path).trim_end_matches('/');
    if method != "POST" || !ENDPOINTS.contains(&bare) {
        return Err(format!("{method} {} is not for inference", shorten(path, 80)));
    }
    Ok(format!("/v1{bare}"))
}

/// Takes the tools that the provider would run out of a request, and returns their names.
pub(crate) fn take_out_hosted_tools(body: &mut Value) -> Vec<String> {
    let hosted = offered_tools(body).into_iter().filter(|it| !is_local(it.entry));
    let (pointers, mut names): (Vec<_>, Vec<_>) = hosted.map(|it| (it.pointer.clone(), kind_of(&it))).unzip();
    // From the end, so that a removal moves nothing that is still to go.
    for pointer in pointers.iter().rev() {
        remove(body, pointer);
    }
    let kept: Vec<String> = offered_tools(body).iter().filter_map(OfferedTool::name).collect();
    let Some(fields) = body.as_object_mut() else { return names };
    for field in HOSTED_TOOL_FIELDS {
        names.extend(fields.shift_remove(*field).filter(is_set).map(|_| (*field).to_owned()));
    }
    // The APIs refuse the choice of a tool that is not there.
    let is_gone = |choice: &Value| match choice["name"].as_str().filter(|_| choice["type"] == "tool") {
        Some(name) => !kept.iter().any(|it| it == name),
        None => names.iter().any(|name| choice["type"] == **name) || choice["type"] == "allowed_tools",
    };
    if !names.is_empty() && fields.get("tool_choice").is_some_and(is_gone) {
        fields.shift_remove("tool_choice");
    }
    names
}

fn kind_of(tool: &OfferedTool) -> String {
    shorten(tool.entry["type"].as_str().unwrap_or("a tool of no known type"), 80)
}

fn is_set(field: &Value) -> bool {
    !matches!(field, Value::Null | Value::Bool(false))
}

pub(crate) fn check(body: &Value) -> Result<(), String> {
    let hosted_tool = offered_tools(body).iter().find(|it| !is_local(it.entry)).map(kind_of);
    let hosted_field = HOSTED_TOOL_FIELDS.iter().chain(HOSTED_FIELDS).copied().find(|it| is_set(&body[it]));
    let searching =
        body["model"].as_str().filter(|name| name.contains("search") || name.ends_with(":online"));
    let fetched =
        [&body["messages"], &body["input"]].into_iter().any(links_out).then_some("a file given by its URL");
    match hosted_tool.as_deref().or(hosted_field).or(searching).or(fetched) {
        Some(what) => Err(format!("`{}` would have the provider act outside the sandbox", shorten(what, 80))),
        None => Ok(()),
    }
}

/// A kind that is not known counts as the provider's.
fn is_local(tool: &Value) -> bool {
    match tool["type"].as_str() {
        Some("shell") => tool["environment"]["type"] == "local",
        Some("tool_search" | "video_read") => tool["execution"] == "client",
        Some(kind) => {
            let dated = kind.rsplit_once('_').filter(|(_, date)| date.parse::<u32>().is_ok());
            is_listed(dated.map_or(kind, |(name, _)| name), LOCAL_TOOLS)
        }
        None => tool["type"].is_null() && tool["name"].is_string() || tool["function"].is_object(),
    }
}

fn links_out(content: &Value) -> bool {
    let is_link =
        |value: &Value| value.as_str().or(value["url"].as_str()).is_some_and(|url| !url.starts_with("data:"));
    let is_fetched = |key: &str| key.ends_with("_url") || key == "source" && content[key].is_object();
    match content {
        Value::Array(parts) => parts.iter().any(links_out),
        // A call's own arguments are only text to the provider.
        Value::Object(fields) => fields
            .iter()
            .any(|(key, field)| is_fetched(key) && is_link(field) || key != "input" && links_out(field)),
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_choice_of_a_hosted_tool_goes_with_it() {
        let tools = json!([{"type": "web_search_20260318", "name": "search"}, {"name": "own"}]);
        for (chosen, stays) in [("search", false), ("own", true)] {
            let mut body = json!({"tools": tools, "tool_choice": {"type": "tool", "name": chosen}});
            assert_eq!(take_out_hosted_tools(&mut body), ["web_search_20260318"]);
            assert_eq!((&body["tools"], body["tool_choice"].is_object()), (&json!([tools[1]]), stays));
        }
    }

    #[test]
    fn only_inference_with_the_agent_s_own_tools_passes() {
        assert_eq!(endpoint("POST", "/responses/").unwrap(), "/v1/responses");
        for (method, path) in
            [("POST", "/v1/files"), ("GET", "/v1/responses"), ("POST", "/v1/threads/1/messages")]
        {
            assert!(endpoint(method, path).is_err(), "{path}");
        }
        let update = |tools: Value| json!({"input": [{"type": "configuration_update", "tools": tools}]});
        let part = |part: Value| json!({"messages": [{"role": "user", "content": [part]}]});
        for body in [
            json!({"tools": [{"type": "function"}, {"type": "web_search"}]}),
            json!({"mcp_servers": [{}]}),
            json!({"input": [{"type": "additional_tools", "tools": [{"type": "web_search"}]}]}),
            json!({"input": [{"type": "tool_search_output", "tools": [{"type": "mcp"}]}]}),
            update(json!({"add": [{"definition": {"type": "code_interpreter"}}]})),
            update(json!({"replace": [{"reference": {"type": "web_search"}}]})),
            update(json!({"enable": [{"type": "web_search"}]})),
            part(json!({"type": "tool_addition", "tool": {"definition": {"type": "web_fetch_20260318"}}})),
            json!({"tools": [{"type": "namespace", "tools": [{"type": "web_search"}]}]}),
            json!({"tools": [{"type": "shell", "environment": {"type": "container_auto"}}]}),
            json!({"tools": [{"type": "tool_search"}]}),
            json!({"tools": [{"type": "bash_code_execution"}]}),
            json!({"tools": [{"googleSearch": {}}]}),
            part(json!({"type": "image_url", "image_url": {"url": "https://site.test/a.png"}})),
            part(json!({"type": "document", "source": {"type": "url", "url": "https://site.test/a"}})),
        ] {
            assert!(check(&body).is_err(), "{body}");
            let mut body = body;
            let has_a_link = body.to_string().contains("https:");
            assert_eq!(take_out_hosted_tools(&mut body).is_empty(), has_a_link, "{body}");
            assert_eq!(check(&body).is_err(), has_a_link, "{body}");
        }
        for body in [
            json!({"tools": [{"name": "a"}, {"type": "bash_20250124"}], "background": false}),
            json!({"tools": [{"type": "wait_20261101"}, {"type": "browser_toolset_20260801"}]}),
            json!({"tools": [{"type": "namespace", "tools": [{"type": "function"}]}]}),
            json!({"tools": [{"type": "shell", "environment": {"type": "local"}}]}),
            json!({"tools": [{"type": "tool_search", "execution": "client"}]}),
            update(json!({"add": [{"definition": {"type": "custom"}}], "remove": [{"type": "web_search"}]})),
            part(json!({"type": "tool_use", "input": {"page_url": "https://site.test"}})),
            part(json!({"type": "input_image", "image_url": "data:image/png;base64,"})),
        ] {
            assert_eq!(check(&body), Ok(()), "{body}");
        }
    }
}
