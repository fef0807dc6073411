//! Documents that are text.

use serde_json::json;

use super::Format;

pub(crate) fn xml(format: Format, doctype: &str, text: &str) -> String {
    let body = match format {
        Format::Svg => {
            let inner = format!("<title>{text}</title><text>{text}</text>");
            format!(r#"<svg xmlns="http://www.w3.org/2000/svg" width="16" height="16">{inner}</svg>"#)
        }
        _ => format!(r#"<root><title>{text}</title><item id="1"><name>{text}</name></item></root>"#),
    };
    format!(r#"<?xml version="1.0"?>{doctype}{body}"#)
}

/// Declares `&e;` as ten to the eighth letters.
pub(crate) fn swelling_doctype() -> String {
    let mut entities = format!(r#"<!ENTITY e0 "{}">"#, "a".repeat(1000));
    for level in 1..=5 {
        let name = if level == 5 { "e".to_owned() } else { format!("e{level}") };
        entities += &format!(r#"<!ENTITY {name} "{}">"#, format!("&e{};", level - 1).repeat(10));
    }
    format!("<!DOCTYPE root [{entities}]>")
}

/// As many letters, for whatever writes its aliases out.
pub(crate) fn swelling_yaml() -> String {
    let levels = (1..=5)
        .map(|level| format!("a{level}: &a{level} [{}]\n", vec![format!("*a{}", level - 1); 10].join(",")));
    format!("a0: &a0 {}\n{}", "a".repeat(1000), levels.collect::<String>())
}

pub(super) fn har() -> String {
    let entry = json!({
        "startedDateTime": "2025-01-15T12:00:00Z", "time": 1, "cache": {},
        "timings": {"send": 0, "wait": 1, "receive": 0},
        "request": {
            "method": "GET", "url": "https://site.test/sample", "httpVersion": "HTTP/1.1",
            "cookies": [], "headers": [], "queryString": [], "headersSize": -1, "bodySize": 0,
        },
        "response": {
            "status": 200, "statusText": "OK", "httpVersion": "HTTP/1.1", "cookies": [], "headers": [],
            "content": {"size": 6, "mimeType": "text/plain", "text": "sample"},
            "redirectURL": "", "headersSize": -1, "bodySize": 6,
        },
    });
    json!({"log": {"version": "1.2", "creator": {"name": "toolcanary", "version": "1"}, "entries": [entry]}})
        .to_string()
}
