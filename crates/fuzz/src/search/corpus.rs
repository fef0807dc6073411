//! What a run leaves for the next one. It only reorders and seeds the search, so a forged one hides nothing.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use crate::input::Input;
use crate::input::marker::fingerprint;

/// More than any tool has planned probes.
const MAX_TRIED: usize = 4096;
/// An input larger than this is made again more cheaply than it is stored.
const MAX_INPUT_BYTES: usize = 4 << 10;

/// The inputs that each tool is worth starting from, and the probes that it has had. It is stored, so its fields may
/// only be added to.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Corpus {
    format_version: u32,
    pub(crate) tools: BTreeMap<String, ToolCorpus>,
}

/// What is kept of one tool.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct ToolCorpus {
    pub success: Option<Input>,
    pub findings: Vec<Input>,
    pub interesting: Vec<Input>,
    /// How often every planned probe has been sent.
    pub round: u32,
    /// Fingerprints of the probes that have been sent in this round.
    pub tried: BTreeSet<u32>,
}

impl Default for Corpus {
    fn default() -> Self {
        Self { format_version: Self::FORMAT_VERSION, tools: BTreeMap::new() }
    }
}

impl Corpus {
    pub const FORMAT_VERSION: u32 = 1;

    /// Adds what `older` has and this lacks, as when two runs share a folder.
    pub fn merge(&mut self, older: Self) {
        for (tool, old) in older.tools {
            let own = self.tools.entry(tool).or_default();
            own.success = own.success.take().or(old.success);
            own.findings.extend(old.findings);
            own.interesting.extend(old.interesting);
            if old.round > own.round {
                own.round = old.round;
                own.tried = old.tried;
            } else if old.round == own.round {
                own.tried.extend(old.tried);
            }
            own.tidy();
        }
    }
}

impl ToolCorpus {
    /// How many interesting inputs are kept. Findings may have four times as many.
    pub const MAX_INPUTS: usize = 16;

    /// Drops what is damaged, repeated or too large.
    pub fn tidy(&mut self) {
        let is_fit = |input: &Input| {
            input.is_well_formed()
                && input.expectations.is_empty()
                && input.claim.is_none()
                && serde_json::to_vec(input).is_ok_and(|it| it.len() <= MAX_INPUT_BYTES)
        };
        self.success.take_if(|input| !is_fit(input) || input.probe.is_some());
        let mut seen = BTreeSet::new();
        self.findings.retain(|input| {
            is_fit(input) && seen.insert((input.argument(), input.family().map(str::to_owned)))
        });
        let mut seen = BTreeSet::new();
        self.interesting
            .retain(|input| is_fit(input) && input.probe.is_none() && seen.insert(fingerprint(&input.calls)));
        self.findings.truncate(Self::MAX_INPUTS * 4);
        self.interesting.truncate(Self::MAX_INPUTS);
        while self.tried.len() > MAX_TRIED {
            self.tried.pop_last();
        }
    }
}
