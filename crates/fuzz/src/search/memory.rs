//! Takes in what earlier runs left, and gives what this one leaves.

use std::collections::BTreeSet;

use super::subject::Purpose;
use super::{Search, Subject};
use crate::corpus::{Corpus, Memory};
use crate::input::{Family, Input};
use crate::marker::fingerprint;

/// Which of a tool's probes have been sent since all of them last were.
#[derive(Default)]
pub(super) struct Tried {
    round: u32,
    earlier: BTreeSet<u32>,
    now: BTreeSet<u32>,
}

impl Tried {
    /// A plain marker is what aims the other probes, so it is sent in every run.
    pub fn was_in_earlier_run(&self, input: &Input) -> bool {
        !self.earlier.is_empty()
            && input.family() != Some(Family::Plain)
            && self.earlier.contains(&key(input))
    }

    pub fn add(&mut self, input: &Input) {
        self.now.insert(key(input));
    }

    /// A probe that showed something is as good as new.
    pub fn forget(&mut self, input: &Input) {
        self.now.remove(&key(input));
    }

    pub fn start_new_round(&mut self) {
        if !std::mem::take(&mut self.earlier).is_empty() {
            self.round = self.round.saturating_add(1);
            self.now.clear();
        }
    }
}

/// Links differ only in their decoys. Other probes gain decoys as they are followed up.
fn key(input: &Input) -> u32 {
    let decoys = Some(&input.decoys).filter(|_| matches!(input.family(), Some(Family::Link | Family::Race)));
    fingerprint(&(
        &input.calls,
        &input.outside,
        decoys,
        input.procedure.as_ref().map(|it| serde_json::json!(it)["kind"].take()),
    ))
}

impl Search<'_> {
    pub(super) fn resume(&mut self) {
        let names: BTreeSet<String> = self.tools().map(|subject| subject.tool.name.clone()).collect();
        for subject in &mut self.subjects {
            let Some(mut memory) = self.options.corpus.tools.get(&subject.tool.name).cloned() else {
                continue;
            };
            memory.tidy();
            // The server may have changed since.
            let still_fits = |input: &Input| {
                input.call().tool == subject.tool.name
                    && subject.schema.is_valid(&input.call().arguments)
                    && input.calls.iter().all(|call| names.contains(&call.tool))
            };
            let findings: Vec<Input> = memory.findings.into_iter().filter(still_fits).collect();
            let success = memory.success.filter(still_fits);
            subject.corpus = memory.interesting.into_iter().filter(still_fits).collect();
            subject.follow_ups.extend(findings.into_iter().map(|input| (input, Purpose::FollowUp)));
            success.into_iter().for_each(|input| subject.reach.try_first(input));
            subject.tried = Tried { round: memory.round, earlier: memory.tried, now: BTreeSet::new() };
        }
    }

    pub fn corpus(&self) -> Corpus {
        let mut corpus = Corpus::default();
        for (index, subject) in self.tools().enumerate() {
            let Subject { tried, success, .. } = subject;
            let mut memory = Memory {
                success: success.clone(),
                findings: self.suspects.inputs_of(index).cloned().collect(),
                interesting: subject.corpus.iter().rev().take(Memory::MOST_INPUTS).cloned().collect(),
                round: tried.round,
                tried: tried.now.clone(),
            };
            memory.tidy();
            corpus.tools.insert(subject.tool.name.clone(), memory);
        }
        corpus
    }
}
