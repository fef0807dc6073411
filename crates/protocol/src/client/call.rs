//! One tool call, which may take several requests and can be resumed after a timeout.

use std::time::{Duration, Instant};

use serde_json::{Map, Value, json};

use super::answers;
use super::session::Session;
use crate::limits::{MAX_INPUT_REQUESTS, MAX_INPUT_ROUNDS};
use crate::{Error, Reply};

/// Tasks are polled after this long at first, then ever less often, up to the server's own interval.
const FIRST_POLL: Duration = Duration::from_millis(5);
const LONGEST_POLL: Duration = Duration::from_millis(500);

pub(super) struct Call {
    /// The name and the arguments, which each round of input repeats.
    params: Value,
    step: Step,
    input_rounds: usize,
    poll_interval: Duration,
}

enum Step {
    Calling { request: i64 },
    Resting { task: Value, until: Instant },
    Polling { task: Value, request: i64 },
    Fetching { request: i64 },
}

impl Call {
    pub(super) fn start(
        session: &mut Session,
        name: &str,
        arguments: &Value,
        as_task: bool,
        deadline: Instant,
    ) -> Result<Call, Error> {
        let mut params = json!({"name": name});
        params["arguments"] = if arguments.is_null() { json!({}) } else { arguments.clone() };
        if as_task {
            params["task"] = json!({});
        }
        let request = session.send("tools/call", params.clone(), deadline)?;
        Ok(Call { params, step: Step::Calling { request }, input_rounds: 0, poll_interval: FIRST_POLL })
    }

    pub(super) fn finish(&mut self, session: &mut Session, deadline: Instant) -> Result<Reply, Error> {
        loop {
            self.step = match &self.step {
                Step::Calling { request } => match session.wait(*request, deadline)? {
                    Ok(result) if result["resultType"] == "input_required" => {
                        let params = match self.next_round(&result, session) {
                            Ok(params) => params,
                            Err(text) => return Ok(Reply { is_error: true, rpc_error: None, text, result }),
                        };
                        Step::Calling { request: session.send("tools/call", params, deadline)? }
                    }
                    Ok(result) if self.params["task"].is_object() && result["task"]["taskId"].is_string() => {
                        self.rest(json!({"taskId": result["task"]["taskId"]}), &result["task"])
                    }
                    outcome => return Ok(Reply::from_outcome(outcome)),
                },
                Step::Resting { task, until } => {
                    while Instant::now() < *until {
                        if Instant::now() >= deadline {
                            return Err(Error::Timeout);
                        }
                        session.pump(deadline.min(*until))?;
                    }
                    let request = session.send("tasks/get", task.clone(), deadline)?;
                    Step::Polling { task: task.clone(), request }
                }
                Step::Polling { task, request } => match session.wait(*request, deadline)? {
                    Ok(state) if state["status"] == "working" => self.rest(task.clone(), &state),
                    // A task that needs input asks for it while its result is being fetched.
                    _ => Step::Fetching { request: session.send("tasks/result", task.clone(), deadline)? },
                },
                Step::Fetching { request } => {
                    return Ok(Reply::from_outcome(session.wait(*request, deadline)?));
                }
            };
        }
    }

    fn rest(&mut self, task: Value, state: &Value) -> Step {
        let suggested = state["pollInterval"].as_u64().map_or(LONGEST_POLL, Duration::from_millis);
        let until = Instant::now() + self.poll_interval;
        self.poll_interval = (self.poll_interval * 2).min(suggested.clamp(FIRST_POLL, LONGEST_POLL));
        Step::Resting { task, until }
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
                    Some((key.clone(), answers::answer(request["method"].as_str()?, &session.options.roots)?))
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
