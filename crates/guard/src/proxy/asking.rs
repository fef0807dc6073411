//! Asks the user through the client: with a request of its own before 2026, and with `input_required` from then on.

use std::borrow::Cow;
use std::sync::LazyLock;
use std::sync::atomic::Ordering;
use std::time::Duration;

use serde_json::{Value, json};

use super::{Peers, Route, Session, failure, is_modern};
use crate::approvals::Stop;
use crate::decision::{Decision, Level};
use crate::guard::Call;

const USER_PATIENCE: Duration = Duration::from_secs(300);
const OWN: &str = "toolcanary-";
const MOST_ANSWERS: usize = 64;
const QUESTION: &str = "toolcanary";
const FIELD: &str = "allow";

/// Keeps a server, or a model, from making up an answer's state.
static SECRET: LazyLock<String> = LazyLock::new(|| crate::nonce() + &crate::nonce());

/// What came back for a question.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Answer {
    Approved,
    Declined,
    /// The client cannot ask, the form was dismissed, or it came back without the user's choice.
    Missing,
}

impl Answer {
    /// Some clients accept a form without showing it, so only the value of its field counts.
    fn of(result: &Value) -> Self {
        match (result["action"].as_str(), result["content"][FIELD].as_bool()) {
            (Some("accept"), Some(true)) => Self::Approved,
            (Some("accept"), Some(false)) | (Some("decline"), _) => Self::Declined,
            _ => Self::Missing,
        }
    }
}

/// Its field has no default, which a client could fill in unseen.
fn form(question: &str) -> Value {
    let field = json!({"type": "boolean", "title": "Allow", "description": "Whether to allow this once."});
    json!({"message": question, "requestedSchema": {"type": "object", "properties": {FIELD: field}, "required": [FIELD]}})
}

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
    /// Whether the guard may send requests of its own. One that only watches sends none.
    pub(super) fn may_ask(&self) -> bool {
        !self.guard.options.watch
    }

    /// The request without the guard's own question and its answer, and whether it had them.
    pub(super) fn take_answer<'a>(&self, message: &'a Value) -> (Cow<'a, Value>, bool) {
        let Some(state) = message["params"]["requestState"]
            .as_str()
            .filter(|state| self.may_ask() && state.starts_with(OWN))
        else {
            return (Cow::Borrowed(message), false);
        };
        let approval =
            state.split('-').nth(1).filter(|approval| state_for(approval) == state).unwrap_or_default();
        let answer = Answer::of(&message["params"]["inputResponses"][QUESTION]);
        let mut answers = crate::lock(&self.answers);
        answers.retain(|(other, _)| other != approval);
        answers.truncate(MOST_ANSWERS);
        answers.push_front((approval.to_owned(), answer));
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
        let answer = self.ask(Stop::Call, call, decision, request, peers).map_err(Route::Answer)?;
        if answer == Answer::Approved {
            return Ok(Some(guard.approval_id(call, decision)));
        }
        let declined = (answer == Answer::Declined).then(|| {
            let reason = format!("the user declined it when told that {}", decision.reason);
            Decision { level: Level::Deny, reason, ..decision.clone() }
        });
        let text = match guard.record_call(call, declined.as_ref().unwrap_or(decision), false) {
            Err(fault) => guard.refusal(Stop::Call, call, &fault),
            Ok(()) if declined.is_some() => guard.declined(Stop::Call, call, decision),
            Ok(()) => guard.refusal(Stop::Call, call, decision),
        };
        Err(Route::Answer(failure(request, &text)))
    }

    /// Whether the user's answer to this question is at hand.
    pub(super) fn has_answer(&self, call: &Call, decision: &Decision) -> bool {
        let id = self.guard.approval_id(call, decision);
        self.guard.is_approved(call, &id)
            || crate::lock(&self.answers).iter().any(|(approval, _)| *approval == id)
    }

    /// Gets the user's answer, and grants an approval. An error is a question that goes back as the response to `request`.
    pub(super) fn ask(
        &self,
        stop: Stop,
        call: &Call,
        decision: &Decision,
        request: &Value,
        peers: Option<&dyn Peers>,
    ) -> Result<Answer, Value> {
        let (guard, id) = (&self.guard, self.guard.approval_id(call, decision));
        if decision.level != Level::Ask {
            return Ok(Answer::Missing);
        }
        let given = {
            let mut answers = crate::lock(&self.answers);
            answers.iter().position(|(approval, _)| *approval == id).and_then(|at| answers.remove(at))
        };
        if guard.is_approved(call, &id) {
            return Ok(Answer::Approved);
        }
        let form = form(&guard.question(stop, call, decision));
        let capabilities = &request["params"]["_meta"]["io.modelcontextprotocol/clientCapabilities"];
        let answer = match (given, peers) {
            (Some((_, answer)), _) => answer,
            _ if is_modern(request) && offers_forms(capabilities) => {
                let questions = json!({QUESTION: {"method": "elicitation/create", "params": form}});
                let result = json!({"resultType": "input_required", "inputRequests": questions, "requestState": state_for(&id)});
                return Err(json!({"jsonrpc": "2.0", "id": request["id"], "result": result}));
            }
            (None, Some(peers)) if self.can_ask.load(Ordering::Relaxed) => {
                let question =
                    json!({"jsonrpc": "2.0", "id": own_id(), "method": "elicitation/create", "params": form});
                Answer::of(&peers.ask_client(&question, USER_PATIENCE).unwrap_or_default()["result"])
            }
            _ => Answer::Missing,
        };
        if answer == Answer::Approved {
            guard.grant(call, &id);
        }
        Ok(answer)
    }
}
