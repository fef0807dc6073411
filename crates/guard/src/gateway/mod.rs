//! Stands in front of a model's API, where the user's request can be seen. It judges the calls that the model asks
//! for before the agent gets them.

pub(crate) mod api;
mod chat;
pub(crate) mod confine;
mod history;
mod messages;
mod responses;
pub(crate) mod rewrite;
mod round;
mod tap;

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};
use toolcanary_protocol::exact;

use self::api::Api;
pub use self::api::{ToolCall, Turn};
pub(crate) use self::chat::Chat;
use self::history::Histories;
pub(crate) use self::messages::Messages;
pub(crate) use self::responses::Responses;
use self::round::Round;
pub use self::tap::{Answered, Asked, Keys, Tap, TappedGateway};
use crate::error::Error;
use crate::guard::Guard;
use crate::web::{self, Listener, Request, Responder, Response, Upstream, events};

/// No call is as long as this.
const MOST_HELD_BYTES: usize = 64 << 20;
const MAX_STOPS: usize = 1024;

struct Gateway {
    guard: Option<Arc<Guard>>,
    upstream: Upstream,
    rewrites: bool,
    histories: Mutex<Histories>,
    /// The approvals' ids of the latest results that were stopped.
    stops: Mutex<VecDeque<String>>,
    /// Keys that the agent must not see quoted in an error.
    hidden: Vec<String>,
}

/// Is told of an answer before the agent gets its end.
type Witness<'a> = &'a dyn Fn(Answered);

/// Serves until the process is told to end. With `rewrites`, requests that check and then act are restated.
pub fn serve_gateway(
    guard: &Arc<Guard>,
    listener: Listener,
    model_url: &str,
    rewrites: bool,
) -> Result<(), Error> {
    let upstream =
        Upstream::new(model_url, Vec::new()).map_err(|why| Error::Input(format!("--model-url: {why}")))?;
    let gateway = Gateway {
        guard: Some(guard.clone()),
        upstream,
        rewrites,
        histories: Mutex::default(),
        stops: Mutex::default(),
        hidden: Vec::new(),
    };
    listener.serve(move |request, responder| {
        if let Err((status, why)) = gateway.handle(&request, responder, &drop) {
            turn_away(responder, status, &why);
        }
    })
}

fn turn_away(responder: &Responder, status: u16, why: &str) {
    let error = json!({"type": "api_error", "message": format!("toolcanary: {why}")});
    let error = json!({"type": "error", "error": error}).to_string();
    responder.whole(status, &web::content_type("application/json"), error.as_bytes());
    let _ = responder.piece(&events::with_data(b"event: error\n", error.as_bytes()));
}

impl Gateway {
    /// A result comes with every later request, and is logged once.
    fn is_first_stop(&self, id: String) -> bool {
        let mut stops = crate::lock(&self.stops);
        let is_first = !stops.contains(&id);
        if is_first {
            stops.truncate(MAX_STOPS);
            stops.push_front(id);
        }
        is_first
    }

    /// Returns the provider's own error, if it passed one on.
    fn handle(
        &self,
        request: &Request,
        responder: &Responder,
        witness: Witness,
    ) -> Result<Option<String>, (u16, String)> {
        let (mut round, mut changed) = (None, None);
        let api = api::of_path(request.path()).filter(|_| request.method == "POST");
        if let Some((api, guard)) = api.zip(self.guard.as_deref()) {
            let mut body = parsed(&request.body)
                .filter(Value::is_object)
                .ok_or((400, "the request is not a JSON object".to_owned()))?;
            if body["background"] == true && !guard.options.watch {
                return Err((
                    400,
                    "the calls of a background response would not pass the guard. Turn `background` off."
                        .to_owned(),
                ));
            }
            let begun = round.insert(Round::begin(self, guard, api, &mut body));
            changed = begun.has_changed_request.then(|| exact::to_text(&body).into_bytes());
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
        let said = self
            .hidden
            .iter()
            .fold(String::from_utf8_lossy(&body).into_owned(), |text, key| text.replace(key, "[key]"));
        if !self.hidden.is_empty() {
            body = said.clone().into_bytes();
        }
        responder.whole(response.status, &response.headers, &body);
        Ok(format!(
            "the provider answered with status {}: {}",
            response.status,
            toolcanary_text::shorten(&said, 300)
        ))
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
        let mut answer =
            parsed(&body).filter(Value::is_object).ok_or("the model's answer is not a JSON object")?;
        let mut answered = Answered { calls: api.calls(&answer), ..Answered::default() };
        answered.hear(&answer);
        answered.refusal = round.and_then(|round| round.finish(&answer["id"], answered.calls.clone()));
        if let Some(refusal) = &answered.refusal {
            api.refuse(&mut answer, refusal);
            body = exact::to_text(&answer).into_bytes();
        }
        witness(answered);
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
    let (mut held, mut held_bytes, mut id, mut answered) =
        (Vec::new(), Vec::new(), Value::Null, Answered::default());
    while let Some(event) = response.next_event(&|| responder.is_gone())? {
        let data = parsed(&events::field(&event, "data")).filter(Value::is_object);
        id = data.as_ref().and_then(|it| it["response"].get("id")).cloned().unwrap_or(id);
        if let Some(data) = data.as_ref().filter(|_| answered.text.len() < MOST_HELD_BYTES) {
            answered.hear(data);
        }
        if held.is_empty() && !api.zip(data.as_ref()).is_some_and(|(api, data)| api.starts_a_call(data)) {
            responder.piece(&event)?;
        } else if held_bytes.len() > MOST_HELD_BYTES {
            return Err(format!("the model's calls are larger than {} MiB", MOST_HELD_BYTES >> 20));
        } else {
            held.extend(data);
            held_bytes.extend(event);
        }
    }
    if let Some(api) = api {
        answered.calls = api.streamed_calls(&held);
        answered.refusal = round.and_then(|round| round.finish(&id, answered.calls.clone()));
        held_bytes = answered
            .refusal
            .as_ref()
            .map_or(held_bytes, |text| exact::restore(api.streamed_refusal(&held, text)).into_bytes());
        witness(answered);
    }
    responder.piece(&held_bytes)
}

/// With the wrapped parts of [`exact`].
fn parsed(bytes: &[u8]) -> Option<Value> {
    exact::parse(String::from_utf8_lossy(bytes).trim_start_matches('\u{feff}'))
}
