//! Takes a client's request to the driver, or answers it with a reply that was held back.

use std::time::Instant;

use serde_json::{Value, json};

use super::held::{self, HeldReply};
use super::messages::failure;
use super::parties::Context;
use super::{fuse, tasks};
use crate::approvals::Stop;
use crate::call::Call;
use crate::driver::{Driver, OpenCall, Outcome, Ruling};
use crate::policy::{Decision, Pair};

/// A call that has gone to the server.
pub(super) struct ForwardedCall {
    pub call: Call,
    pub at: Instant,
    /// The reads that it rested on, and may have changed.
    pub reads: Vec<Call>,
    /// The questions that the user approved for it.
    pub approved: Vec<Decision>,
    /// The key of the task that it runs as.
    pub task: Option<String>,
}

impl ForwardedCall {
    pub fn new(call: Call) -> Self {
        Self { call, at: Instant::now(), reads: Vec::new(), approved: Vec::new(), task: None }
    }
}

/// What is left to do for a request.
pub(super) enum Work {
    /// Send it on. Its response is judged as the reply of the call, if there is one.
    Forward(Option<Box<ForwardedCall>>),
    Answer(Value),
    Decide(Box<OpenCall>),
    Release(Box<HeldReply>),
    RunFused(Pair),
}

impl Work {
    /// Does all that needs neither the user nor the server.
    pub fn begin(context: Context) -> Self {
        let Context { guard, request, .. } = context;
        let params = &request["params"];
        let arguments = &params["arguments"];
        // A lax server might read arguments out of a text, where no rule would see them.
        let tool = params["name"].as_str().filter(|_| arguments.is_object() || arguments.is_null());
        let call = match (request["method"].as_str().unwrap_or_default(), tool) {
            ("tools/call", Some(tool)) => guard.call(tool, arguments.clone()),
            ("tools/call", None) if !guard.options.watch => {
                let why = "a call needs a name and an object of arguments";
                guard.recorder.refusal(why);
                let text = format!("toolcanary refused this call, because {why}.");
                return Self::Answer(failure(request, &text));
            }
            (method @ ("tools/call" | "resources/read" | "prompts/get"), _) => guard
                .call(method, json!({"uri": params["uri"], "name": params["name"], "arguments": arguments})),
            ("tasks/result", _) => {
                let began = tasks::call_behind(guard, &params["taskId"]);
                return held::find(context, &began.call).unwrap_or(Self::Forward(Some(Box::new(began))));
            }
            _ => return Self::Forward(None),
        };
        guard.approvals.renew();
        if let Some(pair) = fuse::pair_named(guard, call.tool()) {
            let write = guard.call(&pair.write, arguments["write"].clone());
            return held::find(context, &write).unwrap_or_else(|| Self::RunFused(pair.clone()));
        }
        held::find(context, &call).unwrap_or_else(|| Self::Decide(Box::new(guard.driver().begin(call))))
    }

    pub fn must_wait(&self) -> bool {
        match self {
            Self::Forward(_) | Self::Answer(_) => false,
            Self::Decide(open) => open.must_wait(),
            Self::Release(_) | Self::RunFused(_) => true,
        }
    }

    /// Lets the request go to the server. An error is the answer that the client gets instead.
    pub fn finish(self, context: Context) -> Result<Option<ForwardedCall>, Value> {
        match self {
            Self::Forward(call) => Ok(call.map(|it| *it)),
            Self::Answer(answer) => Err(answer),
            Self::Decide(open) => authorize(context, &context.guard.driver(), *open).map(Some),
            Self::Release(held) => Err(held.deliver(context)),
            Self::RunFused(pair) => Err(fuse::run(context, &pair).unwrap_or_else(|answer| answer)),
        }
    }
}

/// Decides the call to the end, and returns it if it may go to the server. An error is the client's answer.
pub(super) fn authorize(context: Context, driver: &Driver, open: OpenCall) -> Result<ForwardedCall, Value> {
    let Ruling { call, decision, outcome, approved, reads, .. } = driver.finish(open, &context);
    let approvals = &context.guard.approvals;
    match outcome {
        Outcome::Allowed | Outcome::Remembered => {
            let reads = reads.closest.iter().map(|reading| reading.call.clone()).collect();
            Ok(ForwardedCall { reads, approved, ..ForwardedCall::new(call) })
        }
        Outcome::Stopped => Err(failure(context.request, &approvals.refusal(Stop::Call, &call, &decision))),
        Outcome::Declined => Err(failure(context.request, &approvals.declined(Stop::Call, &call, &decision))),
        Outcome::Postponed(question) => Err(question),
    }
}
