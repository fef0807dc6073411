//! A finding, and the scales that it is graded on.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use sha2::{Digest, Sha256};

use crate::check::CheckInfo;
use crate::exchange::Exchange;
use crate::wording::{UnknownName, parse_name};

/// How much harm a finding can do.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    /// A declared capability, which is no flaw.
    #[default]
    Info,
    Low,
    Medium,
    High,
    Critical,
}

impl Severity {
    pub const ALL: [Self; 5] = [Self::Info, Self::Low, Self::Medium, Self::High, Self::Critical];

    pub fn name(self) -> &'static str {
        match self {
            Self::Info => "info",
            Self::Low => "low",
            Self::Medium => "medium",
            Self::High => "high",
            Self::Critical => "critical",
        }
    }
}

impl fmt::Display for Severity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl FromStr for Severity {
    type Err = UnknownName;

    fn from_str(name: &str) -> Result<Self, UnknownName> {
        parse_name(name, &Self::ALL.map(|severity| (severity.name(), severity)))
    }
}

/// What kind of proof a finding has.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Evidence {
    /// A marker's effect was observed.
    #[default]
    Witnessed,
    /// It rests on quoted text.
    Matched,
    /// It rests on a contract's or a model's opinion.
    Inferred,
}

impl Evidence {
    pub fn name(self) -> &'static str {
        match self {
            Self::Witnessed => "witnessed",
            Self::Matched => "matched",
            Self::Inferred => "inferred",
        }
    }
}

/// What the user has said about a finding. Only a new one fails a run.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum FindingStatus {
    #[default]
    New,
    Baselined,
    Suppressed,
}

impl FindingStatus {
    pub fn name(self) -> &'static str {
        match self {
            Self::New => "new",
            Self::Baselined => "baselined",
            Self::Suppressed => "suppressed",
        }
    }
}

/// One call of a tool, as it was sent.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Call {
    pub tool: String,
    pub arguments: Value,
}

/// A line of a file.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Source {
    pub file: String,
    /// The first is 1.
    pub line: usize,
    pub text: String,
}

/// How often a finding showed in runs that may each go differently.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Repeats {
    pub shown: u64,
    pub runs: u64,
    /// How many runs the search had made when it first showed.
    pub found_at: u64,
}

impl Repeats {
    pub fn new(shown: u64, runs: u64, found_at: u64) -> Self {
        Self { shown, runs, found_at }
    }
}

/// One flaw or capability that a check found in one place, with its evidence and its fix.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Finding {
    pub id: String,
    /// Findings that share a line of source, a sink or a setting share it. So do those of one kind of harm in a skill.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cause_id: Option<String>,
    pub check: String,
    pub cwe: Vec<u32>,
    pub severity: Severity,
    pub evidence: Evidence,
    /// The server, skill or file that it is about, where a report has several.
    #[serde(default)]
    pub server: String,
    pub tool: String,
    /// A JSON pointer; empty when no one argument is to blame.
    pub argument: String,
    pub message: String,
    pub calls: Vec<Call>,
    /// How the calls hang together, and the value's path from its source to its sink.
    #[serde(default)]
    pub trail: Vec<String>,
    /// What was put in the sandbox before the calls.
    pub setup: Vec<String>,
    /// What was observed, in order.
    pub effects: Vec<String>,
    /// The line behind it, where that could be seen.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub source: Option<Source>,
    /// Where the tool or the config entry is defined.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub location: Option<Source>,
    /// Whether it repeated on a fresh server.
    pub confirmed: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub repeats: Option<Repeats>,
    /// How many calls the search had made of its tool when it first saw it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub seen_at_call: Option<u64>,
    pub notes: Vec<String>,
    pub fix: String,
    /// A command that repeats it; empty if it could not be saved.
    pub replay: String,
    #[serde(default)]
    pub status: FindingStatus,
    /// Why it is suppressed.
    #[serde(default)]
    pub reason: String,
    /// What a model was asked and answered on the way to it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub exchanges: Vec<Exchange>,
}

impl Finding {
    /// The id depends on nothing that varies between runs. `server` goes into the id alone.
    pub fn new(
        check: &CheckInfo,
        server: &str,
        tool: &str,
        argument: &str,
        severity: Severity,
        message: String,
    ) -> Self {
        Self {
            id: id_of(&[check.id, server, tool, argument]),
            check: check.id.to_owned(),
            cwe: check.cwe.to_vec(),
            severity,
            tool: tool.to_owned(),
            argument: argument.to_owned(),
            message,
            fix: if severity == Severity::Info { String::new() } else { check.fix.to_owned() },
            ..Self::default()
        }
    }

    /// `cause` is the same text for all findings of that server which have one cause.
    pub fn set_cause(&mut self, server: &str, cause: &str) {
        self.cause_id = Some(id_of(&[server, cause]));
    }

    /// Makes it a finding of one server among many, with an id that none of the others can have.
    pub fn assign_to(&mut self, server: &str) {
        self.id = id_of(&[&self.id, server]);
        self.cause_id = self.cause_id.take().map(|cause| id_of(&[&cause, server]));
        self.server = server.to_owned();
    }

    /// Its server, tool and argument, as far as it has them.
    pub fn place(&self) -> String {
        let parts = [&self.server, &self.tool, &self.argument].map(String::as_str);
        parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join(" ")
    }
}

fn id_of(parts: &[&str]) -> String {
    Sha256::digest(parts.join("\0")).iter().take(6).map(|byte| format!("{byte:02x}")).collect()
}
