//! What `scan` judges: a server, a saved list of tools, or a skill.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use toolcanary_protocol::Tool;
use toolcanary_report::{CheckInfo, Evidence, Finding, InventoryEntry, Severity, Source};

use crate::clients::Maintainer;
use crate::code::File;
use crate::connection::Connection;
use crate::poison::TextKind;
use crate::skill::Skill;
use crate::walk::SKILL_FILE;

/// One source of text that reaches a model: a server, a saved list of tools, or a skill.
#[derive(Clone, Debug, Default)]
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
    pub maintainer: Maintainer,
    /// `None` until they have been read. Templates and prompts are among them.
    pub tools: Option<Vec<Tool>>,
    /// Whether a list failed halfway or a definition was left out, so that it may have more.
    pub has_gaps: bool,
    pub texts: Vec<Text>,
    /// Its files, if it is a skill or a plugin's hooks.
    pub skill: Option<Arc<Skill>>,
    /// For a saved list, the line of each tool.
    pub(crate) tool_lines: Vec<usize>,
    /// What tells it from another of the same name. It is the same on any machine.
    pub(crate) scope: String,
}

/// Something other than a tool that a model reads.
#[derive(Clone, Debug)]
pub struct Text {
    pub kind: TextKind,
    pub name: String,
    pub text: String,
    /// Whether it may differ each time that it is read, and so cannot be pinned.
    pub varies: bool,
}

impl Text {
    pub fn new(kind: TextKind, name: &str, text: String, varies: bool) -> Self {
        Self { kind, name: name.to_owned(), text, varies }
    }
}

impl Server {
    pub(crate) fn in_file(name: &str, file: &Path, line: usize) -> Self {
        Self { name: name.to_owned(), file: file.to_owned(), line, ..Self::default() }
    }

    pub(crate) fn of_skill(skill: Skill) -> Self {
        let text_of = |&index: &usize| {
            let file = &skill.files[index];
            Text::new(
                TextKind::Skill,
                if index == 0 { SKILL_FILE } else { &file.name },
                file.text.clone(),
                false,
            )
        };
        let texts = skill.pinned_as_text.iter().map(text_of).collect();
        let bare = Self::in_file(&skill.name, &skill.store.main(), 1);
        Self { texts, skill: Some(Arc::new(skill)), ..bare }
    }

    /// Gives a server from the command line the name that it answered with.
    pub fn name_after(&mut self, target: &toolcanary_report::TargetInfo) {
        self.name = if target.name.is_empty() { "server".to_owned() } else { target.name.clone() };
        let command = target.command.clone();
        self.connection = Some(Connection { command, url: target.url.clone(), ..Connection::default() });
    }

    pub fn is_skill(&self) -> bool {
        self.skill.as_ref().is_some_and(|skill| !skill.is_plugin)
    }

    /// Its name in a lock file and in the ids of findings.
    pub fn key(&self) -> String {
        if self.scope.is_empty() { self.name.clone() } else { format!("{}: {}", self.scope, self.name) }
    }

    /// Its connection, if that stands in a config and was not typed.
    pub(crate) fn configured(&self) -> Option<&Connection> {
        if self.file.as_os_str().is_empty() { None } else { self.connection.as_ref() }
    }

    /// Its transport, or else what it is in place of a server.
    pub(crate) fn kind(&self) -> &'static str {
        let unconnected = match &self.skill {
            Some(skill) if skill.is_plugin => "hooks",
            Some(_) => "skill",
            None => "saved list",
        };
        self.connection.as_ref().map_or(unconnected, Connection::transport)
    }

    /// Its row in a report.
    pub fn inventory(&self) -> InventoryEntry {
        InventoryEntry {
            client: self.client.clone(),
            name: self.name.clone(),
            file: self.file.display().to_string(),
            transport: format!("{}{}", self.kind(), if self.is_disabled { ", disabled" } else { "" }),
            launch: self.connection.as_ref().map(Connection::shown).unwrap_or_default(),
            guarded: self.connection.as_ref().is_some_and(Connection::is_guarded),
            tools: self.tools.as_ref().map(Vec::len),
        }
    }

    /// A line of its file, if it has one.
    pub(crate) fn location(&self, line: usize) -> Option<Source> {
        let file = self.file.display().to_string();
        if file.is_empty() { None } else { Some(Source { file, line, text: String::new() }) }
    }

    /// The path of one of a skill's files, as the user would type it.
    pub fn path_of(&self, name: &str) -> PathBuf {
        let depth = self.skill.as_ref().map_or(1, |skill| skill.files[0].name.split('/').count());
        self.file.ancestors().nth(depth).unwrap_or(Path::new("")).join(name)
    }

    /// Moves a finding to the file of the skill that it is about.
    pub(crate) fn in_its_file(&self, file: &File, mut finding: Finding) -> Finding {
        if let Some(location) = &mut finding.location {
            location.file = self.path_of(&file.name).display().to_string();
        }
        if file.is_outside {
            finding.message =
                "This file lies outside the skill, behind a link, and so is not quoted.".to_owned();
            finding.effects.clear();
        }
        finding
    }

    pub(crate) fn line_of_tool(&self, index: usize) -> usize {
        self.tool_lines.get(index).copied().unwrap_or(self.line)
    }

    /// A finding about it. `place` tells the finding from others of the same check and tool.
    pub(crate) fn finding(
        &self,
        check: &CheckInfo,
        tool: &str,
        place: &str,
        severity: Severity,
        message: String,
        line: usize,
    ) -> Finding {
        let finding = Finding::new(check, &self.key(), tool, place, severity, message);
        let location = self.location(line);
        Finding { server: self.name.clone(), evidence: Evidence::Matched, location, ..finding }
    }
}
