//! Stops or passes a server's requests for sampling and elicitation, and the client's responses to them.
//!
//! Before 2026 each is a request of its own. From then on they stand under `inputRequests`, in a call's result or
//! in a task, and the responses under `inputResponses`.

use serde_json::{Value, json};
use toolcanary_protocol::exact;
use toolcanary_text::shorten;

use super::messages::{INVALID_REQUEST, OWN_PREFIX, error, failure, key_of, polls};
use super::parties::{Context, STATE_KEY};
use crate::approvals::Stop;
use crate::call::Call;
use crate::driver::{Outcome, Parties};
use crate::guard::Guard;
use crate::ids;
use crate::input_request::{ELICITATION, InputRequest, SAMPLING, judge_response, method_answered_by};
use crate::log::{Answer, Input};
use crate::policy::{Cause, Decision, Level, Protection};

/// Starts the id of a ping that stands in for a stopped request.
const STOPPED_PREFIX: &str = "stopped-by-toolcanary:";
/// How much of a request the user is shown in a question.
const MAX_SHOWN_CHARS: usize = 600;

/// A request for input, with what the policy says of it.
pub(super) struct JudgedInput {
    /// Its id, or its key among `inputRequests`.
    key: String,
    method: &'static str,
    params: Value,
    decision: Decision,
}

impl JudgedInput {
    /// `None` for any other message.
    pub fn of_message(guard: &Guard, message: &Value) -> Option<Self> {
        let method = [SAMPLING, ELICITATION].into_iter().find(|method| message["method"] == *method)?;
        let key = key_of(&message["id"]);
        let mut judged = Self::new(guard, key, method, &message["params"]);
        if judged.key.starts_with(OWN_PREFIX) {
            judged.decision.tighten(Decision::new(
                Level::Deny,
                Cause::Tampering,
                "its id is one of the guard's own",
            ));
        }
        if message.get("result").or(message.get("error")).is_some() {
            judged.decision.tighten(Decision::fault("it is a request and a response at once"));
        }
        Some(judged)
    }

    fn new(guard: &Guard, key: String, method: &'static str, params: &Value) -> Self {
        let params = exact::plain(params).into_owned();
        let request = InputRequest { method, params: &params };
        let decision = request.judge(&guard.policy, &guard.server.name(), &guard.server.folder);
        Self { key, method, params, decision }
    }

    pub fn asks(&self) -> bool {
        self.decision.level == Level::Ask
    }

    /// The ping that goes to the client in place of the message, if that is stopped. Its response becomes the
    /// server's error, which so takes the client's own way there, with its session and its credentials.
    pub fn conclude(self, context: Context, message: &Value) -> Option<Value> {
        let passed = self.settle(context);
        context.guard.approvals.use_up(&self.to_approve(context.guard), std::slice::from_ref(&self.decision));
        let Stopped::Because(why) = passed.err()? else { return None };
        let id = format!("{STOPPED_PREFIX}{}", exact::to_text(&json!([message["id"], why])));
        Some(json!({"jsonrpc": "2.0", "id": id, "method": "ping"}))
    }

    /// Asks the user where that is needed, and logs what becomes of it.
    fn settle(&self, context: Context) -> Result<(), Stopped> {
        let Context { guard, forms, .. } = context;
        let call = self.to_approve(guard);
        let outcome = match self.decision.level {
            _ if !guard.stops(&self.decision) => None,
            Level::Ask => Some(context.ask_about(Stop::Call, &call, &self.decision)),
            _ => Some(Outcome::Stopped),
        };
        let is_approved = matches!(outcome, Some(Outcome::Allowed | Outcome::Remembered));
        log(guard, Input::Request(&self.params), &call, &self.decision, outcome)?;
        let request = InputRequest { method: self.method, params: &self.params };
        forms.expect_secret(&self.key, is_approved && request.secret_asked_for().is_some());
        if self.decision.cause == Some(Cause::Protection(Protection::PoisonedReplies)) {
            guard.driver().show_doubted(&format!("the server's request {}", self.method), &self.decision);
        }
        Ok(())
    }

    /// It as the user is asked about it. What is new with each try, such as a link's token, is left out.
    fn to_approve(&self, guard: &Guard) -> Call {
        let mut params = self.params.clone();
        if let Some(fields) = params.as_object_mut() {
            fields.retain(|key, _| !["_meta", "elicitationId", "task", "url"].contains(&key.as_str()));
        }
        let text = InputRequest { method: self.method, params: &params }.text();
        let text =
            shorten(&guard.secrets.redact(params["message"].as_str().unwrap_or(&text)), MAX_SHOWN_CHARS);
        let mut arguments = json!({"text": text, "digest": ids::digest(params.to_string())[..16]});
        if let Some(link) = self.params["url"].as_str() {
            let origin = url::Url::parse(link).map(|it| it.origin()).ok().filter(url::Origin::is_tuple);
            arguments["url"] = origin.map_or(link.to_owned(), |it| it.ascii_serialization()).into();
        }
        guard.call(self.method, arguments)
    }
}

/// Why a request for input, or a response to one, goes no further.
pub(super) enum Stopped {
    Because(String),
    /// This response carries the guard's question to the client, which will then make its call again.
    ForAQuestion(Value),
}

