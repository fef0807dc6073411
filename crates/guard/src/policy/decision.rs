//! What the guard says of a call, a reply or a definition.

use serde::Deserialize;

use super::protection::Protection;

/// How strict a decision is, from the most lenient to the strictest.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Level {
    #[default]
    Allow,
    /// Allowed, and marked in the log.
    Flag,
    Ask,
    Deny,
}

/// What raised an objection.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cause {
    /// A rule of the policy, or its default.
    Rule,
    Protection(Protection),
    /// The call would change the guard's own files.
    Tampering,
    /// The guard could not judge, or could not log.
    Fault,
}

impl Cause {
    /// Its name in the log.
    pub fn name(self) -> &'static str {
        match self {
            Self::Rule => "rule",
            Self::Protection(protection) => protection.name(),
            Self::Tampering => "self",
            Self::Fault => "fault",
        }
    }

    /// A name that is not known counts as a fault.
    pub(crate) fn named(name: &str) -> Self {
        let other = [Self::Rule, Self::Tampering].into_iter().find(|cause| cause.name() == name);
        Protection::named(name).map(Self::Protection).or(other).unwrap_or(Self::Fault)
    }
}

/// A level, with its cause and its reason. The default is to allow without objection.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Decision {
    pub level: Level,
    /// `None` if the level is `Allow`.
    pub cause: Option<Cause>,
    /// A clause that starts in lower case.
    pub reason: String,
    /// The text behind it, for the user's eyes alone: a passage of a reply, or a diff.
    pub passage: String,
    /// One name for each objection in it, by which an answer to that is remembered.
    pub topics: Vec<String>,
}

impl Decision {
    pub(crate) fn new(level: Level, cause: Cause, reason: impl Into<String>) -> Self {
        if level == Level::Allow {
            return Self::default();
        }
        let reason = reason.into();
        let topic = match cause {
            // These reasons change with each text that is read.
            Cause::Protection(Protection::Untrusted | Protection::PoisonedReplies) => cause.name().to_owned(),
            _ => format!("{}: {reason}", cause.name()),
        };
        Self { level, cause: Some(cause), reason, passage: String::new(), topics: vec![topic] }
    }

    /// The same, with the text behind it.
    pub(crate) fn quoting(mut self, passage: &str) -> Self {
        if self.level > Level::Allow {
            passage.trim().clone_into(&mut self.passage);
        }
        self
    }

    /// The denial of what the guard could not judge or log.
    pub(crate) fn fault(reason: impl Into<String>) -> Self {
        Self::new(Level::Deny, Cause::Fault, reason)
    }

    /// Takes the other's place if it is stricter. Where both ask, the user has to hear both reasons.
    pub(crate) fn tighten(&mut self, other: Self) {
        if other.level > self.level {
            *self = other;
        } else if other.level == self.level {
            if !self.reason.contains(&other.reason) {
                self.reason = format!("{}; and {}", self.reason, other.reason);
            }
            self.topics.extend(other.topics);
            if !self.passage.contains(&other.passage) {
                self.passage = format!("{}\n{}", self.passage, other.passage).trim().to_owned();
            }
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

    /// The name of its cause, which is empty if it has none.
    pub fn cause_name(&self) -> &'static str {
        self.cause.map_or("", Cause::name)
    }
}
