//! Where each client keeps its configs and skills.

use std::path::{Path, PathBuf};

/// The folders that discovery starts from.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Places {
    pub project: PathBuf,
    pub home: Option<PathBuf>,
    /// Those in which applications keep their settings.
    pub settings: Vec<PathBuf>,
    pub codex: Option<PathBuf>,
    pub claude: Option<PathBuf>,
}

impl Places {
    /// The current user's, on any of the usual systems.
    pub fn of_user(project: &Path) -> Self {
        let folder = |name| std::env::var_os(name).map(PathBuf::from).filter(|path| path.is_absolute());
        let home = folder("HOME").or_else(|| folder("USERPROFILE"));
        let usual = home.iter().flat_map(|home| {
            [".config", "Library/Application Support", "AppData/Roaming"].map(|it| home.join(it))
        });
        let settings = folder("XDG_CONFIG_HOME").into_iter().chain(folder("APPDATA")).chain(usual).collect();
        Self {
            project: project.to_owned(),
            home,
            settings,
            codex: folder("CODEX_HOME"),
            claude: folder("CLAUDE_CONFIG_DIR"),
        }
    }

    /// The path as it is shown: from the project if it lies in it, or else from the home.
    pub(crate) fn portable(&self, path: &Path) -> String {
        let in_home = || Some(Path::new("~").join(path.strip_prefix(self.home.as_ref()?).ok()?));
        let shown = path.strip_prefix(&self.project).ok().map(Path::to_owned).or_else(in_home);
        shown.as_deref().unwrap_or(path).display().to_string()
    }

    /// Each file or folder of skills that may exist, with its client.
    pub(crate) fn candidates(&self) -> Vec<(&'static str, PathBuf)> {
        let under = |roots: &[&PathBuf], table: &[(&'static str, &str)]| -> Vec<_> {
            roots
                .iter()
                .flat_map(|root| table.iter().map(|(client, path)| (*client, root.join(path))))
                .collect()
        };
        let home = Vec::from_iter(&self.home);
        [
            under(&[&self.project], IN_PROJECT),
            under(&home, IN_HOME),
            under(&Vec::from_iter(&self.settings), IN_SETTINGS),
            under(&Vec::from_iter(&self.codex), &[("Codex", "config.toml"), ("Codex", "skills")]),
            under(
                &Vec::from_iter(&self.claude),
                &[("Claude Code", ".claude.json"), ("Claude Code", "skills")],
            ),
            under(&[&[&self.project][..], &home].concat(), IN_BOTH),
        ]
        .concat()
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
    [IN_PROJECT, IN_HOME, IN_SETTINGS, IN_BOTH]
        .concat()
        .into_iter()
        .find(|(_, known)| is_at(known))
        .map(|(client, _)| client)
}
