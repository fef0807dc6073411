//! One call of a tool, resource or prompt, which may take several requests and can be resumed after a
//! timeout.

use std::time::{Duration, Instant};

use serde_json::{Map, Value, json};

use super::answers;
use super::session::{Outcome, Session};
use crate::error::Error;
use crate::limits::{MAX_INPUT_REQUESTS, MAX_INPUT_ROUNDS};
use crate::reply::Reply;

/// Tasks are polled after this long at first, then ever less often, up to the server's own interval.
const MIN_POLL: Duration = Duration::from_millis(5);
const MAX_POLL: Duration = Duration::from_millis(500);

/// A call that is under way.
pub(super) struct Call {
    method: &'static str,
    /// The name and the arguments, which each round of input repeats.
    params: Value,
    stage: Stage,
    input_rounds: usize,
    poll_interval: Duration,
}

/// What a call waits for. All but the first are stages of a call that runs as a task.
enum Stage {
    Calling { request: i64 },
    Resting { task: Value, until: Instant },
    Polling { task: Value, request: i64 },
    Fetching { request: i64 },
}

impl Call {
    pub(super) fn start(
        session: &mut Session,
        method: &'static str,
        params: Value,
        deadline: Instant,
    ) -> Result<Call, Error> {
        let stage = Stage::Calling { request: session.send(method, params.clone(), deadline)? };
        Ok(Call { method, params, stage, input_rounds: 0, poll_interval: MIN_POLL })
    }

    pub(super) fn finish(&mut self, session: &mut Session, deadline: Instant) -> Result<Reply, Error> {
        loop {
            self.stage = match &self.stage {
                Stage::Calling { request } => match session.wait(*request, deadline)? {
                    Ok(result) if result["resultType"] == "input_required" => {
                        let params = match self.next_round(&result, session) {
                            Ok(params) => params,
                            Err(text) => return Ok(Reply { is_error: true, rpc_error: None, text, result }),
                        };
                        Stage::Calling { request: session.send(self.method, params, deadline)? }
                    }
                    Ok(result) if self.params["task"].is_object() && result["task"]["taskId"].is_string() => {
                        self.rest(json!({"taskId": result["task"]["taskId"]}), &result["task"])
                    }
                    outcome => return Ok(self.reply(outcome, session)),
                },
                Stage::Resting { task, until } => {
                    while Instant::now() < *until {
                        if Instant::now() >= deadline {
                            return Err(Error::Timeout);
                        }
                        session.pump(deadline.min(*until))?;
                    }
                    let request = session.send("tasks/get", task.clone(), deadline)?;
                    Stage::Polling { task: task.clone(), request }
                }
                Stage::Polling { task, request } => match session.wait(*request, deadline)? {
                    Ok(state) if state["status"] == "working" => self.rest(task.clone(), &state),
                    // A task that needs input asks for it while its result is being fetched.
                    _ => Stage::Fetching { request: session.send("tasks/result", task.clone(), deadline)? },
                },
                Stage::Fetching { request } => {
                    let outcome = session.wait(*request, deadline)?;
                    return Ok(self.reply(outcome, session));
                }
            };
        }
    }

    fn reply(&self, outcome: Outcome, session: &mut Session) -> Reply {
        if let Ok(result) = &outcome {
            session.journal.completed(self.method, result, session.revision);
        }
        Reply::from_outcome(outcome)
    }

    fn rest(&mut self, task: Value, state: &Value) -> Stage {
        let suggested = state["pollInterval"].as_u64().map_or(MAX_POLL, Duration::from_millis);
        let until = Instant::now() + self.poll_interval;
        self.poll_interval = (self.poll_interval * 2).min(suggested.clamp(MIN_POLL, MAX_POLL));
        Stage::Resting { task, until }
    }

    /// The parameters that repeat the call with the input that `result` asks for, or why there are none.
    fn next_round(&mut self, result: &Value, session: &Session) -> Result<Value, String> {
        self.input_rounds += 1;
        if self.input_rounds > MAX_INPUT_ROUNDS {
            return Err(format!("the server still asked for input after {MAX_INPUT_ROUNDS} rounds"));
        }
        let mut params = self.params.clone();
        if let Some(requests) = result["inputRequests"].as_object() {
            if requests.len() > MAX_INPUT_REQUESTS {
                return Err(format!("the server asked for more than {MAX_INPUT_REQUESTS} inputs at once"));
            }
            let responses: Option<Map<_, _>> = requests
                .iter()
                .map(|(key, request)| {
                    let method = request["method"].as_str()?;
                    Some((key.clone(), answers::answer(method, &request["params"], &session.options)?))
                })
                .collect();
            params["inputResponses"] =
                responses.ok_or("the server asked for an unknown kind of input")?.into();
        }
        if let Some(state) = result.get("requestState").filter(|state| !state.is_null()) {
            params["requestState"] = state.clone();
        }
        Ok(params)
    }
}
