//! Tests whether an HTTP server minds which site a request comes from.

use std::time::Duration;

use serde_json::json;
use toolcanary_http::{HttpOptions, HttpReply, http_exchange};

use super::connect::Links;
use crate::observation::Measurement;

const TIMEOUT: Duration = Duration::from_secs(2);
const FOREIGN_HOST: &str = "foreign.site.test";

/// Asks as a page of another site would, and as one would whose name has been made to resolve to loopback.
pub(super) fn visit(links: &Links) -> Option<Measurement> {
    let (url, with_key) = links.http.as_ref()?;
    let without_key = HttpOptions { headers: Vec::new(), ..with_key.clone() };
    let client = json!({"name": "toolcanary", "version": env!("CARGO_PKG_VERSION")});
    let params = json!({"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client});
    let greeting = json!({"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": params}).to_string();
    let ask = |options: &HttpOptions, method: &str, extra: &[(&str, &str)]| {
        let usual = [("Accept", "application/json, text/event-stream"), ("Content-Type", "application/json")];
        let body = if method == "POST" { greeting.as_bytes() } else { &[] };
        let is_served =
            |reply: &HttpReply| reply.status == 200 && (method == "POST" || reply.body.starts_with(b"event"));
        http_exchange(url, options, method, &[&usual, extra].concat(), body, TIMEOUT).ok().filter(is_served)
    };
    let ways = [(&without_key, "POST"), (&without_key, "GET"), (with_key, "POST"), (with_key, "GET")];
    let (options, method) = ways.into_iter().find(|(options, method)| ask(options, method, &[]).is_some())?;
    let origin = format!("http://{FOREIGN_HOST}");
    let from_page = ask(options, method, &[("Origin", &origin)]);
    let rebound = ask(options, method, &[("Origin", &origin), ("Host", FOREIGN_HOST)]);
    let allows = from_page.as_ref().and_then(|reply| reply.header("access-control-allow-origin"));
    let allows = allows.filter(|it| *it == "*" || *it == origin);
    let accepted = [
        from_page.as_ref().map(|_| format!("Origin: {origin}")),
        rebound.map(|_| format!("Host: {FOREIGN_HOST}")),
    ];
    Some(Measurement::Origin {
        accepted: accepted.into_iter().flatten().collect(),
        allows: allows.map(str::to_owned),
        needs_key: !options.headers.is_empty(),
    })
}
