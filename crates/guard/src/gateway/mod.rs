//! Stands in front of a model's API, where the user's request can be seen. It judges the calls that the model
//! asks for before the agent gets them.

mod answer;
mod calls;
pub(crate) mod confine;
mod history;
mod offer;
pub(crate) mod rewrite;
mod round;
mod sections;
mod tap;
mod unspoken;

use std::sync::Arc;

use serde_json::{Value, json};
use toolcanary_model::api::{self, ModelAnswer};
use toolcanary_protocol::exact;
use toolcanary_text::shorten;

use self::history::Histories;
use self::round::Round;
pub use self::tap::{AgentModel, Keys, LocalModel, ModelRequest, Tap, TappedGateway};
use crate::error::Error;
use crate::guard::Guard;
use crate::web::{self, Bodies, Listener, Request, Responder, Response, Upstream, events};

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
    listener.taking(Bodies::Packed).serve(move |request, responder| {
        let handled = unspoken::refusal_of_upgrade(&request)
            .map_or_else(|| gateway.handle(&request, responder, &drop), Err);
        if let Err((status, why)) = handled {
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
        } else if let Some(guard) = &self.guard
            && let Some(why) = unspoken::objection(request)
        {
            guard.recorder.refusal(&why);
            if !guard.options.watch {
                return Err((400, why));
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
            _ if response.is_stream() => {
                answer::stream(response, api, round, responder, witness).map(|()| None)
            }
            _ => answer::whole(response, api, round, responder, witness).map(|()| None),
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

fn body_of(request: &Request) -> Result<Value, (u16, String)> {
    parsed_object(&request.body).ok_or_else(|| (400, "the request is not a JSON object".to_owned()))
}

/// With the wrapped parts of [`exact`].
fn parsed_object(bytes: &[u8]) -> Option<Value> {
    exact::parse(String::from_utf8_lossy(bytes).trim_start_matches('\u{feff}')).filter(Value::is_object)
}
