//! One running guard: its policy, its log, and what it has seen of one server.

use std::borrow::Cow;
use std::collections::VecDeque;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use toolcanary_protocol::exact;
use toolcanary_text::{printable, shorten};

use crate::decision::{Decision, Level};
use crate::definitions::Definitions;
use crate::error::Error;
use crate::freshness::Readings;
use crate::hub::Hub;
use crate::judge::{Judge, size_of};
use crate::log::Log;
use crate::policy::Policy;
use crate::profile::Profile;
use crate::provenance::{Opinion, Reply};
use crate::proxy::Tasks;
use crate::secrets::Secrets;
use crate::tally::{Spent, Tally};
use crate::{IDLE_CONVERSATION, lock};

const LONGEST_LOGGED: usize = 16 << 10;

#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Options {
    /// The server's name in rules and in the log. By default, the one that it gives itself.
    pub name: Option<String>,
    /// Stop nothing, and only log and warn.
    pub watch: bool,
    /// The user's folder for approvals and the default log.
    pub state: PathBuf,
    pub log: Option<PathBuf>,
    /// Where an OpenTelemetry collector takes OTLP over HTTP.
    pub otlp: Option<String>,
    /// By default, a conversation is the client's process.
    pub conversation: Option<String>,
    /// A command that runs [`serve_hub`](crate::serve_hub) on the path that is added to it.
    pub hub_command: Vec<std::ffi::OsString>,
    /// A command that runs [`serve_keeper`](crate::serve_keeper).
    pub keeper_command: Vec<std::ffi::OsString>,
    /// Variables and headers. Those that are secrets may not leave, and are kept out of the log.
    pub secrets: Vec<(String, String)>,
    pub warn: Option<fn(&str)>,
}

pub struct Guard {
    pub(crate) policy: Policy,
    pub(crate) options: Options,
    pub(crate) folder: PathBuf,
    pub(crate) state: Mutex<State>,
    pub(crate) hub: Arc<Hub>,
    log: Mutex<Log>,
}

#[derive(Default)]
pub(crate) struct State {
    pub own_name: String,
    pub definitions: Definitions,
    pub readings: Readings,
    pub secrets: Secrets,
    pub tally: Tally,
    pub tasks: Tasks,
    /// The latest held replies whose files lack their secrets, by file.
    pub held: VecDeque<(PathBuf, Value)>,
    /// The digests of changed definitions that the user has accepted.
    pub accepted: Vec<String>,
    /// What the user has approved, until it has been carried out.
    pub granted: VecDeque<String>,
    last_call: Option<Instant>,
}

/// A call, as it is logged and approved.
#[derive(Clone)]
pub(crate) struct Call {
    pub profile: Arc<Profile>,
    pub arguments: Value,
    /// The arguments with their numbers to the digit, where that differs.
    exact: Option<Value>,
}

impl Call {
    /// The arguments may have the wrapped parts of [`exact`].
    pub fn new(profile: Arc<Profile>, arguments: Value) -> Self {
        match exact::plain(&arguments) {
            Cow::Owned(plain) => Self { profile, arguments: plain, exact: Some(arguments) },
            Cow::Borrowed(_) => Self { profile, arguments, exact: None },
        }
    }

    /// The arguments for [`exact::to_text`].
    pub fn as_sent(&self) -> &Value {
        self.exact.as_ref().unwrap_or(&self.arguments)
    }
}

impl Guard {
    pub fn new(mut policy: Policy, mut options: Options) -> Result<Arc<Self>, Error> {
        options.watch |= policy.only_watches();
        let folder = std::env::current_dir().unwrap_or_else(|_| "/".into());
        let file = folder.join(options.log.clone().unwrap_or_else(|| options.state.join("audit.jsonl")));
        [&options.state, &file].into_iter().for_each(|place| policy.protect_control(place));
        let hub = Hub::new(&options);
        let log = Log::new(file, options.log.is_none(), options.otlp.as_deref())?;
        let state =
            State { secrets: Secrets::among(std::mem::take(&mut options.secrets)), ..State::default() };
        let guard = Self { policy, options, folder, state: Mutex::new(state), hub, log: Mutex::new(log) };
        let start = json!({"mode": if guard.options.watch { "watch" } else { "enforce" }, "folder": guard.folder, "conversation": guard.hub.conversation});
        guard.record_or_warn("start", start);
        Ok(Arc::new(guard))
    }

    /// Marks the end of this process's part of the log.
    pub fn finish(&self) {
        self.record_or_warn("end", json!({}));
        lock(&self.log).flush();
    }

    pub(crate) fn warn(&self, message: &str) {
        if let Some(warn) = self.options.warn {
            warn(&printable(message));
        }
    }

    pub(crate) fn name(&self) -> String {
        self.options.name.clone().unwrap_or_else(|| lock(&self.state).own_name.clone())
    }

    pub(crate) fn call(&self, tool: &str, arguments: Value) -> Call {
        let profile = lock(&self.state).definitions.get(tool, &self.policy);
        Call::new(profile, arguments)
    }

    /// Takes in listed tools. Returns for each why it is to be kept from the model, if it is.
    pub(crate) fn list(&self, definitions: &[Value]) -> Vec<Decision> {
        let listed = {
            let state = &mut *lock(&self.state);
            let names: Vec<&str> =
                self.options.name.iter().chain([&state.own_name]).map(String::as_str).collect();
            state.definitions.list(definitions, &names, &self.policy)
        };
        let judge = |(profile, is_new): (Arc<Profile>, bool)| {
            let decision =
                self.policy.protect(crate::policy::Protection::PoisonedDefinitions, &profile.name, || {
                    profile.poison.clone()
                });
            if let Some(tool) = profile.definition.as_ref().filter(|_| is_new) {
                let definition = lock(&self.state).secrets.redact_definition(&tool.raw);
                self.record_or_warn("tool", self.described(&profile.name, &decision, json!({"digest": toolcanary_scan::definition_digest(&tool.raw), "definition": definition})));
            } else if is_new && decision.level != Level::Allow {
                self.record_or_warn("tool", self.described(&profile.name, &decision, json!({})));
            }
            decision
        };
        listed.into_iter().map(judge).collect()
    }

