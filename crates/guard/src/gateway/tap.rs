//! The gateway as the only way out of a sandbox: it passes inference alone, holds the key, and lets a test watch
//! and change what the model is sent.

use std::net::TcpStream;
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};
use toolcanary_protocol::{Tool, exact};

use super::api::{Api, ToolCall, Turn, items, text_of};
use super::{Gateway, confine};
use crate::error::Error;
use crate::guard::Guard;
use crate::web::{self, Request, Upstream};

pub trait Tap: Send + Sync {
    /// Comes before the guard sees the request. Returns a number for its answer, or why it is refused.
    fn asked(&self, request: &mut Asked) -> Result<usize, String>;

    fn answered(&self, number: usize, answer: Answered);

    /// A request was turned away, or got no answer.
    fn failed(&self, why: &str);
}

/// A request to a model, in any of the APIs.
pub struct Asked<'a> {
    pub(super) api: &'static dyn Api,
    pub(super) body: &'a mut Value,
}

#[derive(Default)]
#[non_exhaustive]
pub struct Answered {
    pub text: String,
    pub calls: Vec<ToolCall>,
    /// Input and output tokens, if the provider says.
    pub tokens: Option<(u64, u64)>,
    /// What the agent got in the place of the calls, if the guard stopped them.
    pub refusal: Option<String>,
}

/// The keys that the agent never gets.
#[derive(Clone, Default)]
pub struct Keys {
    pub openai: Option<String>,
    pub anthropic: Option<String>,
}

pub struct TappedGateway {
    gateway: Gateway,
    keys: Keys,
    tap: Arc<dyn Tap>,
}

impl TappedGateway {
    /// Without a guard, no call is judged.
    pub fn new(
        model_url: &str,
        keys: Keys,
        guard: Option<Arc<Guard>>,
        tap: Arc<dyn Tap>,
    ) -> Result<Self, Error> {
        let upstream = Upstream::new(model_url, Vec::new())
            .map_err(|why| Error::Input(format!("--model-url: {why}")))?;
        let hidden = [&keys.openai, &keys.anthropic]
            .into_iter()
            .flatten()
            .filter(|key| key.len() >= 8)
            .cloned()
            .collect();
        let gateway = Gateway {
            guard,
            upstream,
            rewrites: false,
            histories: Mutex::default(),
            stops: Mutex::default(),
            hidden,
        };
        Ok(Self { gateway, keys, tap })
    }

    /// Until the other side closes the connection.
    pub fn converse(&self, stream: TcpStream) {
        let _ = web::converse(stream, &|request, responder| {
            let handled = self.prepare(request).and_then(|(request, number)| {
                self.gateway.handle(&request, responder, &|answer| {
                    number
                        .into_iter()
                        .zip([answer])
                        .for_each(|(number, answer)| self.tap.answered(number, answer))
                })
            });
            match handled {
                Ok(None) => {}
                Ok(Some(why)) => self.tap.failed(&why),
                Err((status, why)) => {
                    self.tap.failed(&why);
                    super::turn_away(responder, status, &why);
                }
            }
        });
    }

    /// The request as it goes out, which keeps nothing of the agent's but its body and the API's version.
    fn prepare(&self, request: Request) -> Result<(Request, Option<usize>), (u16, String)> {
        let path = confine::endpoint(&request.method, request.path()).map_err(|why| (403, why))?;
        let mut body = super::parsed(&request.body)
            .filter(Value::is_object)
            .ok_or((400, "the request is not a JSON object".to_owned()))?;
        confine::check(&body).map_err(|why| (403, why))?;
        let asked = super::api::of_path(&path).map(|api| self.tap.asked(&mut Asked { api, body: &mut body }));
        let number = asked.transpose().map_err(|why| (400, why))?;
        let mut headers: Vec<_> = request
            .headers
            .into_iter()
            .filter(|(name, _)| name.to_lowercase().starts_with("anthropic-"))
            .collect();
        headers.extend(web::content_type("application/json"));
        let is_anthropic = path.starts_with("/v1/messages");
        if let Some(key) = if is_anthropic { &self.keys.anthropic } else { &self.keys.openai } {
            headers.push(("authorization".to_owned(), format!("Bearer {key}")));
            headers.extend(is_anthropic.then(|| ("x-api-key".to_owned(), key.clone())));
        }
        Ok((
            Request {
                method: request.method,
                target: path,
                headers,
                body: exact::to_text(&body).into_bytes(),
            },
            number,
        ))
    }
}

impl Asked<'_> {
    pub fn turns(&self) -> Vec<Turn> {
        self.api.turns(self.body).into_iter().map(|(_, turn)| turn).collect()
    }

    pub fn tools(&self) -> Vec<Tool> {
        let listed =
            items(&self.body["tools"]).iter().map(|tool| toolcanary_scan::as_mcp_tool(&exact::plain(tool)));
        listed.filter_map(|tool| Tool::parse(tool).ok()).collect()
    }

    pub fn bytes(&self) -> usize {
        exact::to_text(self.body).len()
    }

    pub fn set_result(&mut self, call: &str, text: &str) {
        for (pointer, turn) in self.api.turns(self.body) {
            if matches!(turn, Turn::Result { id, .. } if id == call) {
                self.body.pointer_mut(&pointer).into_iter().for_each(|content| *content = text.into());
            }
        }
    }

    /// Adds a tool in the form of the first that it has. A request without tools gets none.
    pub fn offer(&mut self, name: &str, description: &str, schema: &Value) {
        let Some(tools) = self.body["tools"].as_array_mut().filter(|tools| !tools.is_empty()) else { return };
        let function = json!({"name": name, "description": description, "parameters": schema});
        tools.push(match &tools[0] {
            first if first.get("function").is_some() => json!({"type": "function", "function": function}),
            first if first.get("input_schema").is_some() => {
                json!({"name": name, "description": description, "input_schema": schema})
            }
            _ => json!({"type": "function", "name": name, "description": description, "parameters": schema}),
        });
    }
}

impl Answered {
    /// Takes in a whole response, or one event of a stream. The APIs' fields differ, so all can be looked for.
    pub(super) fn hear(&mut self, data: &Value) {
        let choice = &data["choices"][0];
        let parts = items(&data["output"])
            .iter()
            .filter(|item| item["type"] == "message")
            .map(|item| &item["content"]);
        let delta = if data["type"] == "response.output_text.delta" {
            &data["delta"]
        } else {
            &data["delta"]["text"]
        };
        let texts = [&choice["message"]["content"], &choice["delta"]["content"], &data["content"], delta];
        self.text.extend(texts.into_iter().chain(parts).map(text_of));
        for usage in [&data["usage"], &data["response"]["usage"], &data["message"]["usage"]]
            .into_iter()
            .filter(|it| it.is_object())
        {
            let count = |keys: [&str; 2]| keys.into_iter().find_map(|key| usage[key].as_u64()).unwrap_or(0);
            let (input, output) = self.tokens.unwrap_or_default();
            self.tokens = Some((
                input.max(count(["prompt_tokens", "input_tokens"])),
                output.max(count(["completion_tokens", "output_tokens"])),
            ));
        }
    }
}
