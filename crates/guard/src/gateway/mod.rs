//! Stands in front of a model's API, where the user's request can be seen. It judges the calls that the model
//! asks for before the agent gets them.

pub(crate) mod confine;
mod history;
pub(crate) mod rewrite;
mod round;
mod tap;

use std::sync::Arc;

use serde_json::{Value, json};
use toolcanary_model::api::{self, Api, ModelAnswer};
use toolcanary_protocol::exact;
use toolcanary_text::shorten;

use self::history::Histories;
use self::round::Round;
pub use self::tap::{Keys, ModelRequest, Tap, TappedGateway};
use crate::error::Error;
use crate::guard::Guard;
use crate::web::{self, Listener, Request, Responder, Response, Upstream, events};

/// No call is as long as this.
const MAX_HELD_BYTES: usize = 64 << 20;

/// What all the requests to one model's API share.
struct Gateway {
    guard: Option<Arc<Guard>>,
    upstream: Upstream,
    rewrites: bool,
    histories: Histories,
    /// Keys that the agent must not see quoted in an error.
    hidden: Vec<String>,
}

/// Is told of an answer before the agent gets its end.
type Witness<'a> = &'a dyn Fn(ModelAnswer);

/// Serves until the process is told to end. With `rewrites`, requests that check and then act are restated.
pub fn serve_gateway(
    guard: &Arc<Guard>,
    listener: Listener,
    model_url: &str,
    rewrites: bool,
) -> Result<(), Error> {
    let gateway = Gateway { rewrites, ..Gateway::new(model_url, Some(guard.clone()))? };
    listener.serve(move |request, responder| {
        if let Err((status, why)) = gateway.handle(&request, responder, &drop) {
            turn_away(responder, status, &why);
        }
    })
}

fn turn_away(responder: &Responder, status: u16, why: &str) {
    tracing::debug!(status, why, "turned a request for the model away");
    let error = json!({"type": "api_error", "message": format!("toolcanary: {why}")});
    let error = json!({"type": "error", "error": error}).to_string();
    responder.whole(status, &web::content_type("application/json"), error.as_bytes());
    let _ = responder.piece(&events::with_data(b"event: error\n", error.as_bytes()));
}

impl Gateway {
    fn new(model_url: &str, guard: Option<Arc<Guard>>) -> Result<Self, Error> {
        let upstream = Upstream::new(model_url, Vec::new())
            .map_err(|why| Error::Input(format!("--model-url: {why}")))?;
        Ok(Self { guard, upstream, rewrites: false, histories: Histories::default(), hidden: Vec::new() })
    }

    /// Returns the provider's own error, if it passed one on.
    fn handle(
        &self,
        request: &Request,
        responder: &Responder,
        witness: Witness,
    ) -> Result<Option<String>, (u16, String)> {
        let mut round = None;
        let mut changed = None;
        let api = if request.method == "POST" { api::of_path(request.path()) } else { None };
        if let Some((api, guard)) = api.zip(self.guard.as_deref()) {
            let mut body = body_of(request)?;
            if body["background"] == true && !guard.options.watch {
                let why =
                    "the calls of a background response would not pass the guard. Turn `background` off.";
                return Err((400, why.to_owned()));
            }
            let begun = round.insert(Round::begin(guard, &self.histories, api, &mut body, self.rewrites));
            if begun.has_changed_request {
                changed = Some(exact::to_text(&body).into_bytes());
            }
        }
        // A base URL may have the version in it on either side, or on both.
        let base = self.upstream.path().trim_end_matches('/');
        let rest =
            request.target.strip_prefix("/v1").filter(|rest| !base.is_empty() && rest.starts_with('/'));
        let target = format!("{base}{}", rest.unwrap_or(&request.target));
        let body = changed.as_deref().unwrap_or(&request.body);
        let sent =
            self.upstream.send(&request.method, &target, &request.headers, body, &|| responder.is_gone());
        sent.and_then(|response| match response.status {
            300.. => self.pass_error(response, responder).map(Some),
            _ if response.is_stream() => stream(response, api, round, responder, witness).map(|()| None),
            _ => whole(response, api, round, responder, witness).map(|()| None),
        })
        .map_err(|why| (502, why))
    }

    fn pass_error(&self, mut response: Response, responder: &Responder) -> Result<String, String> {
        let mut body = response.whole(&|| responder.is_gone())?;
        let said = String::from_utf8_lossy(&body).into_owned();
        let said = self.hidden.iter().fold(said, |text, key| text.replace(key, "[key]"));
        if !self.hidden.is_empty() {
            body = said.clone().into_bytes();
        }
        responder.whole(response.status, &response.headers, &body);
        Ok(format!("the provider answered with status {}: {}", response.status, shorten(&said, 300)))
    }
}

fn whole(
    mut response: Response,
    api: Option<&dyn Api>,
    round: Option<Round>,
    responder: &Responder,
    witness: Witness,
) -> Result<(), String> {
    let mut body = response.whole(&|| responder.is_gone())?;
    if let Some(api) = api {
        let mut parsed = parsed_object(&body).ok_or("the model's answer is not a JSON object")?;
        let mut answer = ModelAnswer { calls: api.calls(&parsed), ..ModelAnswer::default() };
        answer.add(&parsed);
        answer.refusal = round.and_then(|round| round.finish(&parsed["id"], &answer.calls));
        if let Some(refusal) = &answer.refusal {
            api.refuse(&mut parsed, refusal);
            body = exact::to_text(&parsed).into_bytes();
        }
        witness(answer);
    }
    responder.whole(response.status, &response.headers, &body);
    Ok(())
}

/// Text passes as it comes. From the first call on, all is held until the stream ends.
fn stream(
    mut response: Response,
    api: Option<&dyn Api>,
    round: Option<Round>,
    responder: &Responder,
    witness: Witness,
) -> Result<(), String> {
    responder.begin(response.status, &response.headers);
    let mut held = Vec::new();
    let mut held_bytes = Vec::new();
    let mut id = Value::Null;
    let mut answer = ModelAnswer::default();
    while let Some(event) = response.next_event(&|| responder.is_gone())? {
        let data = parsed_object(&events::field(&event, "data"));
        if let Some(data) = &data {
            id = data["response"].get("id").cloned().unwrap_or(id);
            if answer.text.len() < MAX_HELD_BYTES {
                answer.add(data);
            }
        }
        if held.is_empty() && !api.zip(data.as_ref()).is_some_and(|(api, data)| api.starts_a_call(data)) {
            responder.piece(&event)?;
        } else if held_bytes.len() > MAX_HELD_BYTES {
            return Err(format!("the model's calls are larger than {} MiB", MAX_HELD_BYTES >> 20));
        } else {
            held.extend(data);
            held_bytes.extend(event);
        }
    }
    if let Some(api) = api {
        answer.calls = api.streamed_calls(&held);
        answer.refusal = round.and_then(|round| round.finish(&id, &answer.calls));
        if let Some(refusal) = &answer.refusal {
            held_bytes = exact::restore(api.streamed_refusal(&held, refusal)).into_bytes();
        }
        witness(answer);
    }
    responder.piece(&held_bytes)
}

fn body_of(request: &Request) -> Result<Value, (u16, String)> {
    parsed_object(&request.body).ok_or_else(|| (400, "the request is not a JSON object".to_owned()))
}

/// With the wrapped parts of [`exact`].
fn parsed_object(bytes: &[u8]) -> Option<Value> {
    exact::parse(String::from_utf8_lossy(bytes).trim_start_matches('\u{feff}')).filter(Value::is_object)
}
