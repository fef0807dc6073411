//! What the guard says of a call.

use serde::{Deserialize, Serialize};

/// From the most lenient to the strictest.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Level {
    #[default]
    Allow,
    /// Allowed, and marked in the log.
    Flag,
    Ask,
    Deny,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Decision {
    pub level: Level,
    /// The protection that spoke, or `rule`. Empty for a plain allowance.
    pub cause: &'static str,
    /// A clause that starts in lower case.
    pub reason: String,
    /// The call's arguments hold a secret, whether or not it may go where they do.
    pub(crate) has_secret: bool,
}

impl Decision {
    pub(crate) fn new(level: Level, cause: &'static str, reason: impl Into<String>) -> Self {
        if level == Level::Allow {
            Self::default()
        } else {
            Self { level, cause, reason: reason.into(), has_secret: false }
        }
    }

    pub(crate) fn unreadable() -> Self {
        Self::new(Level::Deny, "fault", "its arguments are not valid JSON, or have a key twice")
    }

    /// Takes the other's place if it is stricter. Where both ask, the user has to hear both reasons.
    pub(crate) fn tighten(&mut self, other: Self) {
        self.has_secret |= other.has_secret;
        if other.level > self.level {
            *self = Self { has_secret: self.has_secret, ..other };
        } else if other.level == self.level
            && other.level != Level::Allow
            && !self.reason.contains(&other.reason)
        {
            self.reason = format!("{}; and {}", self.reason, other.reason);
        }
    }

    pub(crate) fn stops(&self) -> bool {
        self.level >= Level::Ask
    }

    /// `allow`, `ask` or `deny`.
    pub fn name(&self) -> &'static str {
        match self.level {
            Level::Allow | Level::Flag => "allow",
            Level::Ask => "ask",
            Level::Deny => "deny",
        }
    }
}