    /// `tally` is the conversation's, where this guard serves several.
    pub(crate) fn decide(
        &self,
        call: &Call,
        tally: Option<&Tally>,
        consult: impl FnOnce(&crate::provenance::Attempt) -> Result<Opinion, String>,
    ) -> (Decision, Opinion) {
        let (server, mut state) = (self.name(), lock(&self.state));
        if state.last_call.replace(Instant::now()).is_some_and(|last| last.elapsed() > IDLE_CONVERSATION) {
            (state.tally, state.readings) = Default::default();
        }
        let (State { secrets, accepted, .. }, tally) = (&*state, tally.unwrap_or(&state.tally));
        Judge { policy: &self.policy, server: &server, folder: &self.folder, secrets, tally, accepted }
            .decide(&call.profile, &call.arguments, consult)
    }

    pub(crate) fn stops(&self, decision: &Decision) -> bool {
        decision.stops() && !self.options.watch
    }

    /// The call's arguments as JSON, without secrets.
    pub(crate) fn shown_arguments(&self, call: &Call) -> String {
        exact::to_text(&lock(&self.state).secrets.redact_json(call.as_sent()))
    }

    pub(crate) fn described(&self, tool: &str, decision: &Decision, more: Value) -> Value {
        let mut fields =
            json!({"server": self.name(), "tool": shorten(tool, 300), "decision": decision.name()});
        if decision.level != Level::Allow {
            let reason = lock(&self.state).secrets.redact(&decision.reason);
            let verb = if self.stops(decision) { "" } else { "only warns: " };
            self.warn(&format!("{verb}{}: {reason}", shorten(tool, 300)));
            (fields["cause"], fields["reason"]) = (decision.cause.into(), reason.into());
        }
        fields
            .as_object_mut()
            .into_iter()
            .for_each(|fields| fields.extend(more.as_object().cloned().unwrap_or_default()));
        fields
    }

    /// Logs a call before it is made, and counts it. An error is the decision that now stands.
    pub(crate) fn record_call(
        &self,
        call: &Call,
        decision: &Decision,
        is_made: bool,
    ) -> Result<(), Decision> {
        lock(&self.state).secrets.note_arguments(&call.arguments);
        let is_secret = decision.cause == "secrets" && !decision.reason.ends_with("a key away");
        let arguments = if is_secret {
            "[redacted]".into()
        } else {
            clipped(lock(&self.state).secrets.redact_json(call.as_sent()))
        };
        let logged = self.record(
            "call",
            self.described(&call.profile.name, decision, json!({"made": is_made, "arguments": arguments})),
        );
        match logged {
            Err(why) if !self.options.watch => return Err(Decision::new(Level::Deny, "fault", why)),
            _ if is_made => {
                self.spend(call, Spent { calls: 1, bytes: size_of(&call.arguments), ..Spent::default() })
            }
            _ => {}
        }
        Ok(())
    }

    pub(crate) fn record_reply(
        &self,
        call: &Call,
        reply: &Reply,
        decision: &Decision,
        is_shown: bool,
        time: Duration,
    ) {
        self.spend(call, Spent { calls: 0, bytes: reply.text.len() as u64, time });
        let text = {
            let secrets = &mut lock(&self.state).secrets;
            secrets.learn(&reply.text);
            // It is cut well after what is kept, so that no secret is cut in half before it is known.
            shorten(
                &secrets.redact(&reply.text[..reply.text.floor_char_boundary(LONGEST_LOGGED * 2)]),
                LONGEST_LOGGED,
            )
        };
        let fields = json!({"shown": is_shown, "bytes": reply.text.len(), "ms": time.as_millis() as u64, "text": text});
        self.record_or_warn("reply", self.described(&call.profile.name, decision, fields));
    }

    fn spend(&self, call: &Call, more: Spent) {
        lock(&self.state).tally.add(&self.policy, &call.profile.name, more);
    }

    /// An error says what to do. The user hears of it once, until the log works again.
    fn record(&self, event: &str, fields: Value) -> Result<(), String> {
        let mut log = lock(&self.log);
        let was_working = !log.has_failed();
        let written = log.write(event, fields);
        written.as_ref().err().filter(|_| was_working).into_iter().for_each(|why| self.warn(why));
        written
    }

    /// For what has happened already, and cannot be denied.
    pub(crate) fn record_or_warn(&self, event: &str, fields: Value) {
        let _ = self.record(event, fields);
    }
}

fn clipped(arguments: Value) -> Value {
    if size_of(&arguments) <= LONGEST_LOGGED as u64 {
        return arguments;
    }
    let clip = |value: &Value| match value {
        Value::String(text) => shorten(text, LONGEST_LOGGED / 4).into(),
        other if size_of(other) > LONGEST_LOGGED as u64 / 4 => {
            shorten(&exact::to_text(other), LONGEST_LOGGED / 4).into()
        }
        other => other.clone(),
    };
    Value::Object(
        arguments
            .as_object()
            .into_iter()
            .flatten()
            .take(64)
            .map(|(key, value)| (shorten(key, 200), clip(value)))
            .collect(),
    )
}
