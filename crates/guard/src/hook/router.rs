//! Finds the guard that a session's call is for: that of the client's own tools, one for a server, or a proxy.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use serde_json::json;
use toolcanary_protocol::Tool;
use toolcanary_text::clients::{BuiltIn, Hooks};

use super::built_in;
use super::event::{Event, Owner, ToolUse};
use crate::approvals::Approvals;
use crate::call::Call;
use crate::callee::Callee;
use crate::driver::{Driver, Provenance};
use crate::guard::{Guard, Options};
use crate::hub::Presence;
use crate::policy::Policy;
use crate::prefix;

/// The name of a server that the client does not name.
const UNNAMED: &str = "mcp";

/// How a resident guard gets its settings. Its working folder is the project.
pub struct SetUp<'a> {
    pub hooks: &'static Hooks,
    /// Reads the policy. An error says what is wrong with it.
    pub load: &'a dyn Fn() -> Result<(Policy, Options), String>,
    /// The files that the policy is read from, or would be.
    pub policy_files: Vec<PathBuf>,
    pub only_watches: &'a dyn Fn() -> bool,
}

impl SetUp<'_> {
    fn policy_times(&self) -> Vec<Option<SystemTime>> {
        self.policy_files.iter().map(|file| file.metadata().and_then(|it| it.modified()).ok()).collect()
    }
}

/// The guard before one server's tools, or before the client's own.
pub(super) struct Post {
    pub guard: Arc<Guard>,
    pub approvals: Approvals,
}

impl Post {
    fn open(set_up: &SetUp, event: &Event, name: &str) -> Result<Arc<Self>, String> {
        let (mut policy, options) = (set_up.load)()?;
        if name != set_up.hooks.id {
            policy.take_a_clients_names();
        }
        let conversation = Some(event.conversation.clone());
        let options = Options { name: Some(name.to_owned()), conversation, ..options };
        let guard = Guard::of_hook(policy, options).map_err(|error| error.to_string())?;
        Ok(Arc::new(Self { approvals: guard.approvals.within(&event.session), guard }))
    }
}

/// A call, with the guard that it is for.
pub(super) struct Routed {
    pub post: Arc<Post>,
    pub call: Call,
    /// A proxy judges and logs it.
    pub is_proxied: bool,
    pub kind: Option<BuiltIn>,
}

/// The guards of one session.
pub(super) struct Router<'a> {
    set_up: &'a SetUp<'a>,
    policy_times: Vec<Option<SystemTime>>,
    pub own: Arc<Post>,
    servers: HashMap<String, Arc<Post>>,
    /// The server that each tool was last called on.
    latest_servers: HashMap<String, String>,
}

impl<'a> Router<'a> {
    pub fn open(set_up: &'a SetUp, event: &Event) -> Result<Self, String> {
        let policy_times = set_up.policy_times();
        let own = Post::open(set_up, event, set_up.hooks.id)?;
        Ok(Self { set_up, policy_times, own, servers: HashMap::new(), latest_servers: HashMap::new() })
    }

    /// Whether its policy has been edited.
    pub fn is_outdated(&self) -> bool {
        self.policy_times != self.set_up.policy_times()
    }

    pub fn route(&mut self, event: &Event, used: &ToolUse, proxies: &[Presence]) -> Result<Routed, String> {
        let (server, tool) = match &used.owner {
            Owner::Client => return Ok(self.route_built_in(used, &event.folder)),
            Owner::Server(server) => (server.clone(), used.name.as_str()),
            Owner::Prefix => server_by_prefix(&used.name, proxies),
            Owner::LatestServer => {
                let server = self.latest_servers.get(&used.name).map_or(UNNAMED, String::as_str);
                (server.to_owned(), used.name.as_str())
            }
        };
        self.latest_servers.insert(tool.to_owned(), server.clone());
        let own = &self.own.guard;
        let is_strict_enough = |proxy: &&Presence| proxy.enforces || own.options.watch;
        if let Some(proxy) = proxies.iter().filter(is_strict_enough).find(|proxy| proxy.name == server) {
            let hints = proxy.annotations.get(tool);
            let definition = Tool::parse(json!({"name": tool, "annotations": hints})).ok();
            let call =
                Call::new(Arc::new(Callee::new(tool, definition, &own.policy)), used.arguments.clone());
            return Ok(Routed { post: self.own.clone(), call, is_proxied: true, kind: None });
        }
        let post = match self.servers.get(&server) {
            Some(post) => post.clone(),
            None => Post::open(self.set_up, event, &server)?,
        };
        self.servers.insert(server, post.clone());
        Ok(Routed {
            call: post.guard.call(tool, used.arguments.clone()),
            post,
            is_proxied: false,
            kind: None,
        })
    }

    fn route_built_in(&self, used: &ToolUse, folder: &Path) -> Routed {
        let kind = built_in::kind_of(self.set_up.hooks, &used.name);
        let mut arguments = used.arguments.clone();
        if let Some(kind) = kind {
            Driver { provenance: Provenance::Unknown, ..self.own.guard.driver() }
                .list(&[built_in::definition(&used.name, kind)]);
            arguments = built_in::plain_arguments(kind, arguments);
        }
        let folder = built_in::folder_of(kind, &arguments, folder);
        let call = self.own.guard.call(&used.name, arguments).made_in(folder);
        Routed { post: self.own.clone(), call, is_proxied: false, kind }
    }
}

impl Drop for Router<'_> {
    fn drop(&mut self) {
        for post in self.servers.values().chain([&self.own]) {
            post.guard.finish();
        }
    }
}

/// The server and the tool of a prefixed name. A proxy has them as they were before the client respelled them.
fn server_by_prefix<'a>(name: &'a str, proxies: &'a [Presence]) -> (String, &'a str) {
    let readings = prefix::readings(name);
    let is_same = |own: &str, given: &str| prefix::respelled(own) == prefix::respelled(given);
    let proxied = readings.iter().find_map(|(server, tool)| {
        let proxy = proxies.iter().find(|proxy| is_same(&proxy.name, server))?;
        Some((proxy.name.as_str(), proxy.annotations.keys().find(|own| is_same(own, tool))?.as_str()))
    });
    let (server, tool) = proxied.or(readings.first().copied()).unwrap_or((UNNAMED, name));
    (server.to_owned(), tool)
}
