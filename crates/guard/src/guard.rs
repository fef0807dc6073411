//! One running guard: its policy, its log, and what it has seen of one server.

use std::borrow::Cow;
use std::collections::VecDeque;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Instant;

use serde_json::{Value, json};
use toolcanary_protocol::exact;
use toolcanary_text::printable;

use crate::callee::Callee;
use crate::decision::{Decision, Level};
use crate::definitions::Definitions;
use crate::error::Error;
use crate::freshness::Readings;
use crate::hub::{Hub, Loss};
use crate::judge::{Judge, judge_definition, size_of};
use crate::log::Log;
use crate::policy::{Policy, Protection};
use crate::provenance::{Attempt, Opinion};
use crate::proxy::Tasks;
use crate::secrets::Secrets;
use crate::tally::Tally;
use crate::values::url;
use crate::{IDLE_CONVERSATION, lock};

#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Options {
    /// The server's name in rules and in the log. By default, the one that it gives itself.
    pub name: Option<String>,
    /// The server's address, if it is behind HTTP.
    pub url: Option<String>,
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
    pub(crate) log: Mutex<Log>,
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
    pub callee: Arc<Callee>,
    pub arguments: Value,
    /// The arguments with their numbers to the digit, where that differs.
    exact: Option<Value>,
}

impl Call {
    /// The arguments may have the wrapped parts of [`exact`].
    pub fn new(callee: Arc<Callee>, arguments: Value) -> Self {
        match exact::plain(&arguments) {
            Cow::Owned(plain) => Self { callee, arguments: plain, exact: Some(arguments) },
            Cow::Borrowed(_) => Self { callee, arguments, exact: None },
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
        let callee = lock(&self.state).definitions.get(tool, &self.policy);
        Call::new(callee, arguments)
    }

    /// Takes in listed tools. Returns for each why it is to be kept from the model, if it is.
    pub(crate) fn list(&self, definitions: &[Value]) -> Vec<Decision> {
        let listed = {
            let state = &mut *lock(&self.state);
            let names: Vec<&str> =
                self.options.name.iter().chain([&state.own_name]).map(String::as_str).collect();
            state.definitions.list(definitions, &names, &self.policy)
        };
        let judge = |(callee, is_new): (Arc<Callee>, bool)| {
            let decision = judge_definition(&self.policy, &callee);
            if is_new {
                self.record_tool(&callee, &decision);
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
        consult: impl FnOnce(&Attempt) -> Result<Opinion, String>,
    ) -> (Decision, Opinion) {
        let server = self.name();
        let (mut state, loss) = self.informed(true);
        if state.last_call.replace(Instant::now()).is_some_and(|last| last.elapsed() > IDLE_CONVERSATION) {
            (state.tally, state.readings) = Default::default();
        }
        let (State { secrets, accepted, .. }, tally) = (&*state, tally.unwrap_or(&state.tally));
        let is_remote =
            self.options.url.iter().flat_map(|it| url::hosts(it)).any(|host| !url::is_loopback(&host));
        let judge = Judge {
            policy: &self.policy,
            server: &server,
            is_remote,
            folder: &self.folder,
            secrets,
            tally,
            accepted,
        };
        let (mut decision, opinion) = judge
            .decide(&call.callee, &call.arguments, |attempt| loss.clone().and_then(|_| consult(attempt)));
        let may_hold_a_secret = || {
            self.policy.level(Protection::Secrets, &call.callee.name) != Level::Allow
                && size_of(&call.arguments) > 0
        };
        match loss {
            Err(why) if may_hold_a_secret() => decision.tighten(Decision::new(Level::Deny, "fault", why)),
            Ok(Loss { secrets: true, .. }) if may_hold_a_secret() => {
                let why = "the guards' hub was restarted and has lost a secret of this conversation, which this call may hold";
                decision.tighten(self.doubt_of_secrets(call, why.to_owned()));
            }
            _ => {}
        }
        (decision, opinion)
    }

    /// The state, with the secrets that other guards of the conversation have seen. The rest says whether those are all.
    pub(crate) fn informed(&self, insists: bool) -> (MutexGuard<'_, State>, Result<Loss, String>) {
        let mut state = lock(&self.state);
        let (secrets, loss) = self.hub.news(insists);
        for (name, value) in secrets {
            state.secrets.add(&name, &value);
        }
        (state, loss)
    }

    /// Takes note of the secrets in a reply, and has the other guards do so before the agent can use one.
    pub(crate) fn learn_secrets(&self, text: &str) -> Result<(), String> {
        let revealed = lock(&self.state).secrets.learn(text);
        self.hub.share(revealed)
    }

    /// Asks the user, where the guards may not all know a secret and the policy minds.
    pub(crate) fn doubt_of_secrets(&self, call: &Call, why: String) -> Decision {
        let level = self.policy.level(Protection::Secrets, &call.callee.name).min(Level::Ask);
        Decision::new(level, "fault", why)
    }

    pub(crate) fn stops(&self, decision: &Decision) -> bool {
        decision.stops() && !self.options.watch
    }
}
