//! Remembers which probes earlier runs have sent, so that a run which follows sends the others first.

use std::collections::BTreeSet;

use crate::checks::family_of;
use crate::input::Input;
use crate::input::marker::fingerprint;

/// Which of a tool's probes have been sent since all of them last were.
#[derive(Default)]
pub(super) struct Tried {
    pub round: u32,
    /// The fingerprints of those that earlier runs have sent, and of those that this one has.
    pub earlier: BTreeSet<u32>,
    pub now: BTreeSet<u32>,
}

impl Tried {
    /// A plain marker is what aims the other probes, so it is sent in every run.
    pub fn was_in_earlier_run(&self, input: &Input) -> bool {
        let is_plain = input.probe.as_ref().is_some_and(|probe| probe.is_plain());
        !self.earlier.is_empty() && !is_plain && self.earlier.contains(&key(input))
    }

    pub fn add(&mut self, input: &Input) {
        self.now.insert(key(input));
    }

    /// A probe that showed something is as good as new.
    pub fn forget(&mut self, input: &Input) {
        self.now.remove(&key(input));
    }

    pub fn start_new_round(&mut self) {
        if !self.earlier.is_empty() {
            self.earlier.clear();
            self.round = self.round.saturating_add(1);
            self.now.clear();
        }
    }
}

/// Most probes gain decoys as they are followed up, so those are left out.
fn key(input: &Input) -> u32 {
    let decoys = family_of(input).is_some_and(|family| family.differs_in_decoys).then_some(&input.decoys);
    let procedure = input.procedure.as_ref().map(|it| serde_json::json!(it)["kind"].take());
    fingerprint(&(&input.calls, &input.outside, decoys, procedure))
}
