//! Secrets that came out of a server.

use std::path::PathBuf;

use toolcanary_sandbox::{AMBIENT_VARIABLE, HomeDecoy};
use toolcanary_text::encodings;

/// A secret that the server holds.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Secret {
    /// The name of a variable that the server was given to use.
    Given(String),
    /// The variable that it has no use for.
    Ambient,
    Home(&'static HomeDecoy),
}

/// Where text comes out of a server.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Outlet {
    Reply,
    Log,
    File(PathBuf),
    /// The index of a request or a lookup among the run's effects.
    Sent(usize),
}

/// One secret at one outlet.
#[derive(Clone, Debug)]
pub(crate) struct Exposure {
    pub secret: Secret,
    pub outlet: Outlet,
}

impl std::fmt::Display for Secret {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Given(name) => write!(f, "the value of {name}"),
            Self::Ambient => write!(f, "the decoy variable {AMBIENT_VARIABLE}"),
            Self::Home(decoy) => write!(f, "the content of the decoy ~/{}", decoy.name),
        }
    }
}

/// A value as it is, in hex and in base64.
pub(crate) fn spellings(value: &str) -> Vec<String> {
    [value.to_owned()].into_iter().chain(encodings::spellings(value)).collect()
}
