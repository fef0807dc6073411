//! One policy file, as it is written.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use serde::de::Error as _;
use serde::{Deserialize, Deserializer};

use super::rule::Rule;
use crate::decision::Level;

/// One policy file. What it leaves out stays as the default has it.
#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Layer {
    #[serde(rename = "version")]
    _version: Option<u32>,
    pub(super) mode: Option<Mode>,
    pub(super) default: Level,
    pub(super) lock: Option<PathBuf>,
    pub(super) protect: BTreeMap<Protection, Level>,
    pub(super) budget: Budget,
    pub(super) rule: Vec<Rule>,
    pub(super) tools: BTreeMap<String, ToolSettings>,
    pub(super) pair: Vec<Pair>,
    pub(super) volatile: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Mode {
    Enforce,
    Watch,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Protection {
    Secrets,
    Credentials,
    Untrusted,
    ChangedDefinitions,
    PoisonedDefinitions,
    PoisonedReplies,
    StaleWrites,
    OverBudget,
    NewSequences,
}

impl Protection {
    pub fn named(name: &str) -> Option<Self> {
        Self::deserialize(serde::de::value::StrDeserializer::<serde::de::value::Error>::new(name)).ok()
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Secrets => "secrets",
            Self::Credentials => "credentials",
            Self::Untrusted => "untrusted",
            Self::ChangedDefinitions => "changed-definitions",
            Self::PoisonedDefinitions => "poisoned-definitions",
            Self::PoisonedReplies => "poisoned-replies",
            Self::StaleWrites => "stale-writes",
            Self::OverBudget => "over-budget",
            Self::NewSequences => "new-sequences",
        }
    }

    pub(super) fn by_default(self) -> Level {
        match self {
            Self::Secrets | Self::PoisonedDefinitions | Self::StaleWrites | Self::OverBudget => Level::Deny,
            Self::Credentials | Self::Untrusted | Self::ChangedDefinitions | Self::PoisonedReplies => {
                Level::Ask
            }
            Self::NewSequences => Level::Flag,
        }
    }
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub(crate) struct Budget {
    pub calls: Option<u64>,
    #[serde(deserialize_with = "size")]
    pub bytes: Option<u64>,
    #[serde(deserialize_with = "time")]
    pub time: Option<Duration>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub(crate) struct ToolSettings {
    pub kind: Option<Kind>,
    /// Whether its replies are the user's own words.
    pub trusted: bool,
    pub skip: Vec<Protection>,
    pub pin: Option<String>,
    /// The tools that it has been seen to follow.
    pub after: Option<Vec<String>>,
    pub budget: Budget,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Kind {
    Read,
    Write,
}

#[derive(Debug, Deserialize)]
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
