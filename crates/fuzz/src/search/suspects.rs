//! What the checks have reported so far, one entry for each check, tool and argument.

use std::collections::BTreeMap;
use std::sync::Arc;

use toolcanary_report::Severity;

use crate::checks::{Check, Verdict};
use crate::input::Input;

/// Spares, in case the first does not repeat.
const MOST_WITNESSES: usize = 3;

pub(crate) struct Suspect {
    pub check: &'static Check,
    pub subject: usize,
    /// The gravest first.
    pub witnesses: Vec<Witness>,
}

#[derive(Clone)]
pub(crate) struct Witness {
    pub input: Arc<Input>,
    pub verdict: Verdict,
    /// The inputs that the same server ran before it.
    pub history: Vec<Arc<Input>>,
    /// Whether it is sure enough to be reported if there is no time to confirm it.
    pub stands_alone: bool,
}

impl Suspect {
    pub fn severity(&self) -> Severity {
        self.witnesses.first().map_or(Severity::Info, |witness| witness.verdict.severity)
    }
}

#[derive(Default)]
pub(super) struct Suspects(BTreeMap<(usize, &'static str, String), Suspect>);

impl Suspects {
    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// Whether another witness of that severity would be kept.
    pub fn wants(&self, check: &'static Check, subject: usize, input: &Input, severity: Severity) -> bool {
        let known = self.0.get(&(subject, check.info.id, input.argument()));
        known.is_none_or(|suspect| suspect.witnesses.len() < MOST_WITNESSES || severity > suspect.severity())
    }

    /// Returns how many witnesses it now has.
    pub fn add(&mut self, check: &'static Check, subject: usize, witness: Witness) -> usize {
        let key = (subject, check.info.id, witness.input.argument());
        let witnesses =
            &mut self.0.entry(key).or_insert(Suspect { check, subject, witnesses: Vec::new() }).witnesses;
        witnesses.push(witness);
        witnesses.sort_by_key(|witness| std::cmp::Reverse((witness.verdict.severity, witness.stands_alone)));
        witnesses.truncate(MOST_WITNESSES);
        witnesses.len()
    }

    pub fn into_list(self) -> Vec<Suspect> {
        self.0.into_values().collect()
    }
}
