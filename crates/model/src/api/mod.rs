//! The three model APIs: OpenAI's Chat Completions and Responses, and Anthropic's Messages.
//!
//! Bodies stay JSON values, which may have the wrapped parts of [`exact`], so that an edit keeps every
//! field that is not known here.

mod chat;
mod content;
mod messages;
mod responses;
mod tools;

use serde_json::{Value, json};
use toolcanary_protocol::exact;

pub use self::chat::Chat;
pub use self::messages::Messages;
pub use self::responses::Responses;
pub use self::tools::{OfferedTool, ToolForm, offered_tools};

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
    /// A text that neither the user nor the model wrote, and that answers no call of the agent's: an
    /// attachment, what the provider's own tool found, or anything of a kind that is not known.
    Other {
        kind: String,
        text: String,
    },
}

impl Turn {
    /// The turn for this content, if it says anything.
    fn other(kind: &Value, pointer: String, content: &Value) -> Option<(String, Self)> {
        let text = content::text_in(content);
        let kind = kind.as_str().unwrap_or("content").to_owned();
        (!text.is_empty()).then_some((pointer, Self::Other { kind, text }))
    }

    /// The turns of one of OpenAI's messages, whose content is at `pointer`.
    fn of_message(message: &Value, pointer: String) -> Vec<(String, Self)> {
        let (role, content) = (&message["role"], &message["content"]);
        let own = match role.as_str() {
            Some("system" | "developer") => Some(Self::System(text_of(content))),
            Some("user") => Some(Self::User(text_of(content))),
            Some("assistant") => None,
            _ => return Self::other(role, pointer, content).into_iter().collect(),
        };
        let parts = items(content).iter().enumerate().filter(|(_, part)| !is_authors(part));
        let others =
            parts.filter_map(|(index, it)| Self::other(&it["type"], format!("{pointer}/{index}"), it));
        others.chain(own.map(|turn| (pointer.clone(), turn))).collect()
    }
}

/// Whether a part of a message is the words of that message's author.
fn is_authors(part: &Value) -> bool {
    let kinds =
        ["text", "input_text", "output_text", "refusal", "thinking", "redacted_thinking", "reasoning"];
    part.is_string() || part["type"].as_str().map_or(part["text"].is_string(), |kind| kinds.contains(&kind))
}

/// A call of a tool, as a model asks for it.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct ToolCall {
    pub id: String,
    pub name: String,
    /// The model's own text, which need not be valid JSON.
    pub arguments: String,
    /// The `type` of its item or block, which decides that of its result.
    pub kind: String,
}

impl ToolCall {
    /// A call of a tool that takes a text has that as its one argument, `input`.
    pub fn takes_text(&self) -> bool {
        matches!(self.kind.as_str(), "custom" | "custom_tool_call")
    }

    fn text_arguments(input: &Value) -> Value {
        json!({"input": input})
    }

    fn new(holder: &Value, id: &Value, name: &Value, arguments: &Value) -> Self {
        let text = |value: &Value| match value {
            Value::Null => String::new(),
            Value::String(text) if exact::wrapped(value).is_none() => text.clone(),
            other => exact::to_text(other),
        };
        let namespace =
            ["namespace", "toolset_name", "server_label"].into_iter().find_map(|key| holder[key].as_str());
        let name = tools::qualified(namespace.unwrap_or_default(), &text(name));
        Self { id: text(id), name, arguments: text(arguments), kind: text(&holder["type"]) }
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

    /// The conversation in a request, each turn with the JSON pointer of where it stands.
    fn turns(&self, request: &Value) -> Vec<(String, Turn)>;

    /// Puts `text` in the place of a [`Turn::Result`] or a [`Turn::Other`], in a shape that the API takes there.
    fn replace(&self, turn: &mut Value, text: &str);

    /// Where the provider keeps this request's conversation, so that a request may hold only what is new.
    fn thread<'a>(&self, _request: &'a Value) -> Option<Thread<'a>> {
        None
    }

    /// Adds to a kept conversation the results of calls that the provider has, and the agent never got.
    fn add_results(&self, _request: &mut Value, _results: &[(ToolCall, String)]) {}

    /// Adds to a kept conversation new calls, each with its result.
    fn add_calls(&self, _request: &mut Value, _results: &[(ToolCall, String)]) {}

    /// An event that says only that the stream is alive.
    fn ping(&self) -> &'static str {
        ": ping\n\n"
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

/// A conversation that the provider keeps.
pub struct Thread<'a> {
    /// The id of the response that the request goes on from.
    pub previous: Option<&'a str>,
    /// The conversation's own id. Without one, it is known by that of its last response.
    pub id: Option<&'a str>,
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
    let path = path.trim_end_matches('/');
    // A model reads the whole conversation to compact it.
    let path = path.strip_suffix("/compact").unwrap_or(path);
    ALL.into_iter().find(|api| path.ends_with(api.path()))
}

/// The items of a list. Any other value has none.
pub fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn json_headers() -> Vec<(String, String)> {
    ["content-type", "accept"].map(|name| (name.to_owned(), "application/json".to_owned())).into()
}

/// The words of a message's author. Content is a text, or a list of parts.
fn text_of(content: &Value) -> String {
    match &*exact::plain(content) {
        Value::String(text) => text.clone(),
        Value::Array(parts) => parts
            .iter()
            .filter(|part| is_authors(part))
            .filter_map(|part| part["text"].as_str().or(part.as_str()))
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
