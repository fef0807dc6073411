//! How a config says that a server is reached.

use std::collections::{BTreeMap, HashMap};
use std::path::PathBuf;

use toolcanary_text::secrets::shown_command;

/// As it is written, with its secrets and its references to variables.
#[derive(Clone, Default)]
#[non_exhaustive]
pub struct Connection {
    /// Empty for a server that is not launched.
    pub command: Vec<String>,
    pub url: Option<String>,
    pub(crate) env: BTreeMap<String, String>,
    pub(crate) headers: BTreeMap<String, String>,
    /// The names of variables that it gets from the user's environment.
    pub(crate) passed_on: Vec<String>,
    pub(crate) folder: Option<String>,
    pub(crate) env_file: Option<String>,
    pub(crate) project: Option<PathBuf>,
    pub(crate) is_sse: bool,
    /// The line of each variable and header.
    pub(crate) lines: HashMap<String, usize>,
}

impl Connection {
    pub(crate) fn new(command: Vec<String>, url: Option<String>) -> Self {
        Self { command, url, ..Self::default() }
    }

    pub(crate) fn transport(&self) -> &'static str {
        match (self.command.is_empty(), &self.url) {
            (false, _) => "stdio",
            (true, None) => "extension",
            (true, Some(_)) if self.is_sse => "sse",
            (true, Some(_)) => "http",
        }
    }

    pub(crate) fn is_guarded(&self) -> bool {
        // `guard install` always names the server, whatever the binary is called.
        let is_ours = |program| {
            program_name(program).starts_with("toolcanary")
                || self.command.iter().any(|word| word.starts_with("--name="))
        };
        matches!(self.command.as_slice(), [program, verb, ..] if verb == "guard" && is_ours(program))
    }

    /// The command or the URL, without its secrets.
    pub(crate) fn shown(&self) -> String {
        let words = if self.command.is_empty() { self.url.as_slice() } else { &self.command };
        shown_command(words).join(" ")
    }

    /// The server's own command, inside a guard or `cmd /c`.
    pub(crate) fn inner_command(&self) -> Vec<String> {
        let own = self
            .command
            .iter()
            .position(|word| word == "--")
            .filter(|_| self.is_guarded())
            .map_or(&self.command[..], |at| &self.command[at + 1..]);
        match own {
            [shell, flag, rest @ ..] if program_name(shell) == "cmd" && flag.eq_ignore_ascii_case("/c") => {
                rest.to_vec()
            }
            // `guard install` keeps a whole command line as one word.
            [line, rest @ ..] if self.is_guarded() => [&super::command_words(line), rest].concat(),
            _ => own.to_vec(),
        }
    }
}

pub(crate) fn program_name(word: &str) -> &str {
    let name = word.rsplit(['/', '\\']).next().unwrap_or(word);
    name.strip_suffix(".exe").or(name.strip_suffix(".cmd")).unwrap_or(name)
}

impl std::fmt::Debug for Connection {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.shown().fmt(f)
    }
}
