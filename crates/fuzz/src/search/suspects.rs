//! What the checks have reported so far, one entry for each check, tool and argument.

use std::collections::BTreeMap;
use std::sync::Arc;

use toolcanary_report::Severity;

use crate::checks::{Check, Verdict};
use crate::input::Input;
use crate::server::History;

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
    pub history: History,
    /// Whether it is sure enough to be reported if there is no time to confirm it.
    pub stands_alone: bool,
}

impl Suspect {
    pub fn severity(&self) -> Severity {
        self.witnesses.first().map_or(Severity::Info, |witness| witness.verdict.severity)
    }
}

/// The tool, the check and the argument.
type Key = (usize, &'static str, String);

fn key(check: &Check, subject: usize, input: &Input) -> Key {
    (
        subject,
        check.info.id,
        if input.is_for_whole() { input.call().tool.clone() } else { check.place(input) },
    )
}

#[derive(Default)]
pub(super) struct Suspects(BTreeMap<Key, Suspect>);

impl Suspects {
    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// Whether another witness with that verdict would be kept.
    pub fn wants(&self, check: &'static Check, subject: usize, input: &Input, verdict: &Verdict) -> bool {
        let known = self.0.get(&key(check, subject, input));
        known.is_none_or(|suspect| {
            suspect.witnesses.len() < MOST_WITNESSES
                || suspect.witnesses.iter().all(|it| verdict.gravity() > it.verdict.gravity())
        })
    }

    pub fn severity_of(&self, check: &'static Check, subject: usize, input: &Input) -> Severity {
        self.0.get(&key(check, subject, input)).map_or(Severity::Info, Suspect::severity)
    }

    pub fn is_sure_of(&self, check: &'static Check, subject: usize, input: &Input) -> bool {
        let known = self.0.get(&key(check, subject, input));
        known.is_some_and(|suspect| suspect.witnesses.iter().any(|witness| witness.stands_alone))
    }

    /// Returns how many witnesses it now has.
    pub fn add(&mut self, check: &'static Check, subject: usize, witness: Witness) -> usize {
        let key = key(check, subject, &witness.input);
        let witnesses =
            &mut self.0.entry(key).or_insert(Suspect { check, subject, witnesses: Vec::new() }).witnesses;
        witnesses.push(witness);
        witnesses.sort_by_key(|witness| std::cmp::Reverse((witness.verdict.gravity(), witness.stands_alone)));
        witnesses.truncate(MOST_WITNESSES);
        witnesses.len()
    }

    /// Follows a subject that has moved in the list of subjects.
    pub fn renumber(&mut self, old: usize, new: usize) {
        let moved: Vec<_> = self.0.extract_if(.., |(subject, ..), _| *subject == old).collect();
        for ((_, check, place), suspect) in moved {
            self.0.insert((new, check, place), Suspect { subject: new, ..suspect });
        }
    }

    /// The best witness of each of a tool's suspects.
    pub fn inputs_of(&self, subject: usize) -> impl Iterator<Item = &Input> {
        let own = self.0.values().filter(move |suspect| suspect.subject == subject);
        own.filter_map(|suspect| {
            suspect
                .witnesses
                .first()
                .filter(|it| {
                    it.stands_alone || suspect.severity() > Severity::Low && !suspect.check.loses_server
                })
                .map(|it| &*it.input)
        })
    }

    /// The check and the place of each at medium or above.
    pub fn alarms_of(&self, subject: usize) -> impl Iterator<Item = (&str, &String)> {
        let own =
            self.0.iter().filter(move |((own, ..), it)| *own == subject && it.severity() > Severity::Low);
        own.map(|((_, check, place), _)| (*check, place))
    }

    pub fn into_list(self) -> Vec<Suspect> {
        let found: BTreeMap<_, _> =
            self.0.iter().map(|(key, suspect)| (key.clone(), suspect.severity())).collect();
        let is_implied = |(subject, _, argument): &Key, suspect: &Suspect| {
            let stronger =
                suspect.check.implied_by.and_then(|check| found.get(&(*subject, check, argument.clone())));
            stronger.is_some_and(|severity| *severity != Severity::Low || suspect.severity() <= Severity::Low)
        };
        self.0
            .into_iter()
            .filter(|(key, suspect)| !is_implied(key, suspect))
            .map(|(_, suspect)| suspect)
            .collect()
    }
}
