//! The marked payload that an input carries.

use serde::{Deserialize, Serialize};

/// A marked text that an argument carries, or with no position, the answers of outside hosts.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Probe {
    /// The name of its family, which says what check it is for.
    pub family: String,
    pub marker: String,
    /// The payload. It is empty when the decoys alone are the probe.
    pub text: String,
    /// A harmless text for the same place. A flaw that shows with it too is not this argument's.
    pub plain: String,
    /// Texts that are each sent in a run of their own, for the replies to be compared.
    pub contrasts: Vec<String>,
}

impl Probe {
    /// The family of the bare marker, which only shows where an argument goes.
    pub const PLAIN: &str = "plain";

    pub fn is_plain(&self) -> bool {
        self.family == Self::PLAIN
    }
}
