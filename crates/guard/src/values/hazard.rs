//! Kinds of value that a flawed server would mistake for something else.

use serde::Deserialize;
use toolcanary_text::pattern;

use super::{path, url};

/// A value of a rule's `looks-like`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Hazard {
    ClimbingPath,
    Option,
    Shell,
    Sql,
    InternalAddress,
}

impl Hazard {
    pub fn is_in(self, text: &str) -> bool {
        match self {
            Self::ClimbingPath => path::climbs(text),
            // A server may split the value at spaces.
            Self::Option => text
                .split_whitespace()
                .enumerate()
                .any(|(index, word)| word.starts_with('-') && (index == 0 || word.len() > 1)),
            Self::Shell => {
                text.contains([';', '&', '|', '`', '$', '<', '>', '(', ')', '\'', '"', '\\', '\n', '\r'])
            }
            Self::Sql => pattern!(r#"['"`;()\[\]\\=<>,]|--|/\*|(?i-u)\b(or|and|union|select|where|like)\b"#)
                .is_match(text),
            Self::InternalAddress => url::hosts(text).iter().any(|host| url::is_internal(host)),
        }
    }

    pub fn phrase(self) -> &'static str {
        match self {
            Self::ClimbingPath => "is a path that leaves its folder",
            Self::Option => "could be taken for a program's option",
            Self::Shell => "has characters that a shell acts on",
            Self::Sql => "has SQL syntax in it",
            Self::InternalAddress => "leads to an internal address",
        }
    }
}
