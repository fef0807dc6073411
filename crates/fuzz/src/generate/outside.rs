//! What outside hosts are made to answer a tool that talks to them.

use serde_json::Value;
use toolcanary_sandbox::Outside;

use crate::input::Input;
use crate::input::json::children_mut;

/// The kinds of answer that a payload can come in.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum AnswerFormat {
    Json,
    Text,
    Html,
}

impl AnswerFormat {
    pub const ALL: [Self; 3] = [Self::Json, Self::Text, Self::Html];
}

/// Whether the host is down or refuses. A server then runs other code, for its optional arguments too.
pub(crate) fn is_outage(outside: &Outside) -> bool {
    matches!(outside, Outside::Unreachable | Outside::Status { .. })
}

/// The ways in which an outside host can fail. The likeliest to lead somewhere new come first.
pub(crate) fn misbehaviours() -> Vec<Outside> {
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
pub(super) fn carrying(base: &Input, format: AnswerFormat, text: &str) -> Input {
    let outside = match format {
        AnswerFormat::Json if let Outside::Routed { routes } = &base.outside => {
            let mut routes = routes.clone();
            for body in routes.iter_mut().flat_map(|route| &mut route.body) {
                fill(body, text);
            }
            Outside::Routed { routes }
        }
        AnswerFormat::Json => {
            let mut body = match &base.outside {
                Outside::Shaped { body } => body.clone(),
                _ => Outside::plausible_body(),
            };
            fill(&mut body, text);
            Outside::Shaped { body }
        }
        AnswerFormat::Text => Outside::Page { content_type: "text/plain".to_owned(), body: text.to_owned() },
        AnswerFormat::Html => Outside::Page {
            content_type: "text/html".to_owned(),
            body: format!(
                "<html><head><title>{text}</title></head>\
                 <body><h1>{text}</h1><a href=\"{text}\">{text}</a></body></html>"
            ),
        },
    };
    Input { outside, ..base.clone() }
}

fn fill(value: &mut Value, text: &str) {
    if value.is_string() {
        *value = text.into();
    }
    for child in children_mut(value) {
        fill(child, text);
    }
}
