//! One call of a tool, resource or prompt, which may take several requests and can be resumed after a
//! timeout.

use std::collections::HashSet;
use std::ops::ControlFlow;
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
    /// The keys of its task's requests for input that have been answered. A poll may list them again.
    answered: HashSet<String>,
    poll_interval: Duration,
}

/// What a call waits for. All but the first are stages of a call that runs as a task.
enum Stage {
    Calling {
        request: i64,
    },
    Resting {
        task: Value,
        until: Instant,
    },
    Polling {
        task: Value,
        request: i64,
    },
    Updating {
        task: Value,
        request: i64,
    },
    /// Only under 2025-11-25. Later, a task holds its own result.
    Fetching {
        request: i64,
    },
}

impl Call {
    pub(super) fn start(
        session: &mut Session,
        method: &'static str,
        params: Value,
        deadline: Instant,
    ) -> Result<Call, Error> {
        let stage = Stage::Calling { request: session.send(method, params.clone(), deadline)? };
        Ok(Call { method, params, stage, input_rounds: 0, answered: HashSet::new(), poll_interval: MIN_POLL })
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
                    Ok(result) if result["resultType"] == "task" && result["taskId"].is_string() => {
                        self.rest(json!({"taskId": result["taskId"]}), &result)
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
                Stage::Polling { task, request } if self.params["task"].is_null() => {
                    let task = task.clone();
                    match session.wait(*request, deadline)? {
                        Ok(state) => match self.follow(task, state, session, deadline)? {
                            ControlFlow::Continue(stage) => stage,
                            ControlFlow::Break(reply) => return Ok(reply),
                        },
                        refusal => return Ok(self.reply(refusal, session)),
                    }
                }
                Stage::Updating { task, request } => match session.wait(*request, deadline)? {
                    Ok(_) => self.rest(task.clone(), &Value::Null),
                    refusal => return Ok(self.reply(refusal, session)),
                },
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

    /// What follows from the state of a task of the extension.
    fn follow(
        &mut self,
        task: Value,
        mut state: Value,
        session: &mut Session,
        deadline: Instant,
    ) -> Result<ControlFlow<Reply, Stage>, Error> {
        let failure = |text: String, result| Ok(ControlFlow::Break(Reply { result, ..Reply::failure(text) }));
        let outcome = match state["status"].as_str() {
            Some("working") => return Ok(ControlFlow::Continue(self.rest(task, &state))),
            Some("input_required") => {
                let mut requests = state["inputRequests"].as_object().cloned().unwrap_or_default();
                requests.retain(|key, _| self.answered.insert(key.clone()));
                if requests.is_empty() {
                    return Ok(ControlFlow::Continue(self.rest(task, &state)));
                }
                let responses = match self.count_round().and_then(|()| responses_to(&requests, session)) {
                    Ok(responses) => responses,
                    Err(text) => return failure(text, state),
                };
                let params = json!({"taskId": task["taskId"], "inputResponses": responses});
                let request = session.send("tasks/update", params, deadline)?;
                return Ok(ControlFlow::Continue(Stage::Updating { task, request }));
            }
            Some("completed") if state["result"].is_object() => {
                let mut result = state["result"].take();
                // Only the response around it has to name its type.
                result["resultType"] = "complete".into();
                Ok(result)
            }
            Some("failed") if state["error"].is_object() => Err(state["error"].take()),
            _ => {
                let said = state["statusMessage"].as_str().map(|it| format!(": {it}")).unwrap_or_default();
                return failure(format!("the task ended without a result{said}"), state);
            }
        };
        Ok(ControlFlow::Break(self.reply(outcome, session)))
    }

    fn reply(&self, outcome: Outcome, session: &mut Session) -> Reply {
        if let Ok(result) = &outcome {
            session.journal.completed(self.method, result, session.revision);
        }
        Reply::from_outcome(outcome)
    }

    fn rest(&mut self, task: Value, state: &Value) -> Stage {
        let suggested = state["pollIntervalMs"]
            .as_u64()
            .or(state["pollInterval"].as_u64())
            .map_or(MAX_POLL, Duration::from_millis);
        let until = Instant::now() + self.poll_interval;
        self.poll_interval = (self.poll_interval * 2).min(suggested.clamp(MIN_POLL, MAX_POLL));
        Stage::Resting { task, until }
    }

    /// The parameters that repeat the call with the input that `result` asks for, or why there are none.
    fn next_round(&mut self, result: &Value, session: &Session) -> Result<Value, String> {
        self.count_round()?;
        let mut params = self.params.clone();
        if let Some(requests) = result["inputRequests"].as_object() {
            params["inputResponses"] = responses_to(requests, session)?;
        }
        if let Some(state) = result.get("requestState").filter(|state| !state.is_null()) {
            params["requestState"] = state.clone();
        }
        Ok(params)
    }

    fn count_round(&mut self) -> Result<(), String> {
        self.input_rounds += 1;
        if self.input_rounds > MAX_INPUT_ROUNDS {
            return Err(format!("the server still asked for input after {MAX_INPUT_ROUNDS} rounds"));
        }
        Ok(())
    }
}

/// The `inputResponses` for these requests, or why there are none.
fn responses_to(requests: &Map<String, Value>, session: &Session) -> Result<Value, String> {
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
    Ok(responses.ok_or("the server asked for an unknown kind of input")?.into())
}
