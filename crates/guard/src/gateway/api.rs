//! What the three model APIs have in common.

use serde_json::Value;
use toolcanary_protocol::exact;

/// One step of a conversation.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Turn {
    /// What the agent's maker wrote.
    System(String),
    User(String),
    Call(ToolCall),
    Result {
        id: String,
        text: String,
    },
}

#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct ToolCall {
    pub id: String,
    pub name: String,
    /// As JSON.
    pub arguments: String,
}

impl ToolCall {
    pub(super) fn new(id: &Value, name: &Value, arguments: &Value) -> Self {
        let text = |value: &Value| {
            if value.is_null() {
                String::new()
            } else {
                value
                    .as_str()
                    .filter(|_| exact::wrapped(value).is_none())
                    .map_or_else(|| exact::to_text(value), str::to_owned)
            }
        };
        Self { id: text(id), name: text(name), arguments: text(arguments) }
    }

    /// `None` where an agent might read them differently, or mend them into anything.
    pub fn parsed(&self) -> Option<Value> {
        self.parsed_exactly().map(|arguments| exact::plain(&arguments).into_owned())
    }

    /// With the wrapped parts of [`exact`].
    pub(crate) fn parsed_exactly(&self) -> Option<Value> {
        let text = Some(self.arguments.trim()).filter(|it| !it.is_empty()).unwrap_or("{}");
        crate::proxy::parse_strictly(format!("[[{text}]]").as_bytes())
            .ok()
            .filter(|it| it[0].as_array().is_some_and(|it| it.len() == 1) && it[1].is_null())
            .map(|mut it| it[0][0].take())
    }
}

pub(crate) trait Api: Sync {
    /// Each with the pointer of its content in the request.
    fn turns(&self, request: &Value) -> Vec<(String, Turn)>;

    /// Whether the provider keeps conversations, so that a request may hold only what is new.
    fn is_kept(&self) -> bool {
        false
    }

    /// The calls that a whole response asks the agent to make.
    fn calls(&self, response: &Value) -> Vec<ToolCall>;

    /// Puts `text` in the place of its calls.
    fn refuse(&self, response: &mut Value, text: &str);

    /// Whether this event of a stream is the first of a call.
    fn starts_a_call(&self, event: &Value) -> bool;

    /// The calls in a stream's events, from the first of them on.
    fn streamed_calls(&self, held: &[Value]) -> Vec<ToolCall>;

    /// The events that end the stream with `text`, in the place of those.
    fn streamed_refusal(&self, held: &[Value], text: &str) -> String;
}

pub(crate) fn of_path(path: &str) -> Option<&'static dyn Api> {
    let path = toolcanary_text::encodings::percent_decoded(path).to_lowercase();
    let apis: [(&str, &'static dyn Api); 3] = [
        ("/chat/completions", &super::chat::Chat),
        ("/responses", &super::responses::Responses),
        ("/messages", &super::messages::Messages),
    ];
    apis.into_iter().find(|(end, _)| path.trim_end_matches('/').ends_with(end)).map(|(_, api)| api)
}

pub(crate) fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// Content is a text, or a list of parts.
pub(super) fn text_of(content: &Value) -> String {
    match &*exact::plain(content) {
        Value::String(text) => text.clone(),
        Value::Array(parts) => parts
            .iter()
            .filter_map(|part| part["text"].as_str().or(part["content"].as_str()).or(part.as_str()))
            .collect::<Vec<_>>()
            .join("\n"),
        Value::Null => String::new(),
        other => other.to_string(),
    }
}

pub(super) fn named_events(events: impl IntoIterator<Item = Value>) -> String {
    events
        .into_iter()
        .map(|event| format!("event: {}\ndata: {event}\n\n", event["type"].as_str().unwrap_or_default()))
        .collect()
}
