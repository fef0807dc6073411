//! The server that a guard stands before.

use std::path::PathBuf;
use std::sync::Arc;

use parking_lot::Mutex;
use serde_json::Value;

use crate::callee::Callee;
use crate::definitions::Definitions;
use crate::policy::Policy;
use crate::values::url;

/// What is known of one server: its name, where it runs, and its tools.
#[derive(Default)]
pub(crate) struct Server {
    /// Where its relative paths start.
    pub folder: PathBuf,
    /// It is on another machine, so nothing that it is given stays on this one.
    pub is_remote: bool,
    /// The name that the user gave it, which comes before its own.
    given_name: Option<String>,
    own_name: Mutex<String>,
    definitions: Mutex<Definitions>,
    /// The digests of changed definitions that the user has accepted.
    accepted: Mutex<Vec<String>>,
}

impl Server {
    pub fn new(given_name: Option<String>, folder: PathBuf, address: Option<&str>) -> Self {
        let is_remote = address.into_iter().flat_map(url::hosts).any(|host| !url::is_loopback(&host));
        Self { folder, is_remote, given_name, ..Self::default() }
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
        if !self.is_change_accepted(callee) {
            self.accepted.lock().extend(callee.changed_to.clone());
        }
    }

    pub fn is_change_accepted(&self, callee: &Callee) -> bool {
        callee.changed_to.as_ref().is_some_and(|digest| self.accepted.lock().contains(digest))
    }
}
