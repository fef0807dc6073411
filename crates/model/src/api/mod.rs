//! The three model APIs: OpenAI's Chat Completions and Responses, and Anthropic's Messages.
//!
//! Bodies stay JSON values, which may have the wrapped parts of [`exact`], so that an edit keeps every
//! field that is not known here.

mod chat;
mod messages;
mod responses;

use serde_json::Value;
use toolcanary_protocol::exact;

pub use self::chat::Chat;
pub use self::messages::Messages;
pub use self::responses::Responses;

/// A shorter key is a placeholder for a local server, and would match all over ordinary text.
pub const MIN_KEY_BYTES: usize = 8;

/// One step of a conversation, in any of the APIs.
#[derive(Clone, Debug)]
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

/// A call of a tool, as a model asks for it.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct ToolCall {
    pub id: String,
    pub name: String,
    /// The model's own text, which need not be valid JSON.
    pub arguments: String,
}

impl ToolCall {
    fn new(id: &Value, name: &Value, arguments: &Value) -> Self {
        let text = |value: &Value| match value {
            Value::Null => String::new(),
            Value::String(text) if exact::wrapped(value).is_none() => text.clone(),
            other => exact::to_text(other),
        };
        Self { id: text(id), name: text(name), arguments: text(arguments) }
    }
}

/// Reads and edits the requests and responses of one API.
pub trait Api: Sync {
    /// How the path of its endpoint ends.
    fn path(&self) -> &'static str;

    /// The entry for a tool in a request's `tools`.
    fn tool(&self, name: &str, description: &str, schema: &Value) -> Value;

    /// The `type` of a text among the parts of a user's message.
    fn text_type(&self) -> &'static str {
        "text"
    }

    /// The conversation in a request, each turn with the JSON pointer of its content.
    fn turns(&self, request: &Value) -> Vec<(String, Turn)>;

    /// Whether the provider keeps conversations, so that a request may hold only what is new.
    fn keeps_conversations(&self) -> bool {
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

/// An API in which toolcanary also makes requests of its own.
pub trait ClientApi: Api {
    /// The headers of each request, but for the key.
    fn headers(&self) -> Vec<(String, String)> {
        json_headers()
    }

    fn request(&self, model: &str, system: &str, messages: &[Value]) -> Value;

    /// Makes a request ask for JSON that fits the schema.
    fn require_schema(&self, request: &mut Value, name: &str, schema: &Value);

    fn completion(&self, response: &Value) -> Completion;

    /// The messages that carry a conversation on: the response, and the result of each call by its id.
    fn follow_up(&self, response: &Value, results: &[(String, String)]) -> Vec<Value>;
}

/// What a whole response says, apart from its calls.
pub struct Completion {
    pub text: Option<String>,
    /// Why the model stopped, in the API's own word. After a `refusal`, the text says why.
    pub stop_reason: String,
    /// Input and output tokens, if the response says.
    pub tokens: Option<(u64, u64)>,
}

/// A model's answer in any of the APIs, whole or put together from a stream.
#[derive(Default)]
pub struct ModelAnswer {
    pub text: String,
    pub calls: Vec<ToolCall>,
    /// Input and output tokens, if the provider says.
    pub tokens: Option<(u64, u64)>,
    /// What the agent got in the place of the calls, if a guard stopped them.
    pub refusal: Option<String>,
}

impl ModelAnswer {
    /// Takes in the text and the tokens of a whole response, or of one event of a stream. No two APIs use the
    /// same field differently.
    pub fn add(&mut self, data: &Value) {
        let choice = &data["choices"][0];
        let is_a_text_delta = data["type"] == "response.output_text.delta";
        let delta = if is_a_text_delta { &data["delta"] } else { &data["delta"]["text"] };
        let texts = [&choice["message"]["content"], &choice["delta"]["content"], &data["content"], delta];
        let messages = items(&data["output"]).iter().filter(|item| item["type"] == "message");
        self.text.extend(texts.into_iter().chain(messages.map(|item| &item["content"])).map(text_of));
        let usages = [&data["usage"], &data["response"]["usage"], &data["message"]["usage"]];
        for usage in usages.into_iter().filter(|it| it.is_object()) {
            let count = |keys: [&str; 2]| keys.into_iter().find_map(|key| usage[key].as_u64()).unwrap_or(0);
            let (input, output) = self.tokens.get_or_insert_default();
            *input = count(["prompt_tokens", "input_tokens"]).max(*input);
            *output = count(["completion_tokens", "output_tokens"]).max(*output);
        }
    }
}

pub const ALL: [&dyn Api; 3] = [&Chat, &Responses, &Messages];

/// The API whose endpoint has this path.
pub fn of_path(path: &str) -> Option<&'static dyn Api> {
    let path = toolcanary_text::encodings::percent_decoded(path).to_lowercase();
    ALL.into_iter().find(|api| path.trim_end_matches('/').ends_with(api.path()))
}

/// The API in whose form an entry of `tools` is written.
pub fn of_tool(entry: &Value) -> &'static dyn Api {
    if entry.get("function").is_some() {
        &Chat
    } else if entry.get("input_schema").is_some() {
        &Messages
    } else {
        &Responses
    }
}

/// The items of a list. Any other value has none.
pub fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn json_headers() -> Vec<(String, String)> {
    ["content-type", "accept"].map(|name| (name.to_owned(), "application/json".to_owned())).into()
}

/// Content is a text, or a list of parts.
fn text_of(content: &Value) -> String {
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

/// Server-sent events, each named by its `type`.
fn named_events(events: impl IntoIterator<Item = Value>) -> String {
    let named = |event: Value| format!("event: {}\ndata: {event}\n\n", text_of(&event["type"]));
    events.into_iter().map(named).collect()
}
