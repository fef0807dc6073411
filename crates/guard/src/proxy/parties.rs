//! Reaches the user and the server over a connection.
//!
//! The user is asked through the client: with a request before 2026, and with `input_required` from then on.

use std::collections::VecDeque;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use parking_lot::Mutex;
use serde_json::{Value, json};
use toolcanary_text::{printable, shorten};
use tracing::debug;

use super::messages::{OWN_PREFIX, is_modern, own_call, own_request};
use super::reply_text::text_of;
use crate::approvals::{Span, Stop};
use crate::call::Call;
use crate::driver::{Outcome, Parties};
use crate::freshness::Reading;
use crate::guard::Guard;
use crate::ids;
use crate::policy::Decision;

pub(super) const READ_TIMEOUT: Duration = Duration::from_secs(15);
const USER_TIMEOUT: Duration = Duration::from_secs(300);
const MAX_ANSWERS: usize = 64;
/// The key of the guard's question among a result's `inputRequests`.
const QUESTION: &str = "toolcanary";
/// The fields of its form: the one that is required, and for how long the answer holds.
const FIELD: &str = "allow";
const SPAN: &str = "remember";

/// Keeps a server, or a model, from making up an answer's state.
pub(super) static STATE_KEY: LazyLock<String> = LazyLock::new(|| ids::nonce() + &ids::nonce());

/// A transport's way to make requests of the guard's own, and to wait for their responses.
pub(super) trait Peers {
    fn ask_server(&self, request: &Value, timeout: Duration) -> Option<Value>;
    fn ask_client(&self, request: &Value, timeout: Duration) -> Option<Value>;
}

/// The peers for work that must not wait. No request gets a response.
pub(super) struct NoPeers;

impl Peers for NoPeers {
    fn ask_server(&self, _: &Value, _: Duration) -> Option<Value> {
        None
    }

    fn ask_client(&self, _: &Value, _: Duration) -> Option<Value> {
        None
    }
}

/// What one client can do with forms, and what it has answered to them.
#[derive(Default)]
pub(super) struct Forms {
    /// Whether its handshake offered them.
    are_offered: AtomicBool,
    /// The answers that came with repeated requests, by the approval's id. The latest first.
    answers: Mutex<VecDeque<(String, (Outcome, Span))>>,
    /// The keys of the server's forms that ask for a secret, and that the user has let through.
    secret_forms: Mutex<VecDeque<String>>,
}

impl Forms {
    pub fn note_handshake(&self, capabilities: &Value) {
        self.are_offered.store(offers_forms(capabilities), Ordering::Relaxed);
    }

    pub fn are_offered(&self) -> bool {
        self.are_offered.load(Ordering::Relaxed)
    }

    /// If the request answers a question of the guard's, keeps the answer and returns the request without it.
    pub fn extract_answer(&self, request: &Value) -> Option<Value> {
        let state = request["params"]["requestState"].as_str().filter(|it| it.starts_with(OWN_PREFIX))?;
        let id = state.split('-').nth(1).filter(|id| state_for(id) == state).unwrap_or_default();
        let mut answers = self.answers.lock();
        answers.retain(|(other, _)| other != id);
        answers.truncate(MAX_ANSWERS);
        answers.push_front((id.to_owned(), answer_in(&request["params"]["inputResponses"][QUESTION])));
        let mut request = request.clone();
        request["params"].as_object_mut()?.retain(|key, _| key != "requestState" && key != "inputResponses");
        Some(request)
    }

    /// Takes note of whether the response to the server's request with this key may hold a secret.
    pub fn expect_secret(&self, key: &str, is_expected: bool) {
        self.take_expected_secret(key);
        if is_expected {
            let mut keys = self.secret_forms.lock();
            keys.truncate(MAX_ANSWERS);
            keys.push_front(key.to_owned());
        }
    }

    pub fn take_expected_secret(&self, key: &str) -> bool {
        let mut keys = self.secret_forms.lock();
        keys.iter().position(|own| own == key).and_then(|at| keys.remove(at)).is_some()
    }

    pub fn has_answer(&self, id: &str) -> bool {
        self.answers.lock().iter().any(|(own, _)| own == id)
    }

    fn take_answer(&self, id: &str) -> Option<(Outcome, Span)> {
        let mut answers = self.answers.lock();
        let at = answers.iter().position(|(own, _)| own == id)?;
        answers.remove(at).map(|(_, answer)| answer)
    }
}

