//! The server that a guard stands before.

use std::path::PathBuf;
use std::sync::Arc;

use parking_lot::Mutex;
use serde_json::Value;

use crate::callee::Callee;
use crate::definitions::Definitions;
use crate::effect::Machine;
use crate::pins::Pins;
use crate::policy::Policy;
use crate::project::Project;
use crate::values::url;

/// What is known of one server: its name, where it runs, and its tools.
#[derive(Default)]
pub(crate) struct Server {
    /// Where its relative paths start.
    pub folder: PathBuf,
    /// It is on another machine, so nothing that it is given stays on this one.
    pub is_remote: bool,
    pub project: Project,
    /// What tells it from other servers, in what is kept between conversations.
    pub identity: String,
    /// The name that the user gave it, which comes before its own.
    given_name: Option<String>,
    own_name: Mutex<String>,
    definitions: Mutex<Definitions>,
    /// The digests of the definitions that the user has accepted.
    accepted: Mutex<Vec<String>>,
}

impl Server {
    pub fn new(
        given_name: Option<String>,
        folder: PathBuf,
        address: Option<&str>,
        command: &[String],
    ) -> Self {
        let is_remote = address.into_iter().flat_map(url::hosts).any(|host| !url::is_loopback(&host));
        let project = Project::new(&folder, command);
        let identity = crate::pins::identity(command, address, &folder);
        Self { folder, is_remote, project, identity, given_name, ..Self::default() }
    }

    /// The same, with its definitions held to those of its first use.
    pub fn pinned_in(self, pins: Pins) -> Self {
        Self { definitions: Mutex::new(Definitions::pinned_in(pins)), ..self }
    }

    pub fn machine(&self) -> Machine<'_> {
        Machine { folder: &self.folder, project: &self.project, is_remote: self.is_remote }
    }

    /// Its name in rules and in the log.
    pub fn name(&self) -> String {
        self.given_name.clone().unwrap_or_else(|| self.own_name.lock().clone())
    }

    pub fn has_own_name(&self) -> bool {
        !self.own_name.lock().is_empty()
    }

    pub fn set_own_name(&self, name: String) {
        *self.own_name.lock() = name;
    }

    /// Takes in listed tools. Returns the record of each, and whether that is new.
    pub fn list(&self, entries: &[Value], policy: &Policy) -> Vec<(Arc<Callee>, bool)> {
        let own_name = self.own_name.lock().clone();
        let names: Vec<&str> = self.given_name.iter().chain([&own_name]).map(String::as_str).collect();
        self.definitions.lock().list(entries, &names, policy)
    }

    pub fn callee(&self, tool: &str, policy: &Policy) -> Arc<Callee> {
        self.definitions.lock().get(tool, policy)
    }

    /// A tool's schema as JSON, with the wrapped parts that it came with.
    pub fn schema_as_sent(&self, tool: &str) -> Option<String> {
        self.definitions.lock().schema_as_sent(tool).map(Value::to_string)
    }

    /// The user has approved a call of this tool, and so its definition as it now is.
    pub fn accept_definition(&self, callee: &Callee) {
        if (callee.change.is_some() || callee.poison.is_some()) && !self.is_accepted(callee) {
            self.accepted.lock().push(callee.digest.clone());
            self.definitions.lock().pin(callee, true);
        }
    }

    /// A guard that only watches has shown the change, and need not do so in the next conversation.
    pub fn pass_over_change(&self, callee: &Callee) {
        self.definitions.lock().pin(callee, false);
    }

    pub fn is_accepted(&self, callee: &Callee) -> bool {
        self.accepted.lock().contains(&callee.digest)
    }
}
