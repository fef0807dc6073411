//! One thing that is scanned: a server, a saved list of tools, or a skill.

use std::collections::BTreeMap;
use std::path::PathBuf;

use toolcanary_protocol::Tool;
use toolcanary_report::{CheckInfo, Entry, Evidence, Finding, Severity, Source};

use crate::config::Connection;
use crate::poison::Kind;

#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Server {
    /// The client whose config names it. One client's servers reach the same model.
    pub client: String,
    pub name: String,
    /// Empty for a server that was named on the command line.
    pub file: PathBuf,
    pub line: usize,
    /// The JSON pointer of its entry in a config.
    pub entry: String,
    pub connection: Option<Connection>,
    pub is_disabled: bool,
    /// `None` until they have been read. Templates and prompts are among them.
    pub tools: Option<Vec<Tool>>,
    /// Whether a list failed halfway or a definition was left out, so that it may have more.
    pub has_gaps: bool,
    pub texts: Vec<Text>,
    /// For a saved list, the line of each tool.
    pub(crate) tool_lines: Vec<usize>,
    /// For a skill, a digest of each file that is not among its texts.
    pub(crate) digests: BTreeMap<String, String>,
    /// What tells it from another of the same name. It is the same on any machine.
    pub(crate) scope: String,
}

/// Something other than a tool that a model reads.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Text {
    pub kind: Kind,
    pub name: String,
    pub text: String,
    /// Whether it may differ each time that it is read, and so cannot be pinned.
    pub varies: bool,
    pub(crate) file: Option<PathBuf>,
}

impl Text {
    pub fn new(kind: Kind, name: &str, text: String, varies: bool) -> Self {
        Self { kind, name: name.to_owned(), text, varies, file: None }
    }
}

impl Server {
    /// One that the user named on the command line, and that has yet to be read.
    pub fn typed() -> Self {
        Self::default()
    }

    /// For a typed server, once it has answered. Only its own name says which it is.
    pub fn name_after(&mut self, target: &toolcanary_report::Target) {
        self.name = if target.name.is_empty() { "server".to_owned() } else { target.name.clone() };
        self.connection = Some(Connection::new(target.command.clone(), target.url.clone()));
    }

    pub fn is_skill(&self) -> bool {
        self.texts.first().is_some_and(|text| matches!(text.kind, Kind::Skill))
    }

    /// Its name in a lock file and in the ids of findings.
    pub(crate) fn key(&self) -> String {
        if self.scope.is_empty() { self.name.clone() } else { format!("{}: {}", self.scope, self.name) }
    }

    pub fn inventory(&self) -> Entry {
        let mut entry = Entry::default();
        (entry.client, entry.name, entry.file) =
            (self.client.clone(), self.name.clone(), self.file.display().to_string());
        let transport = self
            .connection
            .as_ref()
            .map_or(if self.is_skill() { "skill" } else { "saved list" }, Connection::transport);
        entry.transport =
            if self.is_disabled { format!("{transport}, disabled") } else { transport.to_owned() };
        entry.launch = self.connection.as_ref().map(Connection::shown).unwrap_or_default();
        entry.guarded = self.connection.as_ref().is_some_and(Connection::is_guarded);
        entry.tools = self.tools.as_ref().map(Vec::len);
        entry
    }

    pub(crate) fn line_of_tool(&self, index: usize) -> usize {
        self.tool_lines.get(index).copied().unwrap_or(self.line)
    }

    /// `place` tells it from others of the same check and tool.
    pub(crate) fn finding(
        &self,
        check: &CheckInfo,
        tool: &str,
        place: &str,
        severity: Severity,
        message: String,
        line: usize,
    ) -> Finding {
        let mut finding = Finding::new(check, &self.key(), tool, place, severity, message);
        (finding.server, finding.evidence) = (self.name.clone(), Evidence::Matched);
        let file = self.file.display().to_string();
        finding.location = (!file.is_empty()).then(|| Source { file, line, text: String::new() });
        finding
    }
}
