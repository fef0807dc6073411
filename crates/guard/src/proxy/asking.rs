//! Asks the user through the client: with a request of its own before 2026, and with `input_required` from then on.

use std::borrow::Cow;
use std::sync::LazyLock;
use std::sync::atomic::Ordering;
use std::time::Duration;

use serde_json::{Value, json};

use super::{Peers, Route, Session, failure, is_modern};
use crate::decision::{Decision, Level};
use crate::guard::Call;

const USER_PATIENCE: Duration = Duration::from_secs(300);
const OWN: &str = "toolcanary-";
const MOST_ANSWERS: usize = 64;
const QUESTION: &str = "toolcanary";

/// Keeps a server, or a model, from making up an answer's state.
static SECRET: LazyLock<String> = LazyLock::new(|| crate::nonce() + &crate::nonce());

pub(super) fn own_id() -> String {
    format!("{OWN}{}", crate::nonce())
}

pub(super) fn is_own_response(message: &Value) -> bool {
    message["method"].is_null() && message["id"].as_str().is_some_and(|id| id.starts_with(OWN))
}

pub(super) fn offers_forms(capabilities: &Value) -> bool {
    capabilities["elicitation"]
        .as_object()
        .is_some_and(|modes| modes.contains_key("form") || !modes.contains_key("url"))
}

fn state_for(approval: &str) -> String {
    format!("{OWN}{approval}-{:.24}", crate::digest(format!("{}{approval}", *SECRET)))
}

impl Session {
    /// The request without the guard's own question and its answer, and whether it had them.
    pub(super) fn take_answer<'a>(&self, message: &'a Value) -> (Cow<'a, Value>, bool) {
        let Some(state) = message["params"]["requestState"].as_str().filter(|state| state.starts_with(OWN))
        else {
            return (Cow::Borrowed(message), false);
        };
        let approval =
            state.split('-').nth(1).filter(|approval| state_for(approval) == state).unwrap_or_default();
        let is_accepted = message["params"]["inputResponses"][QUESTION]["action"] == "accept";
        let mut answers = crate::lock(&self.answers);
        answers.retain(|(other, _)| other != approval);
        answers.truncate(MOST_ANSWERS);
        answers.push_front((approval.to_owned(), is_accepted));
        let mut request = message.clone();
        request["params"]
            .as_object_mut()
            .into_iter()
            .for_each(|params| params.retain(|key, _| key != "requestState" && key != "inputResponses"));
        (Cow::Owned(request), true)
    }

    /// Lets the call go on, with the approval that it did so by; or logs it as stopped, and gives the answer to it.
    pub(super) fn settle(
        &self,
        call: &Call,
        decision: &Decision,
        request: &Value,
        peers: Option<&dyn Peers>,
    ) -> Result<Option<String>, Route> {
        let guard = &self.guard;
        if !guard.stops(decision) {
            return Ok(None);
        }
        let (id, mut decision) = (guard.approval_id(call, decision), decision.clone());
        if decision.level == Level::Ask {
            let form = json!({"message": guard.question(call, &decision), "requestedSchema": {"type": "object", "properties": {}}});
            let given = {
                let mut answers = crate::lock(&self.answers);
                answers
                    .iter()
                    .position(|(approval, _)| *approval == id)
                    .and_then(|at| answers.remove(at))
                    .map(|(_, is_accepted)| is_accepted)
            };
            let answer = match peers {
                _ if guard.is_approved(call, &id) => return Ok(Some(id)),
                _ if given.is_some() => given,
                _ if is_modern(request)
                    && offers_forms(
                        &request["params"]["_meta"]["io.modelcontextprotocol/clientCapabilities"],
                    ) =>
                {
                    let questions = json!({QUESTION: {"method": "elicitation/create", "params": form}});
                    let result = json!({"resultType": "input_required", "inputRequests": questions, "requestState": state_for(&id)});
                    return Err(Route::Answer(
                        json!({"jsonrpc": "2.0", "id": request["id"], "result": result}),
                    ));
                }
                Some(peers) if self.can_ask.load(Ordering::Relaxed) => {
                    let question = json!({"jsonrpc": "2.0", "id": own_id(), "method": "elicitation/create", "params": form});
                    peers
                        .ask_client(&question, USER_PATIENCE)
                        .and_then(|response| Some(response["result"]["action"].as_str()? == "accept"))
                }
                _ => None,
            };
            match answer {
                Some(true) => {
                    guard.grant(call, &id);
                    return Ok(Some(id));
                }
                Some(false) => {
                    decision = Decision::new(
                        Level::Deny,
                        decision.cause,
                        format!("the user declined it when told that {}", decision.reason),
                    )
                }
                None => {}
            }
        }
        let decision = guard.record_call(call, &decision, false).err().unwrap_or(decision);
        Err(Route::Answer(failure(request, &guard.refusal("stopped this call", call, &decision))))
    }
}
