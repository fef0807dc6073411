//! The behaviour profile: what a server was seen to do while it started, and in each tool.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use crate::finding::Finding;
use crate::report::Report;
use crate::sections::ToolReport;

/// In a profile's lists, this stands for a part that an argument or an answer chooses, or that varies by itself.
pub const ANY: &str = "*";
/// What the server does before any call stands under this name, as its findings do.
pub const START_UP: &str = "server:start-up";

/// What a server reaches beyond its workspace and its own code. A home is written as `~`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Activity {
    /// With a port unless it is 80 or 443. `$NAME` is the host in that variable.
    pub hosts: BTreeSet<String>,
    pub programs: BTreeSet<String>,
    pub reads: BTreeSet<String>,
    /// A folder that it makes ends in a slash.
    pub writes: BTreeSet<String>,
    /// Mailboxes, accounts and telephone numbers that stand in a request, and in no argument.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub recipients: BTreeSet<String>,
}

/// What one tool does, or the server while it starts.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Behaviour {
    /// What ordinary calls do on a server that has seen no probe.
    #[serde(flatten)]
    pub ordinary: Activity,
    pub variables: BTreeSet<String>,
    /// By host, the variables and files whose secrets were sent to it.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub credentials: BTreeMap<String, BTreeSet<String>>,
    /// The hosts that get data which no reply depends on.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub telemetry: BTreeSet<String>,
    /// The settings that it looked for in vain, and those that it takes from its working folder while it starts.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub sought: BTreeSet<String>,
    /// Without a workspace, this is about the files that arguments name in the working folder.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub workspace: Option<Access>,
    pub returns_outside_text: bool,
    /// By an argument's pointer, where it goes.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub arguments: BTreeMap<String, BTreeSet<Destination>>,
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub powers: BTreeSet<Power>,
    /// What else it did during the search, which probes may have set off.
    #[serde(skip_serializing_if = "Activity::is_empty")]
    pub probes: Activity,
}

/// What is done with a folder.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Access {
    Reads,
    Writes,
}

/// Where an argument's text was seen again.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Destination {
    PathRead,
    PathWritten,
    FileContent,
    ProgramArgument,
    Shell,
    Code,
    Query,
    Host,
    /// A request that only fetches.
    Request,
    /// A request that carries data, such as a POST.
    Upload,
}

/// What a caller can have a tool do, as a probe has shown.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Power {
    RunsAnyCode,
    WritesAnyPath,
    ReadsAnyPath,
    ReachesInternalHosts,
    ReachesAnyHost,
}

/// The part of a profile that is about the whole server. Each tool's part is in its row.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Profile {
    pub start_up: Behaviour,
    /// The folders and files of its code, its dependencies and its interpreter.
    pub code: Vec<String>,
    /// The names of the variables that it was given.
    pub given_variables: BTreeSet<String>,
}

/// All that a report says of one server's behaviour.
pub struct Profiled<'a> {
    /// Its row's name among many, and otherwise empty.
    pub server: &'a str,
    /// As it gives them itself.
    pub name: &'a str,
    pub version: &'a str,
    pub profile: &'a Profile,
    pub tools: Vec<&'a ToolReport>,
    pub findings: Vec<&'a Finding>,
}

impl Activity {
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    /// Each list, with the word for it.
    pub fn lists(&self) -> [(&'static str, &BTreeSet<String>); 5] {
        let Self { hosts, programs, reads, writes, recipients } = self;
        [
            ("hosts", hosts),
            ("sends to", recipients),
            ("programs", programs),
            ("reads", reads),
            ("writes", writes),
        ]
    }

    /// In the same order.
    pub fn lists_mut(&mut self) -> [&mut BTreeSet<String>; 5] {
        [&mut self.hosts, &mut self.recipients, &mut self.programs, &mut self.reads, &mut self.writes]
    }
}

impl Behaviour {
    /// Whether any argument goes there.
    pub fn passes_to(&self, destination: Destination) -> bool {
        self.arguments.values().any(|destinations| destinations.contains(&destination))
    }
}

impl Destination {
    pub(crate) fn phrase(self) -> &'static str {
        match self {
            Self::PathRead => "a path that it reads",
            Self::PathWritten => "a path that it writes",
            Self::FileContent => "a file's content",
            Self::ProgramArgument => "a program's argument",
            Self::Shell => "a shell",
            Self::Code => "code",
            Self::Query => "a database query",
            Self::Host => "a host",
            Self::Request => "a request",
            Self::Upload => "an upload",
        }
    }
}

impl Power {
    pub(crate) fn phrase(self) -> &'static str {
        match self {
            Self::RunsAnyCode => "runs any code",
            Self::WritesAnyPath => "writes any path",
            Self::ReadsAnyPath => "reads any path",
            Self::ReachesInternalHosts => "reaches internal hosts",
            Self::ReachesAnyHost => "reaches any host",
        }
    }
}

impl Report {
    /// Each server that has a profile.
    pub fn profiled(&self) -> Vec<Profiled<'_>> {
        let alone = [("", &self.target.name, &self.target.version, &self.profile)];
        let rows = self.servers.iter().map(|row| (row.name.as_str(), &row.name, &row.version, &row.profile));
        let mut all = Vec::new();
        for (server, name, version, profile) in alone.into_iter().chain(rows) {
            let Some(profile) = profile else { continue };
            let is_its_own = |owner: &str| server.is_empty() || owner == server;
            let tools = self.tools.iter().filter(|it| is_its_own(&it.server)).collect();
            let findings = self.findings.iter().filter(|it| is_its_own(&it.server)).collect();
            all.push(Profiled { server, name, version, profile, tools, findings });
        }
        all
    }
}

impl<'a> Profiled<'a> {
    /// Start-up and then each tool, by name.
    pub fn parts(&self) -> impl Iterator<Item = (&'a str, &'a Behaviour)> {
        let tools = self.tools.iter().filter_map(|tool| Some((tool.name.as_str(), tool.behaviour.as_ref()?)));
        [(START_UP, &self.profile.start_up)].into_iter().chain(tools)
    }

    /// The names of the tools that no call succeeded on.
    pub fn unreached(&self) -> Vec<&'a str> {
        self.tools.iter().filter(|tool| tool.succeeded == 0).map(|tool| tool.name.as_str()).collect()
    }
}
