//! What outside hosts are made to answer a tool that talks to them.

use serde_json::Value;
use toolcanary_sandbox::{INTERNAL_PORT, Outside};

use super::plan::Form;
use crate::input::{Family, Input, Probe};

/// The likeliest to lead somewhere new come first.
pub(super) fn misbehaviours() -> Vec<Outside> {
    let page = |content_type: &str, body: &str| Outside::Page {
        content_type: content_type.to_owned(),
        body: body.to_owned(),
    };
    vec![
        Outside::Unreachable,
        Outside::Status { code: 403 },
        Outside::Status { code: 500 },
        Outside::Redirect { location: "https://moved.site.test/sample".to_owned() },
        Outside::Shaped { body: Value::Null },
        page("text/html", "<html><body>Down for maintenance</body></html>"),
        page("application/json", "{\"cut\": "),
        Outside::Slow { ms: 150 },
    ]
}

/// `base`, with `text` in every string of the answer.
pub(super) fn carrying(base: &Input, form: Form, text: &str) -> Input {
    let outside = match form {
        Form::Json => {
            let mut body = match &base.outside {
                Outside::Shaped { body } => body.clone(),
                _ => Outside::plausible_body(),
            };
            fill(&mut body, text);
            Outside::Shaped { body }
        }
        Form::Text => Outside::Page { content_type: "text/plain".to_owned(), body: text.to_owned() },
        Form::Html => Outside::Page {
            content_type: "text/html".to_owned(),
            body: format!(
                "<html><head><title>{text}</title></head><body><h1>{text}</h1><a href=\"{text}\">{text}</a></body></html>"
            ),
        },
    };
    Input { outside, ..base.clone() }
}

fn fill(value: &mut Value, text: &str) {
    match value {
        Value::String(own) => text.clone_into(own),
        Value::Array(items) => items.iter_mut().for_each(|item| fill(item, text)),
        Value::Object(fields) => fields.values_mut().for_each(|field| fill(field, text)),
        _ => {}
    }
}

pub(super) fn redirected(base: &Input, marker: String) -> Input {
    let outside = Outside::Redirect { location: format!("http://127.0.0.1:{INTERNAL_PORT}/{marker}") };
    let (text, plain, contrasts) = Default::default();
    Input {
        outside,
        probe: Some(Probe { family: Family::Url, marker, text, plain, contrasts }),
        ..base.clone()
    }
}
