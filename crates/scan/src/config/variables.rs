//! Makes a config's command ready for a sandbox: folders are filled in, and secrets become decoys.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use toolcanary_text::pattern;
use toolcanary_text::secrets::{self, Found, Naming};

use super::Connection;
use crate::document::text_of;

/// What stands for the references in a config. The user's environment is never read.
pub struct Variables<'a> {
    pub home: Option<&'a Path>,
    /// The folder of a config that belongs to no project.
    pub here: &'a Path,
    /// Makes up a value for a name.
    pub decoy: &'a dyn Fn(&str) -> String,
}

impl Connection {
    /// The folder to start it in, its command and its variables. `file` is its config.
    pub fn with_decoys(
        &self,
        file: &Path,
        variables: &Variables,
    ) -> (PathBuf, Vec<String>, BTreeMap<String, String>) {
        let project = self
            .project
            .clone()
            .filter(|it| it.is_dir())
            .unwrap_or_else(|| project_of(&variables.here.join(file), variables));
        let expand = |text: &str| {
            let reference =
                pattern!(r"\$\{(?:(\w+):([^-}][^}]*)|([\w/]+)(?::-([^}]*))?)\}|\$([A-Z_][A-Z0-9_]*)\b");
            let value = |found: &regex::Captures| {
                let name = found.get(2).or(found.get(3)).or(found.get(5)).map_or("", |it| it.as_str());
                match (name, found.get(4), variables.home) {
                    ("workspaceFolder" | "workspaceRoot" | "cwd" | "PWD" | "CLAUDE_PROJECT_DIR", ..) => {
                        project.display().to_string()
                    }
                    ("userHome" | "HOME", _, Some(home)) => home.display().to_string(),
                    ("pathSeparator" | "/", ..) => "/".to_owned(),
                    (_, Some(default), _) if !secrets::is_secret(name, default.as_str()) => {
                        default.as_str().to_owned()
                    }
                    _ => (variables.decoy)(name),
                }
            };
            reference.replace_all(text, value).into_owned()
        };
        let decoy =
            |found: &Found, word: &str| found.is_written_out(word).then(|| (variables.decoy)(&found.name));
        let command = secrets::replace_in_command(&self.inner_command(), decoy)
            .iter()
            .map(|word| expand(word))
            .collect();
        let from_file = self.env_file.iter().flat_map(|path| names_in(&project.join(expand(path))));
        let mut env: BTreeMap<_, _> = from_file
            .chain(self.passed_on.clone())
            .map(|name| ((variables.decoy)(&name), name))
            .map(|(value, name)| (name, value))
            .collect();
        for (name, value) in &self.env {
            let kept = secrets::replace_in_command(std::slice::from_ref(value), decoy).concat();
            env.insert(
                name.clone(),
                if may_be_secret(name, value) { (variables.decoy)(name) } else { expand(&kept) },
            );
        }
        (
            self.folder.as_ref().map_or_else(|| project.clone(), |folder| project.join(expand(folder))),
            command,
            env,
        )
    }
}

/// Whether a variable is not to be passed on, to be on the safe side.
fn may_be_secret(name: &str, value: &str) -> bool {
    let is_setting = secrets::is_path(value) || ["true", "false"].contains(&value);
    secrets::naming(name) != Naming::Ordinary && !is_setting
        || pattern!(r"^[[:word:]+/=-]{24,}$").is_match(value) && secrets::looks_random(value)
}

/// A project's config lies in its root, or in a hidden folder there.
fn project_of(file: &Path, variables: &Variables) -> PathBuf {
    let folder = file.parent().unwrap_or(variables.here);
    let is_hidden = folder.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."));
    let root = folder.parent().filter(|_| is_hidden).unwrap_or(folder);
    let is_users = Some(root) == variables.home
        || ["Claude", "User", "zed", "windsurf"].iter().any(|name| root.ends_with(name));
    if is_users { variables.here } else { root }.to_owned()
}

fn names_in(env_file: &Path) -> Vec<String> {
    let text =
        Some(env_file).filter(|file| file.is_file()).and_then(|file| text_of(file).ok()).unwrap_or_default();
    pattern!(r"(?m)^\s*(?:export\s+)?([A-Z_][A-Z0-9_]{0,63})\s*=")
        .captures_iter(&text)
        .take(256)
        .map(|found| found[1].to_owned())
        .collect()
}
