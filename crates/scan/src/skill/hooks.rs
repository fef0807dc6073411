//! The commands that a client or a package manager runs by itself, as settings give them.

use serde_json::Value;
use toolcanary_text::is_listed;

/// A command that runs by itself.
#[derive(Debug)]
pub struct Hook {
    pub command: String,
    /// The index of the file that gives it, and its line there.
    pub file: usize,
    pub line: usize,
}

/// The hooks in the `settings` that a file's `text` holds.
pub fn of(settings: &Value, file: usize, text: &str) -> Vec<Hook> {
    let hook = |command: &str| {
        let unescaped_part = command.split(['"', '\\', '\n']).max_by_key(|it| it.len()).unwrap_or_default();
        let line = 1 + text.lines().position(|it| it.contains(unescaped_part)).unwrap_or_default();
        Hook { command: command.to_owned(), file, line }
    };
    commands(settings).into_iter().map(hook).collect()
}

/// The command of each hook under `hooks`, in the forms of Claude Code, Codex, Cursor, Gemini CLI and Copilot,
/// and each script that npm runs when it installs a package.
pub fn commands(settings: &Value) -> Vec<&str> {
    let on_install = ["preinstall", "install", "postinstall", "prepare"];
    let mut commands: Vec<&str> =
        on_install.iter().filter_map(|step| settings["scripts"][step].as_str()).collect();
    let mut waiting = vec![&settings["hooks"]];
    while let Some(part) = waiting.pop() {
        waiting.extend(part.as_array().into_iter().flatten().rev());
        for (key, value) in part.as_object().into_iter().flatten() {
            match value.as_str() {
                Some(command) if is_listed(key, "command bash powershell") => commands.push(command),
                _ => waiting.push(value),
            }
        }
    }
    commands
}
