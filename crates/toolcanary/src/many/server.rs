//! One server among many, and the flags that it is fuzzed with.

use std::collections::BTreeMap;
use std::num::NonZeroU64;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::cli::{Cli, Verb};
use crate::exit::Failure;
use crate::settings::config::{self, FuzzSettings};
use crate::state::launch::ListEntry;

/// A server as a manifest or a client's config lists it.
#[derive(Serialize, Deserialize)]
pub struct ListedServer {
    pub name: String,
    pub file: PathBuf,
    pub line: usize,
    /// Its command for a report, so without the secrets of a client's config.
    pub launch: String,
    pub is_disabled: bool,
    pub source: ListSource,
    /// An error says why it cannot be started.
    pub spec: Result<LaunchSpec, String>,
}

/// The kind of file that lists a server.
#[derive(Serialize, Deserialize)]
pub enum ListSource {
    Manifest,
    Config { entry: String, is_found: bool },
}

/// How a listed server is started, and its own budget. Its paths are absolute.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct LaunchSpec {
    pub command: Vec<String>,
    pub folder: PathBuf,
    pub workspace: Option<PathBuf>,
    pub exclude: Vec<String>,
    /// As for `--env`.
    pub env: Vec<String>,
    /// From a client's config, with decoys for its secrets.
    pub decoyed_env: BTreeMap<String, String>,
    pub mounts: Vec<PathBuf>,
    pub tools: Vec<String>,
    pub time: Option<Duration>,
    pub calls: Option<NonZeroU64>,
    pub min_reach: Option<f64>,
    pub start_timeout: Option<Duration>,
    pub call_timeout: Option<Duration>,
    pub config: Option<PathBuf>,
}

impl ListedServer {
    /// The flags for it alone, and the folder to start it in. Each of these fills in what the last left open:
    /// this process's own flags, its entry, the settings that its entry names, and the settings for all.
    pub fn settings(&self, here: &Path) -> Result<(FuzzSettings, PathBuf), Failure> {
        let spec = self.spec.clone().map_err(Failure::bad_input)?;
        let Verb::Fuzz(mut arguments) = Cli::of_process().verb else {
            return Err(Failure::bad_input("only `fuzz` takes many servers"));
        };
        let target = &mut arguments.target;
        target.resolve_paths(here);
        target.command = spec.command;
        target.settings = spec.decoyed_env;
        target.is_found = matches!(self.source, ListSource::Config { is_found: true, .. });
        target.workspace = target.workspace.take().or(spec.workspace);
        target.start_timeout = target.start_timeout.or(spec.start_timeout);
        target.call_timeout = target.call_timeout.or(spec.call_timeout);
        target.exclude.extend(spec.exclude);
        target.mounts.extend(spec.mounts);
        target.env.splice(..0, spec.env);
        arguments.time = arguments.time.or(spec.time);
        arguments.calls = arguments.calls.or(spec.calls);
        arguments.min_reach = arguments.min_reach.or(spec.min_reach);
        arguments.tools = spec.tools;

        let for_all = std::mem::replace(&mut arguments.config, spec.config);
        let mut settings = FuzzSettings::from(*arguments);
        if settings.flags.config.is_some() {
            config::apply(&mut settings, here)?;
        }
        settings.flags.config = for_all;
        config::apply_to_many(&mut settings, here)?;

        let mut listed = ListEntry { name: self.name.clone(), manifest: None };
        match &self.source {
            ListSource::Manifest => listed.manifest = Some(self.file.clone()),
            ListSource::Config { entry, .. } => {
                settings.flags.client_config = Some(self.file.clone());
                settings.flags.servers = vec![entry.clone()];
            }
        }
        settings.listed = Some(listed);
        // It is the server's working folder, which must be the same however it is reached.
        let folder = spec.folder.canonicalize().map_err(|error| {
            Failure::bad_input(format!("its folder {} cannot be used: {error}", spec.folder.display()))
        })?;
        Ok((settings, folder))
    }
}