/// One request of a client, with the ways to the user and the server while it is handled.
#[derive(Clone, Copy)]
pub(super) struct Context<'a> {
    pub guard: &'a Guard,
    pub forms: &'a Forms,
    pub request: &'a Value,
    pub peers: &'a dyn Peers,
}

impl Context<'_> {
    /// Gets the user's answer, and grants an approval.
    pub fn ask_about(&self, stop: Stop, call: &Call, decision: &Decision) -> Outcome {
        let approvals = &self.guard.approvals;
        let id = approvals.id(call, decision);
        let given = self.forms.take_answer(&id);
        if let Some(answer) = approvals.earlier_answer(stop, call, decision) {
            return answer;
        }
        let (answer, span) = given.unwrap_or_else(|| {
            let subject = approvals.grant_for(stop, call, decision).subject();
            self.send_form(&id, &approvals.question(stop, call, decision), &subject)
        });
        match answer {
            Outcome::Allowed | Outcome::Remembered => {
                debug!(id, ?span, "the user approved");
                approvals.approve(stop, call, decision, span);
            }
            Outcome::Declined => debug!(id, "the user declined"),
            Outcome::Stopped => debug!(id, "the user could not be asked, or gave no answer"),
            Outcome::Postponed(_) => debug!(id, "the answer will come with the same request"),
        }
        answer
    }

    /// `subject` is what a remembered answer would be for.
    fn send_form(&self, id: &str, question: &str, subject: &str) -> (Outcome, Span) {
        debug!(id, question, "a question for the user");
        // The field has no default, which a client could fill in unseen.
        let field = json!({"type": "boolean", "title": "Allow", "description": "Whether to allow this."});
        let span = json!({
            "type": "string",
            "title": "For how long",
            "description": format!(
                "Once, unless you choose otherwise. Beyond that, the answer holds for {}.",
                printable(&shorten(subject, 300))
            ),
            "enum": [Span::Once, Span::Conversation, Span::Always],
            "enumNames": ["Once", "For this conversation", "Always in this project"],
        });
        let schema = json!({"type": "object", "properties": {FIELD: field, SPAN: span}, "required": [FIELD]});
        let form = json!({"message": question, "requestedSchema": schema});
        let capabilities = &self.request["params"]["_meta"]["io.modelcontextprotocol/clientCapabilities"];
        if is_modern(self.request) && offers_forms(capabilities) {
            let result = json!({
                "resultType": "input_required",
                "inputRequests": {QUESTION: {"method": "elicitation/create", "params": form}},
                "requestState": state_for(id),
            });
            (
                Outcome::Postponed(json!({"jsonrpc": "2.0", "id": self.request["id"], "result": result})),
                Span::Once,
            )
        } else if self.forms.are_offered() {
            let response = self.peers.ask_client(&own_request("elicitation/create", form), USER_TIMEOUT);
            answer_in(&response.unwrap_or_default()["result"])
        } else {
            (Outcome::Stopped, Span::Once)
        }
    }
}

impl Parties for Context<'_> {
    fn ask(&self, call: &Call, question: &Decision) -> Outcome {
        self.ask_about(Stop::Call, call, question)
    }

    fn read_again(&self, call: &Call) -> Option<Reading> {
        let response = self.peers.ask_server(&own_call(call, self.request), READ_TIMEOUT)?;
        // A server that wants more input has not answered.
        let is_complete = response["result"]["resultType"].as_str().is_none_or(|kind| kind == "complete");
        is_complete.then(|| Reading::new(call, &text_of(&response)))
    }
}

/// Some clients accept a form without showing it, so only the value of its field counts.
fn answer_in(result: &Value) -> (Outcome, Span) {
    let outcome = match (result["action"].as_str(), result["content"][FIELD].as_bool()) {
        (Some("accept"), Some(true)) => Outcome::Allowed,
        (Some("accept"), Some(false)) | (Some("decline"), _) => Outcome::Declined,
        _ => Outcome::Stopped,
    };
    (outcome, serde_json::from_value(result["content"][SPAN].clone()).unwrap_or_default())
}

fn offers_forms(capabilities: &Value) -> bool {
    let modes = capabilities["elicitation"].as_object();
    modes.is_some_and(|modes| modes.contains_key("form") || !modes.contains_key("url"))
}

fn state_for(id: &str) -> String {
    format!("{OWN_PREFIX}{id}-{:.24}", ids::digest(format!("{}{id}", *STATE_KEY)))
}
