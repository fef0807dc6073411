//! The file in which a user lists servers. It is read only when it is named, and so is trusted.

use std::collections::BTreeMap;
use std::num::NonZeroU64;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::de::Error as _;
use serde::{Deserialize, Deserializer};
use toml::Spanned;

use super::server::{LaunchSpec, ListSource, ListedServer};
use crate::exit::Failure;
use crate::files::user_file::{self, line_at, problem};
use crate::settings::config::{duration, share};

const VERSION: u32 = 1;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    #[serde(default, rename = "version")]
    _version: Option<u32>,
    #[serde(default)]
    servers: BTreeMap<Spanned<String>, Entry>,
}

/// One `[servers.NAME]` table.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
struct Entry {
    #[serde(deserialize_with = "words")]
    command: Vec<String>,
    folder: Option<PathBuf>,
    workspace: Option<PathBuf>,
    exclude: Vec<String>,
    env: BTreeMap<String, String>,
    pass_env: Vec<String>,
    mounts: Vec<PathBuf>,
    tools: Vec<String>,
    #[serde(deserialize_with = "duration")]
    time: Option<Duration>,
    calls: Option<NonZeroU64>,
    #[serde(deserialize_with = "share")]
    min_reach: Option<f64>,
    #[serde(deserialize_with = "duration")]
    start_timeout: Option<Duration>,
    #[serde(deserialize_with = "duration")]
    call_timeout: Option<Duration>,
    config: Option<PathBuf>,
    disabled: bool,
}

/// The servers of a manifest, in the order of the file.
pub fn read(path: &Path, here: &Path) -> Result<Vec<ListedServer>, Failure> {
    let text = user_file::text_of(path)?;
    if text.trim_start().starts_with('{') {
        return Err(problem(path, "a manifest is TOML. For a client's config, use --client-config."));
    }
    let File { servers, .. } = user_file::parse(path, &text, VERSION)?;
    let mut servers = Vec::from_iter(servers);
    servers.sort_by_key(|(name, _)| name.span().start);
    let file = here.join(path);
    let server = |(name, entry): (Spanned<String>, Entry)| {
        let line = line_at(&text, name.span().start);
        let name = name.into_inner();
        if name.trim().is_empty() || entry.command.is_empty() {
            let why = format!("line {line}: the server {name:?} needs a name and a `command`");
            return Err(problem(path, why));
        }
        Ok(ListedServer {
            name,
            file: file.clone(),
            line,
            launch: entry.command.join(" "),
            is_disabled: entry.disabled,
            source: ListSource::Manifest,
            spec: Ok(entry.into_spec(file.parent().unwrap_or(here))),
        })
    };
    servers.into_iter().map(server).collect()
}

impl Entry {
    fn into_spec(self, base: &Path) -> LaunchSpec {
        let resolve = |path: PathBuf| base.join(path).components().collect::<PathBuf>();
        let literal = self.env.iter().map(|(name, value)| format!("{name}={value}"));
        LaunchSpec {
            command: self.command,
            folder: resolve(self.folder.unwrap_or_default()),
            workspace: self.workspace.map(resolve),
            exclude: self.exclude,
            env: literal.chain(self.pass_env).collect(),
            decoyed_env: BTreeMap::new(),
            mounts: self.mounts.into_iter().map(resolve).collect(),
            tools: self.tools,
            time: self.time,
            calls: self.calls,
            min_reach: self.min_reach,
            start_timeout: self.start_timeout,
            call_timeout: self.call_timeout,
            config: self.config.map(resolve),
        }
    }
}

/// A list of words, or a line that is split as a shell would.
fn words<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<String>, D::Error> {
    match toml::Value::deserialize(deserializer)? {
        toml::Value::String(line) => shlex::split(&line).ok_or("a quote is not closed"),
        other => other.try_into().map_err(|_| "expected a line, or a list of words in quotes"),
    }
    .map_err(D::Error::custom)
}
