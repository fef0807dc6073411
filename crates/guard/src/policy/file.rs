//! One policy file, as it is written.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use serde::de::Error as _;
use serde::{Deserialize, Deserializer};

use super::confine::{ConfineTable, LabelTable, ServerTable};
use super::decision::Level;
use super::protection::Protection;
use super::rule::Rule;
use crate::prefix;

/// One policy file. What it leaves out stays as the default has it.
#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Layer {
    #[serde(rename = "version")]
    pub(super) _version: Option<u32>,
    pub(super) mode: Option<Mode>,
    pub(super) default: Level,
    pub(super) lock: Option<PathBuf>,
    pub(super) protect: BTreeMap<Protection, Level>,
    pub(super) budget: Budget,
    pub(super) rule: Vec<Rule>,
    pub(super) tools: BTreeMap<String, ToolSettings>,
    pub(super) pair: Vec<Pair>,
    pub(super) volatile: Vec<String>,
    pub(super) confine: Option<ConfineTable>,
    pub(super) labels: LabelTable,
    pub(super) servers: BTreeMap<String, ServerTable>,
    /// Where it was read from.
    #[serde(skip)]
    pub(super) file: PathBuf,
    /// The key of the table in `servers` that is about the guard's own.
    #[serde(skip)]
    pub(super) server: Option<String>,
    /// Its tools' names have had a client's prefix taken off, and may have been respelled.
    #[serde(skip)]
    pub(super) is_for_a_clients_names: bool,
}

impl Layer {
    pub(super) fn rules_for(&self, server: &str, tool: &str) -> impl Iterator<Item = &Rule> {
        let whole = self.is_for_a_clients_names.then(|| prefix::joined(server, tool));
        self.rule.iter().filter(move |rule| {
            [tool].into_iter().chain(whole.as_deref()).any(|name| rule.names(server, name, self.default))
        })
    }

    /// The `[confine]` of the guard's own server with that server's key, or else the one for any.
    pub(super) fn confinement(&self) -> Option<(&ConfineTable, Option<&str>)> {
        let own =
            self.server.as_deref().and_then(|key| Some((self.servers[key].confine.as_ref()?, Some(key))));
        own.or(self.confine.as_ref().map(|table| (table, None)))
    }

    pub(super) fn label_tables(&self) -> impl Iterator<Item = &LabelTable> {
        [&self.labels].into_iter().chain(self.server.iter().map(|key| &self.servers[key].labels))
    }

    /// The tables that may be about the tool.
    pub(super) fn settings_for(&self, tool: &str) -> impl Iterator<Item = &ToolSettings> {
        self.tools.iter().filter(move |(name, _)| prefix::may_mean(tool, name)).map(|(_, settings)| settings)
    }

    /// Why a key can have no effect on any call, and what to write in its place.
    pub fn idle_key(&self) -> Option<String> {
        let mut rules = (1..).zip(&self.rule);
        let in_rule = rules.find_map(|(number, rule)| {
            Some(format!("rule {number} can have no effect: {}", rule.idleness(self.default)?))
        });
        let in_tools = || {
            // What `guard learn` writes shows that a server has listed a tool of this very name.
            let (name, _) = self
                .tools
                .iter()
                .find(|(name, it)| name.contains(['*', '?']) && it.pin.is_none() && it.after.is_none())?;
            Some(format!(
                "[tools.{name:?}] can have no effect: it takes one tool's name. Only a rule's `tool` takes a glob."
            ))
        };
        let in_pairs = || {
            let name = self
                .pair
                .iter()
                .flat_map(|it| [&it.read, &it.write])
                .find(|name| name.contains(['*', '?']))?;
            Some(format!("the pair with {name:?} can have no effect: it takes one tool's name, and no glob."))
        };
        in_rule.or_else(in_tools).or_else(in_pairs)
    }
}

/// Whether the guard stops what it objects to.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Mode {
    Enforce,
    Watch,
}

/// The most that a conversation may spend on a server or a tool.
#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub(crate) struct Budget {
    pub calls: Option<u64>,
    #[serde(deserialize_with = "size")]
    pub bytes: Option<u64>,
    #[serde(deserialize_with = "time")]
    pub time: Option<Duration>,
}

/// A `[tools.NAME]` table.
#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub(crate) struct ToolSettings {
    pub kind: Option<ToolKind>,
    /// Whether its replies are the user's own words.
    pub trusted: bool,
    pub skip: Vec<Protection>,
    pub pin: Option<String>,
    /// The tools that it has been seen to follow.
    pub after: Option<Vec<String>>,
    pub budget: Budget,
}

/// Whether a tool changes anything.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum ToolKind {
    Read,
    Write,
}

/// A read, and a write that rests on it.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Pair {
    pub read: String,
    pub write: String,
    /// The read's arguments that must equal the write's, for the two to be about one thing.
    #[serde(default)]
    pub same: BTreeMap<String, String>,
    #[serde(default)]
    pub fuse: bool,
}

fn as_text<'de, D: Deserializer<'de>>(deserializer: D) -> Result<String, D::Error> {
    toml::Value::deserialize(deserializer)
        .map(|value| value.as_str().map_or_else(|| value.to_string(), str::to_owned))
}

fn size<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<u64>, D::Error> {
    let text = as_text(deserializer)?.to_lowercase();
    let (digits, unit) = text.split_at(text.find(|it: char| !it.is_ascii_digit()).unwrap_or(text.len()));
    let units = [
        ("", 1),
        ("b", 1),
        ("kb", 1000),
        ("kib", 1 << 10),
        ("mb", 1_000_000),
        ("mib", 1 << 20),
        ("gb", 1_000_000_000),
        ("gib", 1 << 30),
    ];
    let factor = units.iter().find(|(name, _)| *name == unit.trim()).map(|(_, factor)| *factor);
    let bytes = digits.parse::<u64>().ok().zip(factor).and_then(|(count, factor)| count.checked_mul(factor));
    bytes.map(Some).ok_or_else(|| D::Error::custom("expected a size such as 4096, \"64KiB\" or \"10MB\""))
}

fn time<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Duration>, D::Error> {
    let text = as_text(deserializer)?;
    let time = text.parse().ok().map(Duration::from_secs).or_else(|| humantime::parse_duration(&text).ok());
    time.map(Some).ok_or_else(|| D::Error::custom("expected a time such as \"90s\" or \"10m\""))
}
