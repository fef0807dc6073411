//! How a config says that a server is reached.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};

use toolcanary_text::secrets::{self, FoundSecret, shown_command};

use crate::variables::{Variables, may_be_secret, names_in};

/// A server's command or URL, as its config writes it: with its secrets and its references to variables.
#[derive(Clone, Default)]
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

    /// The folder to start it in, its command and its variables, ready for a sandbox: references are filled
    /// in, and secrets become decoys. `file` is its config.
    pub fn with_decoys(
        &self,
        file: &Path,
        variables: &Variables,
    ) -> (PathBuf, Vec<String>, BTreeMap<String, String>) {
        let project = match &self.project {
            Some(project) if project.is_dir() => project.clone(),
            _ => variables.project_of(file),
        };
        let expand = |text: &str| variables.expand(text, &project, file);
        let decoy = |found: &FoundSecret, word: &str| {
            found.is_written_out(word).then(|| (variables.decoy)(&found.name))
        };
        let command = secrets::replace_in_command(&self.inner_command(), decoy);
        let command = command.iter().map(|word| expand(word)).collect();
        let from_file = self.env_file.iter().flat_map(|path| names_in(&project.join(expand(path))));
        let mut env = BTreeMap::new();
        for name in from_file.chain(self.passed_on.clone()) {
            env.insert(name.clone(), (variables.decoy)(&name));
        }
        for (name, value) in &self.env {
            let kept = secrets::replace_in_command(std::slice::from_ref(value), decoy).concat();
            let value = if may_be_secret(name, value) { (variables.decoy)(name) } else { expand(&kept) };
            env.insert(name.clone(), value);
        }
        let folder = self.folder.as_ref().map_or_else(|| project.clone(), |it| project.join(expand(it)));
        (folder, command, env)
    }

    /// The server's own command, inside a guard or `cmd /c`.
    pub(crate) fn inner_command(&self) -> Vec<String> {
        let own = match self.command.iter().position(|word| word == "--") {
            Some(at) if self.is_guarded() => &self.command[at + 1..],
            _ => &self.command,
        };
        match own {
            [shell, flag, rest @ ..] if program_name(shell) == "cmd" && flag.eq_ignore_ascii_case("/c") => {
                rest.to_vec()
            }
            // `guard install` keeps a whole command line as one word.
            [line, rest @ ..] if self.is_guarded() => [&command_words(line), rest].concat(),
            _ => own.to_vec(),
        }
    }
}

/// The words of a config's `command`, which may be a whole command line or one path with spaces in it.
pub fn command_words(line: &str) -> Vec<String> {
    let line = line.trim();
    let first = line.split(' ').next().unwrap_or_default();
    let last = line.rsplit(' ').next().unwrap_or_default();
    let is_one_path = first.contains(['/', '\\'])
        && !first.starts_with(['"', '\''])
        && ![" -", " /", " ."].iter().any(|start| line.contains(start))
        && last.contains(['/', '\\'])
        && !last.starts_with('@')
        && !Path::new(first).is_file();
    if is_one_path {
        return vec![line.to_owned()];
    }
    // A backslash is part of a Windows path, and escapes nothing.
    shlex::split(&line.replace('\\', "\\\\"))
        .unwrap_or_else(|| line.split_whitespace().map(str::to_owned).collect())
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
