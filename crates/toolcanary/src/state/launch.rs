//! How a server was started, as a saved finding stores it: with no variable's value, and a slot for each
//! secret.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use toolcanary_fuzz::Options;
use toolcanary_guard::AgentModel;
use toolcanary_sandbox::{SandboxSpec, Setup, Target};
use toolcanary_text::pattern;
use toolcanary_text::secrets::replace_in_command;

use crate::files::digest::digest;

/// All that `replay` needs to start a server again. Its JSON must not change, or grants would lapse.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Launch {
    /// The folder that the command started in.
    pub typed_in: PathBuf,
    pub command: Vec<String>,
    pub workspace: Option<PathBuf>,
    pub exclude: Vec<String>,
    pub mounts: Vec<PathBuf>,
    /// Names alone.
    pub variables: Vec<String>,
    pub call_timeout_ms: u64,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub setup: Option<Setup>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub more_commands: Vec<Vec<String>>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub recordings: Vec<PathBuf>,
    /// Of the server in the sandbox.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub url: Option<String>,
    /// Names alone.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub headers: Vec<String>,
    /// The config and the server in it whose variables it got.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub client_config: Option<(PathBuf, String)>,
    /// Variables of our own making.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub settings: BTreeMap<String, String>,
    /// Where an agent's requests went.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub model_url: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub turns: Option<usize>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub listed: Option<ListEntry>,
}

/// A server's place among many.
#[derive(Clone, Serialize, Deserialize)]
pub struct ListEntry {
    pub name: String,
    /// The manifest, which holds the values of its variables.
    pub manifest: Option<PathBuf>,
}

impl Launch {
    pub fn of(target: &Target, workspace: Option<&Path>, options: &Options) -> Self {
        Self {
            typed_in: target.typed_in.clone(),
            command: target.command.clone(),
            workspace: workspace.map(Into::into),
            exclude: target.exclude.clone(),
            mounts: target.mounts.clone(),
            variables: target.env.keys().cloned().collect(),
            call_timeout_ms: options.call_timeout.as_millis() as u64,
            setup: target.setup.clone(),
            more_commands: target.more_commands.clone(),
            recordings: target.recordings.clone(),
            url: options.url.as_deref().map(toolcanary_fuzz::url_without_secrets),
            headers: options.headers.iter().map(|(name, _)| name.clone()).collect(),
            ..Self::default()
        }
    }

    /// Gives each slot in its commands and its setup a decoy, and returns the slots' names.
    pub fn fill_slots(&mut self) -> Vec<String> {
        let mut names: Vec<String> = Vec::new();
        let words = self.command.iter_mut().chain(self.more_commands.iter_mut().flatten());
        for text in words.chain(self.setup.iter_mut().flat_map(Setup::commands_mut)) {
            let fill = |slot: &regex::Captures| {
                if !names.iter().any(|name| *name == slot[1]) {
                    names.push(slot[1].to_owned());
                }
                // The name alone could ask for a URL or a folder.
                toolcanary_sandbox::decoy_value(&format!("{} secret", &slot[1]))
            };
            *text = pattern!(r"\[secret:([^\]]*)\]").replace_all(text, fill).into_owned();
        }
        names
    }

    /// The form that is stored.
    pub fn without_secrets(&self) -> Self {
        let mut stored = self.clone();
        for command in [&mut stored.command].into_iter().chain(&mut stored.more_commands) {
            *command = with_slots(command);
        }
        for step in stored.setup.iter_mut().flat_map(Setup::commands_mut) {
            *step = with_slots(std::slice::from_ref(step)).concat();
        }
        stored
    }

    /// Whether a manifest or a client's config gave the command, and so the folder that it starts in.
    pub fn is_from_a_list(&self) -> bool {
        self.listed.is_some() || self.client_config.is_some()
    }

    /// The name of a file about this server. Among many, several may have the same command.
    pub fn file_name(&self, key: &impl Serialize) -> String {
        let key = self.listed.as_ref().map_or_else(|| digest(key), |listed| digest(&(key, &listed.name)));
        format!("{key:.16}.json")
    }

    /// Adds what only the launch of an agent has.
    pub fn add_agent(&mut self, spec: &SandboxSpec, options: &toolcanary_agent::Options) {
        self.workspace = spec.workspace().map(Into::into);
        self.turns = options.turns;
        self.call_timeout_ms = options.call_timeout.as_millis() as u64;
        if let AgentModel::At(url) = &options.model {
            self.model_url = Some(toolcanary_fuzz::url_without_secrets(url));
        }
    }
}

/// The words with a slot for each secret, which holds its name.
fn with_slots(words: &[String]) -> Vec<String> {
    replace_in_command(words, |found, word| {
        if found.is_part_of_a_name(word) { None } else { Some(format!("[secret:{}]", found.name)) }
    })
}
