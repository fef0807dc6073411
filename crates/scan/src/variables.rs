//! The references in a config, such as `${HOME}`, and what stands for them in a sandbox.

use std::path::{Path, PathBuf};

use toolcanary_text::clients::any_lists;
use toolcanary_text::pattern;
use toolcanary_text::secrets::{self, Naming};

use crate::clients::project_at;
use crate::document::text_of;
use crate::walk::folder_of;

/// How many variables of an env file get a decoy.
const MAX_ENV_FILE_NAMES: usize = 256;

/// What stands for the references in a config. The user's environment is never read.
pub struct Variables<'a> {
    pub home: Option<&'a Path>,
    /// The folder of a config that belongs to no project.
    pub here: &'a Path,
    /// Makes up a value for a name.
    pub decoy: &'a dyn Fn(&str) -> String,
}

impl Variables<'_> {
    /// The text with each reference replaced by a folder, its default or a decoy.
    pub(crate) fn expand(&self, text: &str, project: &Path, config: &Path) -> String {
        let reference = pattern!(
            r"\$\{(?:\w+:([^-}][^}]*)|([\w/.]+)(?::-([^}]*))?)\}|\$([A-Z_][A-Z0-9_]*)\b",
            // OpenCode's and Continue's.
            r"|\{(?:env|file):([^}]+)\}|\$\{\{ *\w+\.([^} ]+) *\}\}"
        );
        let value = |found: &regex::Captures| {
            let name = [1, 2, 4, 5, 6].iter().find_map(|it| found.get(*it)).map_or("", |it| it.as_str());
            match (name, found.get(3).map(|it| it.as_str()), self.home) {
                ("workspaceFolder" | "workspaceRoot" | "workspacePath", ..)
                | ("cwd" | "PWD" | "CLAUDE_PROJECT_DIR", ..) => project.display().to_string(),
                _ if any_lists(|client| client.plugin_variables, name) => {
                    root_of(&self.here.join(config)).display().to_string()
                }
                ("userHome" | "HOME", _, Some(home)) => home.display().to_string(),
                ("pathSeparator" | "/", ..) => "/".to_owned(),
                (_, Some(default), _) if !secrets::is_secret(name, default) => default.to_owned(),
                _ => (self.decoy)(name),
            }
        };
        reference.replace_all(text, value).into_owned()
    }

    /// The project that a config is for.
    pub(crate) fn project_of(&self, config: &Path) -> PathBuf {
        let config = self.here.join(config);
        let root = project_at(&config, self.home, self.here).unwrap_or_else(|| root_of(&config));
        if Some(root) == self.home { self.here } else { root }.to_owned()
    }
}

/// The project or the plugin of a config that lies in its root, or in a hidden folder there.
pub(crate) fn root_of(config: &Path) -> &Path {
    let folder = folder_of(config);
    let is_hidden = folder.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."));
    if is_hidden { folder_of(folder) } else { folder }
}

/// Whether a variable is not to be passed on, to be on the safe side.
pub(crate) fn may_be_secret(name: &str, value: &str) -> bool {
    let is_setting = secrets::is_path(value) || ["true", "false"].contains(&value);
    secrets::naming(name) != Naming::Ordinary && !is_setting
        || pattern!(r"^[[:word:]+/=-]{24,}$").is_match(value) && secrets::looks_random(value)
}

/// The names of the variables that an env file sets.
pub(crate) fn names_in(env_file: &Path) -> Vec<String> {
    let text = if env_file.is_file() { text_of(env_file).unwrap_or_default() } else { String::new() };
    let names = pattern!(r"(?m)^\s*(?:export\s+)?([A-Z_][A-Z0-9_]{0,63})\s*=").captures_iter(&text);
    names.take(MAX_ENV_FILE_NAMES).map(|found| found[1].to_owned()).collect()
}
