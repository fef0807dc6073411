//! What a fact about a tool rests on, which decides how much it may excuse.

use serde::{Deserialize, Serialize};

/// The kind of evidence behind a fact, from the weakest to the strongest.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Basis {
    /// A guess from a name or a description. It may aim probes, and mark what a tool is asked to do as a
    /// capability. It never turns a check off, and never causes a call.
    #[default]
    Wording,
    /// The server's own claim, such as `readOnlyHint`.
    Annotation,
    /// It was seen in the sandbox.
    Observation,
    User,
}

/// Why a fact about a tool is held: its basis, and the words behind it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "Stored")]
pub struct Reason {
    pub basis: Basis,
    /// For people: the words that it came from, or what was seen.
    pub words: String,
}

impl Reason {
    pub fn new(basis: Basis, words: impl Into<String>) -> Self {
        Self { basis, words: words.into() }
    }

    pub(crate) fn wording(words: impl Into<String>) -> Self {
        Self::new(Basis::Wording, words)
    }

    pub(crate) fn user() -> Self {
        Self::new(Basis::User, "your settings")
    }
}

/// The forms in which a [`Reason`] is stored.
#[derive(Deserialize)]
#[serde(untagged)]
enum Stored {
    /// Findings and runs may hold the words alone.
    Words(String),
    Whole {
        basis: Basis,
        words: String,
    },
}

impl From<Stored> for Reason {
    fn from(stored: Stored) -> Self {
        match stored {
            Stored::Words(words) => Self::wording(words),
            Stored::Whole { basis, words } => Self { basis, words },
        }
    }
}
