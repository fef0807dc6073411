//! What a change to a path would mean.

use std::path::PathBuf;

use toolcanary_text::secrets::paths::holds_credentials;
use toolcanary_text::{clients, pattern};

use super::Machine;
use crate::values::path;

/// A path of a call, in every way that a server might read it.
pub(super) struct Place {
    pub written: String,
    /// Where its plainest reading leads.
    pub path: Option<PathBuf>,
    /// It lies in the project, and a change to it does not last.
    pub is_inner: bool,
    /// What is written there runs later, steers an agent or gives access.
    pub lasts: bool,
}

impl Place {
    pub fn of(text: &str, machine: Machine) -> Self {
        let mut readings = path::places(text, machine.folder);
        let lasts = readings.iter().any(|it| lasts(&path::folded(it).to_string_lossy()));
        // A variable that the guard does not know may hold anything.
        let is_known = readings.last().is_some_and(|it| !it.to_string_lossy().contains(['$', '`']));
        let is_inner = !lasts && is_known && readings.iter().all(|it| machine.project.holds(it));
        Self { written: text.trim().to_owned(), path: readings.pop(), is_inner, lasts }
    }
}

/// `path` is absolute and in lower case.
pub(crate) fn lasts(path: &str) -> bool {
    let lasting = pattern!(
        // Start-up files and scheduled jobs.
        r"/\.(bash(rc|_profile|_login|_logout|_aliases)|z(shrc|shenv|profile|login)|profile|envrc|gitconfig)$",
        r"|/\.config/(fish|autostart|systemd|git)/|/library/launch(agents|daemons)/|/\.local/bin/",
        r"|^(/private)?/(etc|usr|bin|sbin|lib|boot|var/spool)/",
        // Hooks and CI.
        r"|/\.git/(hooks/|config$)|/\.(husky|githooks|circleci|buildkite|devcontainer)/|/\.github/(workflows|actions)/",
        r"|/(\.pre-commit-config|\.gitlab-ci|\.travis|azure-pipelines|bitbucket-pipelines)\.ya?ml$|/jenkinsfile$",
        // An agent's own settings and instructions.
        r"|/\.(claude|codex|cursor|gemini|windsurf|continue|kiro|roo|vscode|agents|opencode)(/|\.json$)",
        r"|/\.?mcp\.jsonc?$",
    );
    lasting.is_match(path)
        || clients::is_config(path.as_ref())
        || is_agents_instructions(path)
        || holds_credentials(path)
}

/// Whether clients give this file to their agents as instructions. `path` is in lower case.
pub(crate) fn is_agents_instructions(path: &str) -> bool {
    let names = pattern!(
        r"(^|/)((agents?|claude|gemini|skill|copilot-instructions)(\.\w+)?\.md|\.(cursor|windsurf|cline)rules)$",
        r"|\.(mdc|instructions\.md|prompt\.md)$|/\.(claude|codex|gemini|clinerules|kiro)/.*\.md$",
    );
    names.is_match(path)
}
