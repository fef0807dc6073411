//! Where each client keeps its configs and skills.

use std::path::{Path, PathBuf};

/// The folders in which clients' configs and skills are looked for.
#[derive(Clone, Debug, Default)]
pub struct ConfigRoots {
    pub project: PathBuf,
    pub home: Option<PathBuf>,
    /// The folders in which applications keep their settings.
    pub settings: Vec<PathBuf>,
    pub codex: Option<PathBuf>,
    pub claude: Option<PathBuf>,
}

impl ConfigRoots {
    /// The current user's folders. Those of every usual system are listed, whichever this one is.
    pub fn of_user(project: &Path) -> Self {
        let folder = |name| std::env::var_os(name).map(PathBuf::from).filter(|path| path.is_absolute());
        let home = folder("HOME").or_else(|| folder("USERPROFILE"));
        let usual = home.iter().flat_map(|home| {
            [".config", "Library/Application Support", "AppData/Roaming"].map(|it| home.join(it))
        });
        let settings = folder("XDG_CONFIG_HOME").into_iter().chain(folder("APPDATA")).chain(usual).collect();
        let [codex, claude] = ["CODEX_HOME", "CLAUDE_CONFIG_DIR"].map(folder);
        Self { project: project.to_owned(), home, settings, codex, claude }
    }

    /// The path as it is shown: from the project if it lies in it, or else from the home.
    pub(crate) fn portable(&self, path: &Path) -> String {
        let in_home = || Some(Path::new("~").join(path.strip_prefix(self.home.as_ref()?).ok()?));
        let shown = path.strip_prefix(&self.project).ok().map(Path::to_owned).or_else(in_home);
        shown.as_deref().unwrap_or(path).display().to_string()
    }

    /// Each file or folder of skills that may exist, with its client.
    pub(crate) fn candidates(&self) -> Vec<(&'static str, PathBuf)> {
        let roots = [
            (std::slice::from_ref(&self.project), IN_PROJECT),
            (self.home.as_slice(), IN_HOME),
            (&self.settings, IN_SETTINGS),
            (self.codex.as_slice(), &[("Codex", "config.toml"), ("Codex", "skills")]),
            (self.claude.as_slice(), &[("Claude Code", ".claude.json"), ("Claude Code", "skills")]),
            (std::slice::from_ref(&self.project), IN_BOTH),
            (self.home.as_slice(), IN_BOTH),
        ];
        let mut candidates = Vec::new();
        for (folders, table) in roots {
            for folder in folders {
                candidates.extend(table.iter().map(|(client, path)| (*client, folder.join(path))));
            }
        }
        candidates
    }
}

const IN_PROJECT: &[(&str, &str)] = &[
    ("Claude Code", ".mcp.json"),
    ("VS Code", ".vscode/mcp.json"),
    ("Zed", ".zed/settings.json"),
    ("VS Code", ".github/skills"),
];
const IN_HOME: &[(&str, &str)] = &[
    ("Claude Code", ".claude.json"),
    ("Windsurf", ".codeium/windsurf/mcp_config.json"),
    ("Claude Code", ".claude/plugins/cache"),
    ("Windsurf", ".codeium/windsurf/skills"),
];
const IN_SETTINGS: &[(&str, &str)] = &[
    ("Claude Desktop", "Claude/claude_desktop_config.json"),
    ("VS Code", "Code/User/mcp.json"),
    ("VS Code", "Code - Insiders/User/mcp.json"),
    ("Zed", "zed/settings.json"),
];
const IN_BOTH: &[(&str, &str)] = &[
    ("Cursor", ".cursor/mcp.json"),
    ("Codex", ".codex/config.toml"),
    ("Gemini CLI", ".gemini/settings.json"),
    ("Claude Code", ".claude/skills"),
    ("Cursor", ".cursor/skills"),
    ("Codex", ".codex/skills"),
    ("Gemini CLI", ".gemini/skills"),
    ("Any agent", ".agents/skills"),
];

/// The client that a file of this name and place belongs to.
pub(crate) fn owner_of(path: &Path) -> Option<&'static str> {
    let is_at = |known: &str| {
        path.ancestors().any(|outer| outer.ends_with(known))
            || known.contains("_config") && path.file_name() == Path::new(known).file_name()
    };
    let mut known = [IN_PROJECT, IN_HOME, IN_SETTINGS, IN_BOTH].into_iter().flatten();
    known.find(|(_, known)| is_at(known)).map(|(client, _)| *client)
}
