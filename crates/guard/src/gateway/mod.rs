//! Stands in front of a model's API, where the user's request can be seen. It judges the calls that the model asks
//! for before the agent gets them.

mod api;
mod chat;
mod history;
mod messages;
mod responses;
mod rewrite;
mod round;

use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

pub(crate) use self::api::{Api, ToolCall, Turn};
pub(crate) use self::chat::Chat;
use self::history::Histories;
use self::round::Round;
use crate::error::Error;
use crate::guard::Guard;
use crate::web::{self, Listener, Request, Responder, Response, Upstream, events};

/// No call is as long as this.
const MOST_HELD_BYTES: usize = 64 << 20;

struct Gateway {
    guard: Arc<Guard>,
    upstream: Upstream,
    rewrites: bool,
    histories: Mutex<Histories>,
}

/// Serves until the process is told to end. With `rewrites`, requests that check and then act are restated.
pub fn serve_gateway(
    guard: &Arc<Guard>,
    listener: Listener,
    model_url: &str,
    rewrites: bool,
) -> Result<(), Error> {
    let upstream =
        Upstream::new(model_url, Vec::new()).map_err(|why| Error::Input(format!("--model-url: {why}")))?;
    let gateway = Gateway { guard: guard.clone(), upstream, rewrites, histories: Mutex::default() };
    listener.serve(move |request, responder| {
        if let Err((status, why)) = gateway.handle(&request, responder) {
            let error = json!({"type": "error", "error": {"type": "api_error", "message": format!("toolcanary: {why}")}}).to_string();
            responder.whole(status, &web::content_type("application/json"), error.as_bytes());
            let _ = responder.piece(&events::with_data(b"event: error\n", error.as_bytes()));
        }
    })
}

impl Gateway {
    fn handle(&self, request: &Request, responder: &Responder) -> Result<(), (u16, String)> {
        let (mut round, mut changed) = (None, None);
        if let Some(api) = api::of_path(request.path()).filter(|_| request.method == "POST") {
            let mut body = toolcanary_protocol::parse_leniently(&String::from_utf8_lossy(&request.body))
                .filter(Value::is_object)
                .ok_or((400, "the request is not a JSON object".to_owned()))?;
            if body["background"] == true && !self.guard.options.watch {
                return Err((
                    400,
                    "the calls of a background response would not pass the guard. Turn `background` off."
                        .to_owned(),
                ));
            }
            let begun = round.insert(Round::begin(self, api, &mut body));
            changed = begun.has_changed_request.then(|| body.to_string().into_bytes());
        }
        // A base URL may have the version in it on either side, or on both.
        let base = self.upstream.path().trim_end_matches('/');
        let target = format!(
            "{base}{}",
            request
                .target
                .strip_prefix("/v1")
                .filter(|rest| !base.is_empty() && rest.starts_with('/'))
                .unwrap_or(&request.target)
        );
        let sent = self.upstream.send(
            &request.method,
            &target,
            &request.headers,
            changed.as_deref().unwrap_or(&request.body),
            &|| responder.is_gone(),
        );
        sent.and_then(|response| {
            if response.is_stream() {
                stream(response, round, responder)
            } else {
                whole(response, round, responder)
            }
        })
        .map_err(|why| (502, why))
    }
}

fn whole(mut response: Response, round: Option<Round>, responder: &Responder) -> Result<(), String> {
    let mut body = response.whole(&|| responder.is_gone())?;
    if let Some(round) = round.filter(|_| (200..300).contains(&response.status)) {
        let mut answer =
            parsed(&body).filter(Value::is_object).ok_or("the model's answer is not a JSON object")?;
        let (api, calls) = (round.api, round.api.calls(&answer));
        if let Some(refusal) = round.finish(&answer["id"], calls) {
            api.refuse(&mut answer, &refusal);
            body = answer.to_string().into_bytes();
        }
    }
    responder.whole(response.status, &response.headers, &body);
    Ok(())
}

/// Text passes as it comes. From the first call on, all is held until the stream ends.
fn stream(mut response: Response, round: Option<Round>, responder: &Responder) -> Result<(), String> {
    responder.begin(response.status, &response.headers);
    let (mut held, mut held_bytes, mut id) = (Vec::new(), Vec::new(), Value::Null);
    while let Some(event) = response.next_event(&|| responder.is_gone())? {
        let data = parsed(&events::field(&event, "data")).filter(Value::is_object);
        id = data.as_ref().and_then(|it| it["response"].get("id")).cloned().unwrap_or(id);
        if held.is_empty()
            && !round.as_ref().zip(data.as_ref()).is_some_and(|(round, data)| round.api.starts_a_call(data))
        {
            responder.piece(&event)?;
        } else if held_bytes.len() > MOST_HELD_BYTES {
            return Err(format!("the model's calls are larger than {} MiB", MOST_HELD_BYTES >> 20));
        } else {
            held.extend(data);
            held_bytes.extend(event);
        }
    }
    let refusal = round.and_then(|round| {
        let api = round.api;
        round.finish(&id, api.streamed_calls(&held)).map(|text| api.streamed_refusal(&held, &text))
    });
    responder.piece(refusal.as_ref().map_or(&held_bytes, |events| events.as_bytes()))
}

fn parsed(bytes: &[u8]) -> Option<Value> {
    toolcanary_protocol::parse_leniently(String::from_utf8_lossy(bytes).trim_start_matches('\u{feff}'))
}
