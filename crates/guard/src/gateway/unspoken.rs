//! Requests that would reach a model in a way that the gateway cannot read.

use serde_json::Value;
use toolcanary_model::api::items;
use toolcanary_text::encodings::percent_decoded;
use toolcanary_text::shorten;

use super::parsed_object;
use crate::web::Request;

/// No model answers these.
const TOKEN_COUNTS: &[&str] = &["/count_tokens", "/input_tokens", ":counttokens"];
/// How deep a batch has its requests.
const MAX_DEPTH: usize = 3;

/// Only this status makes Codex turn to plain HTTP at once.
pub(super) fn refusal_of_upgrade(request: &Request) -> Option<(u16, String)> {
    let is_websocket = request.header("upgrade").is_some_and(|it| it.to_lowercase().contains("websocket"));
    is_websocket.then(|| (426, "the gateway does not speak WebSocket. Use plain HTTP.".to_owned()))
}

/// For a request in none of the three APIs: why a call could come back unjudged, if one could.
pub(super) fn objection(request: &Request) -> Option<String> {
    let path = percent_decoded(request.path()).to_lowercase();
    let path = path.trim_end_matches('/');
    let api = if path.ends_with("generatecontent") {
        "Gemini's generateContent".to_owned()
    } else if !TOKEN_COUNTS.iter().any(|it| path.ends_with(it))
        && parsed_object(&request.body).is_some_and(|body| offers_tools(&body, MAX_DEPTH))
    {
        format!("the API at {}", shorten(request.path(), 80))
    } else {
        return None;
    };
    Some(format!("the gateway does not speak {api}, but only chat completions, responses and messages"))
}

fn offers_tools(value: &Value, depth: usize) -> bool {
    let is_deeper = |part: &Value| depth > 0 && offers_tools(part, depth - 1);
    !items(&value["tools"]).is_empty()
        || items(value).iter().any(is_deeper)
        || value.as_object().is_some_and(|fields| fields.values().any(is_deeper))
}
