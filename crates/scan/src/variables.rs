//! The references in a config, such as `${HOME}`, and what stands for them in a sandbox.

use std::path::{Path, PathBuf};

use toolcanary_text::pattern;
use toolcanary_text::secrets::{self, Naming};

use crate::document::text_of;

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
    pub(crate) fn expand(&self, text: &str, project: &Path) -> String {
        let reference =
            pattern!(r"\$\{(?:(\w+):([^-}][^}]*)|([\w/]+)(?::-([^}]*))?)\}|\$([A-Z_][A-Z0-9_]*)\b");
        let value = |found: &regex::Captures| {
            let name = found.get(2).or(found.get(3)).or(found.get(5)).map_or("", |it| it.as_str());
            match (name, found.get(4).map(|it| it.as_str()), self.home) {
                ("workspaceFolder" | "workspaceRoot" | "cwd" | "PWD" | "CLAUDE_PROJECT_DIR", ..) => {
                    project.display().to_string()
                }
                ("userHome" | "HOME", _, Some(home)) => home.display().to_string(),
                ("pathSeparator" | "/", ..) => "/".to_owned(),
                (_, Some(default), _) if !secrets::is_secret(name, default) => default.to_owned(),
                _ => (self.decoy)(name),
            }
        };
        reference.replace_all(text, value).into_owned()
    }

    /// The project of a config, which lies in its root or in a hidden folder there.
    pub(crate) fn project_of(&self, config: &Path) -> PathBuf {
        let config = self.here.join(config);
        let folder = config.parent().unwrap_or(self.here);
        let is_hidden = folder.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."));
        let root = if is_hidden { folder.parent().unwrap_or(folder) } else { folder };
        let is_users = Some(root) == self.home
            || ["Claude", "User", "zed", "windsurf"].iter().any(|name| root.ends_with(name));
        if is_users { self.here } else { root }.to_owned()
    }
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
