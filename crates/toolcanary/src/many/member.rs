//! One server among many, and the flags that it is fuzzed with.

use std::collections::BTreeMap;
use std::num::NonZeroU64;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::{Deserialize, Serialize};
use toolcanary_report::ServerReport;

use crate::cli::{Cli, Verb};
use crate::exit::Failure;
use crate::settings::config::{self, FuzzSettings};
use crate::state::findings::Listed;

#[derive(Serialize, Deserialize)]
pub struct Member {
    pub name: String,
    pub file: PathBuf,
    pub line: usize,
    /// For a report, so without the secrets of a client's config.
    pub launch: String,
    pub is_disabled: bool,
    pub origin: Origin,
    /// Or why it cannot be started.
    pub recipe: Result<Recipe, String>,
}

#[derive(Serialize, Deserialize)]
pub enum Origin {
    Manifest,
    Config { entry: String, is_found: bool },
}

/// Its paths are absolute.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Recipe {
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

impl Member {
    pub fn row(&self) -> ServerReport {
        let mut row = ServerReport::default();
        (row.name, row.file) = (self.name.clone(), self.file.display().to_string());
        (row.launch, row.disabled) = (self.launch.clone(), self.is_disabled);
        row
    }

    /// The flags for it alone, and the folder to start it in. Each of these fills in what the last left open:
    /// this process's own flags, its entry, the settings that its entry names, and the settings for all.
    pub fn settings(&self, here: &Path) -> Result<(FuzzSettings, PathBuf), Failure> {
        let recipe = self.recipe.clone().map_err(Failure::bad_input)?;
        let Verb::Fuzz(mut arguments) = Cli::of_process().verb else {
            return Err(Failure::bad_input("only `fuzz` takes many servers"));
        };
        let target = &mut arguments.target;
        target.resolve_paths(here);
        (target.command, target.settings) = (recipe.command, recipe.decoyed_env);
        target.is_found = matches!(self.origin, Origin::Config { is_found: true, .. });
        target.workspace = target.workspace.take().or(recipe.workspace);
        target.start_timeout = target.start_timeout.or(recipe.start_timeout);
        target.call_timeout = target.call_timeout.or(recipe.call_timeout);
        target.exclude.extend(recipe.exclude);
        target.mounts.extend(recipe.mounts);
        target.env.splice(..0, recipe.env);
        arguments.time = arguments.time.or(recipe.time);
        arguments.calls = arguments.calls.or(recipe.calls);
        arguments.min_reach = arguments.min_reach.or(recipe.min_reach);
        arguments.tools = recipe.tools;

        let for_all = std::mem::replace(&mut arguments.config, recipe.config);
        let mut settings = FuzzSettings::from(*arguments);
        if settings.flags.config.is_some() {
            config::apply(&mut settings, here)?;
        }
        settings.flags.config = for_all;
        config::apply_to_many(&mut settings, here)?;

        let mut listed = Listed { name: self.name.clone(), manifest: None };
        match &self.origin {
            Origin::Manifest => listed.manifest = Some(self.file.clone()),
            Origin::Config { entry, .. } => {
                settings.flags.client_config = Some(self.file.clone());
                settings.flags.servers = vec![entry.clone()];
            }
        }
        settings.listed = Some(listed);
        // It is the server's working folder, which must be the same however it is reached.
        let folder = recipe.folder.canonicalize().map_err(|error| {
            Failure::bad_input(format!("its folder {} cannot be used: {error}", recipe.folder.display()))
        })?;
        Ok((settings, folder))
    }
}