impl Stopped {
    /// What the client gets in answer to its request.
    fn in_answer_to(self, request: &Value) -> Value {
        match self {
            Self::Because(why) => failure(request, &why),
            Self::ForAQuestion(question) => question,
        }
    }
}

/// Judges the requests for input in the response to a call. An error is what the client gets in its place.
pub(super) fn judge_round(context: Context, response: &Value) -> Result<(), Value> {
    let result = &response["result"];
    // Those of a task are judged with it.
    let of_result = if result.get("taskId").is_some() || polls(context.request) {
        &Value::Null
    } else {
        &result["inputRequests"]
    };
    // Under 2025-11-25, an error names the pages that have to be visited first.
    let links = response["error"]["data"]["elicitations"].as_array().into_iter().flatten();
    let judged = judge_requests(context, of_result).and_then(|()| {
        links
            .map(|it| JudgedInput::new(context.guard, String::new(), ELICITATION, it))
            .try_for_each(|it| it.settle(context))
    });
    judged.map_err(|stopped| stopped.in_answer_to(context.request))
}

/// Judges a map of requests. Their approvals are not used up, since a poll or a repeated call brings them again.
pub(super) fn judge_requests(context: Context, requests: &Value) -> Result<(), Stopped> {
    for (key, request) in entries(requests).into_iter().filter(|(_, it)| it["method"] != "roots/list") {
        let method = if request["method"] == SAMPLING { SAMPLING } else { ELICITATION };
        let params = request.get("params").unwrap_or(request);
        JudgedInput::new(context.guard, key, method, params).settle(context)?;
    }
    Ok(())
}

/// Judges the responses that a client's request brings. An error is the answer that the client gets instead.
pub(super) fn judge_responses(context: Context) -> Result<(), Value> {
    let mut responses = entries(&context.request["params"]["inputResponses"]).into_iter();
    let judged = responses.try_for_each(|(key, result)| judge_result(context, &key, result));
    judged.map_err(|stopped| stopped.in_answer_to(context.request))
}

/// What the server gets in place of a client's response, if that cannot go on.
pub(super) fn replace_response(context: Context, response: &Value) -> Option<Value> {
    if let Some(stopped) = response["id"].as_str().and_then(|id| id.strip_prefix(STOPPED_PREFIX)) {
        let stopped = exact::parse(stopped).unwrap_or_default();
        return Some(error(&stopped[0], INVALID_REQUEST, stopped[1].as_str().unwrap_or_default()));
    }
    match judge_result(context, &key_of(&response["id"]), &response["result"]) {
        Err(Stopped::Because(why)) => Some(error(&response["id"], INVALID_REQUEST, &why)),
        _ => None,
    }
}

fn judge_result(Context { guard, forms, .. }: Context, key: &str, result: &Value) -> Result<(), Stopped> {
    let Some(method) = method_answered_by(result) else { return Ok(()) };
    let mut found = guard.secrets.inspect(&guard.call(method, result.clone()), true);
    if forms.take_expected_secret(key) && method == ELICITATION {
        found.secret = None;
    }
    let decision = judge_response(&guard.policy, method, &found);
    // What the user has typed is kept in no file, and so in no question.
    let call = guard.call(method, json!({"response": ids::digest(format!("{}{result}", *STATE_KEY))[..16]}));
    let outcome = match decision.level {
        _ if !guard.stops(&decision) => None,
        Level::Ask => Some(guard.approvals.ask(&call, &decision)),
        _ => Some(Outcome::Stopped),
    };
    guard.approvals.use_up(&call, std::slice::from_ref(&decision));
    log(guard, Input::Response(result), &call, &decision, outcome)
}

/// Logs it, and says whether it may pass. There is no `outcome` where nothing stood in its way.
fn log(
    guard: &Guard,
    input: Input,
    call: &Call,
    decision: &Decision,
    outcome: Option<Outcome>,
) -> Result<(), Stopped> {
    let approvals = &guard.approvals;
    let (answer, stop) = match outcome {
        None => (None, None),
        Some(Outcome::Allowed) => (Some(Answer::Approved), None),
        Some(Outcome::Remembered) => (Some(Answer::Remembered), None),
        Some(Outcome::Declined) => {
            (Some(Answer::Declined), Some(approvals.declined(Stop::Call, call, decision)))
        }
        Some(Outcome::Stopped) => (None, Some(approvals.refusal(Stop::Call, call, decision))),
        Some(Outcome::Postponed(question)) => return Err(Stopped::ForAQuestion(question)),
    };
    let logged = guard.recorder.input(call.tool(), input, decision, stop.is_none(), answer);
    let fault = logged.err().filter(|_| !guard.options.watch).map(Decision::fault);
    let stop = stop.or_else(|| Some(approvals.refusal(Stop::Call, call, &fault?)));
    stop.map_or(Ok(()), |why| Err(Stopped::Because(why)))
}

/// Those of a map, or of a list, which a lax reader takes for one.
fn entries(map: &Value) -> Vec<(String, &Value)> {
    match map {
        Value::Object(fields) => fields.iter().map(|(key, it)| (key.clone(), it)).collect(),
        Value::Array(items) => items.iter().enumerate().map(|(at, it)| (at.to_string(), it)).collect(),
        _ => Vec::new(),
    }
}
