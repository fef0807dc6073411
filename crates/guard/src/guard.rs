//! One running guard, put together from its parts.

use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::Arc;

use parking_lot::Mutex;
use serde_json::{Value, json};
use tracing::info;

use crate::activity::Activity;
use crate::approvals::Approvals;
use crate::call::Call;
use crate::driver::{Driver, Provenance};
use crate::error::Error;
use crate::held::HeldReplies;
use crate::hub::{Hub, Presence};
use crate::log::{Log, Recorder};
use crate::pins::Pins;
use crate::policy::{Decision, Policy};
use crate::refusals::Refusals;
use crate::secrets::Secrets;
use crate::server::Server;
use crate::tasks::Tasks;

/// How a guard is run, apart from its policy.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// The server's name in rules and in the log. By default, the one that it gives itself.
    pub name: Option<String>,
    /// The server's address, if it is behind HTTP.
    pub url: Option<String>,
    /// The command that starts the server, if it is not.
    pub command: Vec<String>,
    /// Stop nothing, and only log and warn.
    pub watch: bool,
    /// The user's folder for approvals and the default log.
    pub state: PathBuf,
    /// The user's folders for the default policy, and for the packages that a confined server's runner names.
    pub settings_folder: Option<PathBuf>,
    pub cache: Option<PathBuf>,
    pub log: Option<PathBuf>,
    /// Where an OpenTelemetry collector takes OTLP over HTTP.
    pub otlp: Option<String>,
    /// By default, a conversation is the client's process.
    pub conversation: Option<String>,
    /// A command that runs [`serve_hub`](crate::serve_hub) on the path that is added to it.
    pub hub_command: Vec<OsString>,
    /// A command that runs [`serve_keeper`](crate::serve_keeper).
    pub keeper_command: Vec<OsString>,
    /// Variables and headers. Those that are secrets may not leave, and are kept out of the log.
    pub secrets: Vec<(String, String)>,
    pub warn: Option<fn(&str)>,
}

/// A guard before one server or one model's API: the parts that all its connections share, each of which
/// has its own lock.
pub struct Guard {
    pub(crate) policy: Policy,
    pub(crate) options: Options,
    pub(crate) server: Arc<Server>,
    pub(crate) hub: Arc<Hub>,
    pub(crate) secrets: Arc<Secrets>,
    pub(crate) activity: Mutex<Activity>,
    pub(crate) recorder: Recorder,
    pub(crate) approvals: Approvals,
    pub(crate) held: HeldReplies,
    pub(crate) tasks: Tasks,
    pub(crate) refusals: Refusals,
}

impl Guard {
    pub fn new(policy: Policy, options: Options) -> Result<Arc<Self>, Error> {
        Self::start(policy, options, false)
    }

    /// The guard of a hook, which knows its server by nothing but the client's name for it.
    pub(crate) fn of_hook(policy: Policy, options: Options) -> Result<Arc<Self>, Error> {
        Self::start(policy, options, true)
    }

    fn start(mut policy: Policy, mut options: Options, is_a_hooks: bool) -> Result<Arc<Self>, Error> {
        options.watch |= policy.only_watches();
        policy.choose_server(options.name.as_deref(), &options.command);
        let folder = std::env::current_dir().unwrap_or_else(|_| "/".into());
        let file = folder.join(options.log.clone().unwrap_or_else(|| options.state.join("audit.jsonl")));
        policy.add_control(&options.state);
        policy.add_control(&file);
        let hub = Hub::new(&options.state, options.conversation.as_deref(), &options.hub_command);
        let mode = if options.watch { "watch" } else { "enforce" };
        info!(mode, log = %file.display(), conversation = %hub.conversation, "the guard starts");
        let log = Log::new(file, options.log.is_none(), options.otlp.as_deref(), options.warn)?;
        let secrets = Arc::new(Secrets::new(std::mem::take(&mut options.secrets), hub.clone()));
        let mut server = Server::new(options.name.clone(), folder, options.url.as_deref(), &options.command);
        // A gateway's tools are those of whatever agent uses it.
        if options.url.is_some() || !options.command.is_empty() {
            let pins = Pins::new(&options.state, &server.identity, secrets.clone());
            server = server.pinned_in(pins);
            hub.announce(&Presence { name: server.name(), enforces: !options.watch, ..Presence::default() });
        } else if is_a_hooks {
            server.identity = crate::ids::digest(format!("hook {}", server.name()));
        }
        let server = Arc::new(server);
        let recorder = Recorder::new(log, server.clone(), secrets.clone(), options.watch, options.warn);
        let start = json!({"mode": mode, "folder": server.folder, "conversation": hub.conversation});
        recorder.event("start", start);
        Ok(Arc::new(Self {
            approvals: Approvals::new(&options.state, &hub.conversation, server.clone(), secrets.clone()),
            held: HeldReplies::new(&options.state, &hub.conversation, server.clone(), secrets.clone()),
            activity: Mutex::default(),
            tasks: Tasks::default(),
            refusals: Refusals::default(),
            policy,
            options,
            server,
            hub,
            secrets,
            recorder,
        }))
    }

    /// Treats a value, such as a token that was just renewed, like the secrets in its options.
    pub fn keep_secret(&self, name: &str, value: &str) {
        self.secrets.keep(name, value);
    }

    /// Marks the end of this process's part of the log.
    pub fn finish(&self) {
        self.hub.withdraw();
        self.recorder.finish();
    }

    /// The driver of a proxy, whose conversation is in the hub.
    pub(crate) fn driver(&self) -> Driver<'_> {
        Driver {
            policy: &self.policy,
            only_watches: self.options.watch,
            repeats_reads: !self.options.watch,
            server: &self.server,
            secrets: &self.secrets,
            activity: &self.activity,
            provenance: Provenance::Hub(&self.hub),
            recorder: Some(&self.recorder),
        }
    }

    pub(crate) fn call(&self, tool: &str, arguments: Value) -> Call {
        Call::new(self.server.callee(tool, &self.policy), arguments)
    }

    pub(crate) fn stops(&self, decision: &Decision) -> bool {
        decision.stops() && !self.options.watch
    }
}
