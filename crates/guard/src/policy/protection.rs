//! The built-in protections, whose levels a policy sets under `[protect]`.

use serde::Deserialize;
use serde::de::value::{Error, StrDeserializer};

use super::decision::Level;

/// A key of `[protect]`. What each objects to is in `decide/`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Protection {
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
    fn name_and_default(self) -> (&'static str, Level) {
        match self {
            Self::Secrets => ("secrets", Level::Deny),
            Self::Credentials => ("credentials", Level::Ask),
            Self::Untrusted => ("untrusted", Level::Ask),
            Self::ChangedDefinitions => ("changed-definitions", Level::Ask),
            Self::PoisonedDefinitions => ("poisoned-definitions", Level::Deny),
            Self::PoisonedReplies => ("poisoned-replies", Level::Ask),
            Self::StaleWrites => ("stale-writes", Level::Deny),
            Self::OverBudget => ("over-budget", Level::Deny),
            Self::NewSequences => ("new-sequences", Level::Flag),
        }
    }

    pub(super) fn named(name: &str) -> Option<Self> {
        Self::deserialize(StrDeserializer::<Error>::new(name)).ok()
    }

    pub(super) fn name(self) -> &'static str {
        self.name_and_default().0
    }

    pub(super) fn default_level(self) -> Level {
        self.name_and_default().1
    }
}
