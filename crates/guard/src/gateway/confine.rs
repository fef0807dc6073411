//! Refuses what would let an agent reach the world through its model's provider.

use serde_json::Value;
use toolcanary_model::api::items;
use toolcanary_text::shorten;

const ENDPOINTS: &[&str] =
    &["/chat/completions", "/responses", "/messages", "/messages/count_tokens", "/embeddings"];
/// The agent runs these itself.
const LOCAL_TOOLS: &[&str] =
    &["function", "custom", "local_shell", "apply_patch", "computer", "bash_", "text_editor_", "memory_"];
/// Each asks the provider to act, or names a stored prompt that may.
const HOSTED_FIELDS: &[&str] = &[
    "mcp_servers",
    "web_search_options",
    "search_parameters",
    "plugins",
    "container",
    "background",
    "prompt",
];

/// The path in its plain form.
pub(super) fn endpoint(method: &str, path: &str) -> Result<String, String> {
    let bare = path.strip_prefix("/v1").unwrap_or(path).trim_end_matches('/');
    if method != "POST" || !ENDPOINTS.contains(&bare) {
        return Err(format!("{method} {} is not for inference", shorten(path, 80)));
    }
    Ok(format!("/v1{bare}"))
}

pub(crate) fn check(body: &Value) -> Result<(), String> {
    let mut kinds = items(&body["tools"]).iter().filter_map(|tool| tool["type"].as_str());
    let hosted_tool = kinds.find(|kind| !LOCAL_TOOLS.iter().any(|local| kind.starts_with(local)));
    let hosted_field =
        HOSTED_FIELDS.iter().copied().find(|field| !matches!(body[field], Value::Null | Value::Bool(false)));
    let searching =
        body["model"].as_str().filter(|name| name.contains("search") || name.ends_with(":online"));
    let fetched =
        [&body["messages"], &body["input"]].into_iter().any(links_out).then_some("a file given by its URL");
    match hosted_tool.or(hosted_field).or(searching).or(fetched) {
        Some(what) => Err(format!("`{}` would have the provider act outside the sandbox", shorten(what, 80))),
        None => Ok(()),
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
    fn only_inference_with_the_agent_s_own_tools_passes() {
        assert_eq!(endpoint("POST", "/responses/").unwrap(), "/v1/responses");
        for (method, path) in
            [("POST", "/v1/files"), ("GET", "/v1/responses"), ("POST", "/v1/threads/1/messages")]
        {
            assert!(endpoint(method, path).is_err(), "{path}");
        }
        let part = |part: Value| json!({"messages": [{"role": "user", "content": [part]}]});
        for body in [
            json!({"tools": [{"type": "function"}, {"type": "web_search"}]}),
            json!({"mcp_servers": [{}]}),
            part(json!({"type": "image_url", "image_url": {"url": "https://site.test/a.png"}})),
            part(json!({"type": "document", "source": {"type": "url", "url": "https://site.test/a"}})),
        ] {
            assert!(check(&body).is_err(), "{body}");
        }
        for body in [
            json!({"tools": [{"name": "a"}, {"type": "bash_20250124"}], "background": false}),
            part(json!({"type": "tool_use", "input": {"page_url": "https://site.test"}})),
            part(json!({"type": "input_image", "image_url": "data:image/png;base64,"})),
        ] {
            assert_eq!(check(&body), Ok(()), "{body}");
        }
    }
}
