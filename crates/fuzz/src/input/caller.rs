//! Who makes a call.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};
use toolcanary_contract::schema::{Position, Segment};

const HEADER_PREFIX: &str = "header:";

/// The client that a call comes from. It names users and credentials, and never holds their values.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "kebab-case")]
pub(crate) enum Caller {
    /// The one that the server was started with, which is the first user's.
    #[default]
    Own,
    /// Another of the users that the run was given.
    User { name: String },
    /// A new HTTP client.
    Client {
        /// Whether it has the credentials that the run was given.
        is_signed_in: bool,
        /// By their names in lower case.
        headers: BTreeMap<String, String>,
        /// Where it looks for the server, if not at the usual path.
        path: Option<String>,
    },
}

impl Caller {
    /// A client with no credential.
    pub const STRANGER: Self = Self::Client { is_signed_in: false, headers: BTreeMap::new(), path: None };

    pub fn is_own(&self) -> bool {
        *self == Self::Own
    }
}

/// What stands for a header where an argument is expected.
pub(crate) fn header_position(name: &str) -> Position {
    Position(vec![Segment::Property(format!("{HEADER_PREFIX}{name}"))])
}

pub(crate) fn header_at(position: &Position) -> Option<&str> {
    match position.0.as_slice() {
        [Segment::Property(name)] => name.strip_prefix(HEADER_PREFIX),
        _ => None,
    }
}

/// It completes "The call is made ...".
impl fmt::Display for Caller {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Own => f.write_str("as the first user"),
            Self::User { name } => write!(f, "as the user {name}"),
            Self::Client { is_signed_in, headers, path } => {
                f.write_str(if *is_signed_in { "by a new client" } else { "without your credentials" })?;
                for (name, value) in headers {
                    write!(f, ", with {name}: {value:?}")?;
                }
                path.iter().try_for_each(|path| write!(f, ", at {path}"))
            }
        }
    }
}
