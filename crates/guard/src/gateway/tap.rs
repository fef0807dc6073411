//! The gateway as the only way out of a sandbox: it passes inference alone, holds the key, and lets a test
//! watch and change what the model is sent.

use std::net::TcpStream;
use std::sync::Arc;

use serde_json::Value;
use toolcanary_model::api::{
    self, Api, Chat, MIN_KEY_BYTES, ModelAnswer, ToolForm, Turn, items, offered_tools,
};
use toolcanary_protocol::{Tool, exact};

use super::{Gateway, confine, unspoken};
use crate::error::Error;
use crate::guard::Guard;
use crate::web::{self, Bodies, Request};

/// What a test sees of the traffic between an agent and its model.
pub trait Tap: Send + Sync {
    /// Comes before the guard sees the request. Returns a number for its answer, or why it is refused.
    fn asked(&self, request: &mut ModelRequest) -> Result<usize, String>;

    fn answered(&self, number: usize, answer: ModelAnswer);

    /// A request was turned away, or got no answer.
    fn failed(&self, why: &str);

    /// A tool that the provider would run was taken out of a request.
    fn took_out(&self, tool: String);
}

/// A request to a model, in any of the APIs.
pub struct ModelRequest<'a> {
    api: &'static dyn Api,
    body: &'a mut Value,
}

/// The keys that the agent never gets.
#[derive(Clone, Default)]
pub struct Keys {
    pub openai: Option<String>,
    pub anthropic: Option<String>,
}

/// A model that is no server. It answers a request for a chat completion, or says why it cannot.
pub type LocalModel = Arc<dyn Fn(&Value) -> Result<Value, String> + Send + Sync>;

/// Where an agent's requests go.
#[derive(Clone)]
pub enum AgentModel {
    At(String),
    /// No guard judges its calls.
    Local(LocalModel),
}

/// A gateway for one agent in a sandbox, with a [`Tap`] on it.
pub struct TappedGateway {
    upstream: Upstream,
    keys: Keys,
    tap: Arc<dyn Tap>,
}

enum Upstream {
    Provider(Box<Gateway>),
    Local(LocalModel),
}

impl TappedGateway {
    /// Without a guard, no call is judged.
    pub fn new(
        model: &AgentModel,
        keys: Keys,
        guard: Option<Arc<Guard>>,
        tap: Arc<dyn Tap>,
    ) -> Result<Self, Error> {
        let given = [&keys.openai, &keys.anthropic].into_iter().flatten();
        let hidden = given.filter(|key| key.len() >= MIN_KEY_BYTES).cloned().collect();
        let upstream = match model {
            AgentModel::At(url) => {
                Upstream::Provider(Box::new(Gateway { hidden, ..Gateway::new(url, guard)? }))
            }
            AgentModel::Local(model) => Upstream::Local(model.clone()),
        };
        Ok(Self { upstream, keys, tap })
    }

    /// Until the other side closes the connection.
    pub fn converse(&self, stream: TcpStream) {
        let _ = web::converse(stream, Bodies::Packed, &|request, responder| {
            // No fault, since the agent goes on over plain HTTP.
            if let Some((status, why)) = unspoken::refusal_of_upgrade(&request) {
                return super::turn_away(responder, status, &why);
            }
            // Nor is a client's look at whether the provider is there, or at which models it has.
            let is_a_look = matches!(request.method.as_str(), "GET" | "HEAD");
            let handled = self.prepare(request).and_then(|(request, number)| {
                let witness = |answer| {
                    if let Some(number) = number {
                        self.tap.answered(number, answer);
                    }
                };
                match &self.upstream {
                    Upstream::Provider(gateway) => gateway.handle(&request, responder, &witness),
                    Upstream::Local(model) => {
                        let response = model(&super::body_of(&request)?).map_err(|why| (502, why))?;
                        let mut answer =
                            ModelAnswer { calls: Chat.calls(&response), ..ModelAnswer::default() };
                        answer.add(&response);
                        witness(answer);
                        responder.whole(
                            200,
                            &web::content_type("application/json"),
                            response.to_string().as_bytes(),
                        );
                        Ok(None)
                    }
                }
            });
            match handled {
                Ok(None) => {}
                Ok(Some(why)) => self.tap.failed(&why),
                Err((status, why)) => {
                    if !is_a_look {
                        self.tap.failed(&why);
                    }
                    super::turn_away(responder, status, &why);
                }
            }
        });
    }

    /// The request as it goes out, which keeps nothing of the agent's but its body and the API's version.
    fn prepare(&self, request: Request) -> Result<(Request, Option<usize>), (u16, String)> {
        let path = confine::endpoint(&request.method, request.path()).map_err(|why| (403, why))?;
        let mut body = super::body_of(&request)?;
        for tool in confine::take_out_hosted_tools(&mut body) {
            self.tap.took_out(tool);
        }
        confine::check(&body).map_err(|why| (403, why))?;
        let asked = api::of_path(&path).map(|api| self.tap.asked(&mut ModelRequest { api, body: &mut body }));
        let number = asked.transpose().map_err(|why| (400, why))?;
        let mut headers = request.headers;
        headers.retain(|(name, _)| name.to_lowercase().starts_with("anthropic-"));
        headers.extend(web::content_type("application/json"));
        let is_anthropic = path.starts_with("/v1/messages");
        if let Some(key) = if is_anthropic { &self.keys.anthropic } else { &self.keys.openai } {
            headers.push(("authorization".to_owned(), format!("Bearer {key}")));
            if is_anthropic {
                headers.push(("x-api-key".to_owned(), key.clone()));
            }
        }
        let body = exact::to_text(&body).into_bytes();
        Ok((Request { method: request.method, target: path, headers, body }, number))
    }
}

impl ModelRequest<'_> {
    pub fn turns(&self) -> Vec<Turn> {
        self.api.turns(self.body).into_iter().map(|(_, turn)| turn).collect()
    }

    pub fn tools(&self) -> Vec<Tool> {
        let offered = offered_tools(self.body).into_iter().filter(|it| it.form == ToolForm::Definition);
        let listed = offered.map(|tool| toolcanary_scan::as_mcp_tool(&exact::plain(&tool.definition())));
        listed.filter_map(|tool| Tool::parse(tool).ok()).collect()
    }

    pub fn bytes(&self) -> usize {
        exact::to_text(self.body).len()
    }

    pub fn set_result(&mut self, call: &str, text: &str) {
        for (pointer, turn) in self.api.turns(self.body) {
            if matches!(turn, Turn::Result { id, .. } if id == call)
                && let Some(result) = self.body.pointer_mut(&pointer)
            {
                self.api.replace(result, text);
            }
        }
    }

    /// Adds a tool to its own list, or else to the first that an item adds. A request without tools gets none.
    pub fn offer(&mut self, name: &str, description: &str, schema: &Value) {
        let is_open = |holder: &Value| !items(&holder["tools"]).is_empty();
        let holder = if is_open(self.body) {
            Some(&mut *self.body)
        } else {
            let mut input = self.body.get_mut("input").and_then(Value::as_array_mut).into_iter().flatten();
            input.find(|item| item["type"] == "additional_tools" && is_open(item))
        };
        if let Some(tools) = holder.and_then(|it| it["tools"].as_array_mut()) {
            tools.push(self.api.tool(name, description, schema));
        }
    }
}
