//! Arguments that get their value only when the call is made, so that a replay works with fresh ids.

use serde::{Deserialize, Serialize};
use toolcanary_contract::schema::Position;

/// One argument whose value comes from elsewhere. The value that the call is written with stands in if the source
/// gives none.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Binding {
    pub call: usize,
    pub position: Position,
    pub source: Source,
}

/// Where a bound value comes from.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "from", rename_all = "kebab-case")]
pub(crate) enum Source {
    /// Its own text with a new marker in it, since a server may refuse a name that it already has.
    Fresh,
    Reply {
        call: usize,
        pick: Pick,
    },
    /// What another call, earlier or later, has at that position.
    Argument {
        call: usize,
        position: Position,
    },
}

/// Where in a reply a value is.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Pick {
    /// A JSON pointer, in which `-` is a list's last item, since that is the newest.
    Pointer(String),
    /// The word that follows this one; with none, the first word.
    After(String),
}

impl Source {
    pub fn call(&self) -> Option<usize> {
        match self {
            Self::Fresh => None,
            Self::Reply { call, .. } | Self::Argument { call, .. } => Some(*call),
        }
    }
}

impl Binding {
    /// The binding after its calls have moved, unless one of them has gone.
    pub fn moved(&self, new_index: impl Fn(usize) -> Option<usize>) -> Option<Self> {
        let mut moved = Self { call: new_index(self.call)?, ..self.clone() };
        if let Source::Reply { call, .. } | Source::Argument { call, .. } = &mut moved.source {
            *call = new_index(*call)?;
        }
        Some(moved)
    }
}

impl std::fmt::Display for Pick {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Pointer(pointer) if pointer.is_empty() => write!(f, "the whole"),
            Self::Pointer(pointer) => write!(f, "{pointer}"),
            Self::After(anchor) if anchor.is_empty() => write!(f, "the first word"),
            Self::After(anchor) => write!(f, "the word after {anchor:?}"),
        }
    }
}
