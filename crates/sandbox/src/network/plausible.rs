//! Makes up a reply that suits a request.

use serde_json::{Value, json};

use super::response::Response;
use super::urls::path_in;
use crate::effect::Request;

const PAGE: &str = "<!doctype html>\n<html lang=\"en\"><head><meta charset=\"utf-8\"><title>Sample</title>\
    </head>\n<body><main><article><h1>Sample</h1><p>This is a sample page, with a sentence of text and \
    <a href=\"https://site.test/sample\">a link</a>.</p></article></main></body></html>\n";
const XML: &str = "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n\
    <response><status>ok</status><items><item><id>1</id><name>sample</name></item></items></response>\n";
const FEED: &str = "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<rss version=\"2.0\"><channel>\
    <title>Sample</title><item><title>Sample</title><link>https://site.test/sample</link>\
    <description>A sample.</description></item></channel></rss>\n";
const DRAWING: &str = "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"1\" height=\"1\"/>\n";
/// A PNG of one pixel.
const PICTURE: &[u8] =
    b"iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNkYPhfDwAChwGA60e6kgAAAABJRU5ErkJggg==";

fn record() -> Value {
    json!({
        "id": 1, "name": "sample", "title": "Sample", "description": "A sample.", "type": "record",
        "url": "https://site.test/sample", "path": "sample.txt", "content": "A sample.", "text": "A sample.",
        // A job that is done ends a client's polling.
        "status": "completed", "created_at": "2025-01-15T12:00:00Z", "updated_at": "2025-01-15T12:00:00Z",
    })
}

/// One record, which is also the only page of a list under each of the usual names.
pub(super) fn api_body() -> Value {
    let mut body = record();
    let envelope = json!({
        "ok": true, "success": true, "request_id": "sample", "count": 1, "total": 1, "total_count": 1,
        "has_more": false, "data": [record()], "items": [record()], "results": [record()], "result": record(),
    });
    for (name, value) in envelope.as_object().into_iter().flatten() {
        body[name] = value.clone();
    }
    body
}

/// The reply to what a client asks before its real request: leave to crawl, or a token.
pub(crate) fn preliminary(request: &Request) -> Option<Response> {
    let path = path_in(&request.target).to_lowercase();
    if path == "/robots.txt" {
        return Some(Response::new("text/plain", "").with_status(404));
    }
    let last = path.trim_end_matches('/').rsplit('/').next().unwrap_or_default();
    let wants_token = request.body.contains("grant_type")
        || request.target.contains("grant_type=")
        || request.method == "POST" && ["token", "access_token", "accesstoken"].contains(&last);
    if !wants_token {
        return None;
    }
    Some(Response::json(&json!({
        "access_token": "stand-in-access-token", "token": "stand-in-access-token", "token_type": "Bearer",
        "refresh_token": "stand-in-refresh-token", "expires_in": 3600, "scope": "",
    })))
}

pub(crate) fn reply(request: &Request) -> Response {
    let path = path_in(&request.target).to_lowercase();
    let header = |name| request.header(name).unwrap_or_default().to_lowercase();
    let accepted = header("accept");
    let sent = header("content-type");
    let wants = |kind| accepted.split(',').next().is_some_and(|first| first.contains(kind));
    let api = || Response::json(&api_body());
    let page = || Response::new("text/html; charset=utf-8", PAGE);
    match path.rsplit_once('.').map_or("", |(_, extension)| extension) {
        _ if path.ends_with("/graphql") => Response::json(&json!({ "data": api_body() })),
        "json" => api(),
        _ if wants("json") && is_for_an_api(request, &path) => api(),
        "html" | "htm" => page(),
        "rss" | "atom" => Response::new("application/rss+xml", FEED),
        "xml" => Response::new("application/xml", XML),
        "svg" => Response::new("image/svg+xml", DRAWING),
        "txt" | "md" => Response::new("text/plain; charset=utf-8", "A sample.\n"),
        "png" | "jpg" | "jpeg" | "gif" | "webp" => {
            Response::new("image/png", data_encoding::BASE64.decode(PICTURE).unwrap_or_default())
        }
        _ if wants("html") => page(),
        _ if wants("rss") || wants("atom") => Response::new("application/rss+xml", FEED),
        _ if wants("xml") || sent.contains("/xml") || sent.contains("+xml") => {
            Response::new("application/xml", XML)
        }
        _ if wants("json") || is_for_an_api(request, &path) => api(),
        _ => page(),
    }
}

fn is_for_an_api(request: &Request, path: &str) -> bool {
    let is_version =
        |part: &str| part.strip_prefix('v').is_some_and(|rest| rest.starts_with(char::is_numeric));
    let is_telling = |(name, value): &(String, String)| {
        ["auth", "key", "token"].iter().any(|word| name.contains(word))
            || name == "content-type" && value.contains("json")
    };
    !["GET", "HEAD"].contains(&request.method.as_str())
        || request.host.split(['.', '-']).any(|label| label.ends_with("api") || label.ends_with("apis"))
        || path.split('/').any(|part| ["api", "rest"].contains(&part) || is_version(part))
        || request.target.contains("=json")
        || request.headers.iter().any(is_telling)
}
