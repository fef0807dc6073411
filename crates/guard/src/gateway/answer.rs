//! Passes a model's answer on, whole or as a stream, once its calls have been judged.

use std::time::{Duration, Instant};

use serde_json::Value;
use toolcanary_model::api::{Api, ModelAnswer};
use toolcanary_protocol::exact;

use super::round::Round;
use super::{Witness, parsed_object};
use crate::web::{Responder, Response, events};

/// No call is as long as this.
const MAX_HELD_BYTES: usize = 64 << 20;
/// Clients give up on a stream after a minute or more of silence.
const PING_INTERVAL: Duration = Duration::from_secs(15);

pub(super) fn whole(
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

/// Text passes as it comes. From the first call on, all but pings is held until the stream ends.
pub(super) fn stream(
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
    let mut silence = Silence(Instant::now());
    while let Some(event) = response.next_event(&|| responder.is_gone())? {
        let text = events::field(&event, "data");
        let data = parsed_object(&text);
        if let Some(data) = &data {
            id = data["response"].get("id").or(data["message"].get("id")).cloned().unwrap_or(id);
            if answer.text.len() < MAX_HELD_BYTES {
                answer.add(data);
            }
        } else if text.contains(&b'{') && round.as_ref().is_some_and(Round::enforces) {
            return Err("an event of the model's answer is not a JSON object".to_owned());
        }
        let starts_a_call = api.zip(data.as_ref()).is_some_and(|(api, data)| api.starts_a_call(data));
        let is_a_ping = data.as_ref().map_or(event.starts_with(b":") && text.is_empty(), |data| {
            data["type"] == "ping" || data["type"] == "keepalive"
        });
        if !starts_a_call && (held.is_empty() || is_a_ping) {
            silence = Silence(Instant::now());
            responder.piece(&event)?;
        } else if held_bytes.len() > MAX_HELD_BYTES {
            return Err(format!("the model's calls are larger than {} MiB", MAX_HELD_BYTES >> 20));
        } else {
            held.extend(data);
            held_bytes.extend(event);
            if let Some(api) = api.filter(|_| silence.needs_ping(Instant::now())) {
                responder.piece(api.ping().as_bytes())?;
            }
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

/// When the client last got an event. A provider that is sending a call sends no pings of its own.
struct Silence(Instant);

impl Silence {
    fn needs_ping(&mut self, now: Instant) -> bool {
        let is_due = now >= self.0 + PING_INTERVAL;
        if is_due {
            self.0 = now;
        }
        is_due
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_call_gets_one_ping_in_each_interval() {
        let start = Instant::now();
        let mut silence = Silence(start);
        let pinged: Vec<_> =
            (0..50).filter(|at| silence.needs_ping(start + Duration::from_secs(*at))).collect();
        assert_eq!(pinged, [15, 30, 45]);
    }
}
