//! The tables of a policy that are about one server: `[confine]` and `[labels]`.

use std::collections::BTreeMap;

use serde::Deserialize;
use toolcanary_sandbox::confinement::{BadHost, HostRule};
use toolcanary_text::pattern;

/// What a server may use beside its own code.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ConfineTable {
    pub(crate) read: Vec<PathEntry>,
    pub(crate) write: Vec<PathEntry>,
    pub(crate) hosts: Vec<HostEntry>,
    pub(crate) variables: Vec<VariableEntry>,
}

/// What a test has shown of a server's tools.
#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub(crate) struct LabelTable {
    pub outside_text: Vec<String>,
    pub outward: Vec<String>,
    /// By tool, the pointers of the arguments that choose a host.
    pub links: BTreeMap<String, Vec<String>>,
}

/// One tool's labels.
#[derive(Debug, Default)]
pub(crate) struct Labels {
    /// Its replies hold what another machine has sent.
    pub returns_outside_text: bool,
    /// It uploads its arguments.
    pub is_outward: bool,
    pub links: Vec<String>,
}

/// A `[servers.NAME]` table.
#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct ServerTable {
    /// Without its secrets.
    pub command: Vec<String>,
    pub confine: Option<ConfineTable>,
    pub labels: LabelTable,
}

/// A path, with `~` and variables as they are written.
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "String")]
pub(crate) struct PathEntry(pub String);

/// A variable's name, or the start of some and a star.
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "String")]
pub(crate) struct VariableEntry(pub String);

#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "String")]
pub(crate) enum HostEntry {
    Rule(HostRule),
    /// The host in a variable's value. The port is for a value that names none.
    Variable {
        name: String,
        port: Option<u16>,
    },
}

impl ConfineTable {
    pub fn variables(&self) -> Vec<String> {
        self.variables.iter().map(|it| it.0.clone()).collect()
    }
}

/// The key of the table for a server: the one with its command, by choice under its name too, or else with its name.
pub(crate) fn key_of<'a>(
    tables: &'a BTreeMap<String, ServerTable>,
    name: Option<&str>,
    command: &[String],
) -> Option<&'a String> {
    let fit = |key: &String, table: &ServerTable| {
        (!command.is_empty() && table.command == command, name == Some(key))
    };
    let fitting = tables.iter().rev().map(|(key, table)| (fit(key, table), key));
    fitting.filter(|(fit, _)| *fit != (false, false)).max_by_key(|(fit, _)| *fit).map(|(_, key)| key)
}

impl TryFrom<String> for PathEntry {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        if text.trim().is_empty() || text.contains(['*', '\0']) {
            return Err(format!("{text:?} is no path. Name a file or a folder, without a star"));
        }
        Ok(Self(text.trim().to_owned()))
    }
}

impl TryFrom<String> for VariableEntry {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        if pattern!(r"^([A-Za-z_][A-Za-z0-9_.-]*\*?|\*)$").is_match(text.trim()) {
            return Ok(Self(text.trim().to_owned()));
        }
        // It is not quoted, since it may hold a secret.
        Err("expected a variable's name without its value, such as \"API_TOKEN\" or \"AWS_*\"".to_owned())
    }
}

impl TryFrom<String> for HostEntry {
    type Error = BadHost;

    fn try_from(text: String) -> Result<Self, BadHost> {
        match pattern!(r"^\$([A-Za-z_][A-Za-z0-9_]*)(?::([0-9]{1,5}))?$").captures(text.trim()) {
            Some(parts) => {
                let port = parts.get(2).and_then(|port| port.as_str().parse().ok());
                Ok(Self::Variable { name: parts[1].to_owned(), port })
            }
            None => text.parse().map(Self::Rule),
        }
    }
}
