//! What a report of many servers has beyond that of one.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::behaviour::Profile;

/// One server, and how far its test got.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct ServerReport {
    /// As its config or manifest has it. No other server of the report has the same.
    pub name: String,
    pub file: String,
    /// Its command line or address.
    pub launch: String,
    /// As the server itself gives it.
    pub version: String,
    /// Of the code in `digest_of`.
    pub digest: Option<String>,
    pub digest_of: Vec<String>,
    /// Of the definitions of the tools that were searched.
    pub definitions_digest: Option<String>,
    /// Whether the result is from an earlier run that did not finish.
    pub resumed: bool,
    /// Such a server is not started, and does not fail the run.
    pub disabled: bool,
    /// Why it does not count as tested.
    pub error: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub profile: Option<Profile>,
}

/// Which part of a list of servers a report holds. A run that is not split is shard 1 of 1.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Shards {
    /// The first is 1.
    pub included: BTreeSet<usize>,
    pub total: usize,
    /// The names of the whole list, which are dealt out to the shards in turn.
    pub servers: Vec<String>,
    /// A digest of the list and the settings, which the shards of one run share.
    pub plan: String,
    /// Whether the user chose only some of the servers, of their tools or of the search's parts.
    pub chosen: bool,
}

impl Shards {
    /// Bounds the work that a report's own figure can ask of `merge`.
    pub const MAX_TOTAL: usize = 100_000;

    /// The shard of the server at this index of the list.
    pub fn of(&self, index: usize) -> usize {
        index % self.total.max(1) + 1
    }

    pub fn includes(&self, index: usize) -> bool {
        self.included.contains(&self.of(index))
    }

    pub(crate) fn is_whole(&self) -> bool {
        self.included.len() == self.total
    }
}
