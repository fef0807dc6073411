//! What the checks have reported so far, one entry for each check, tool and argument.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use toolcanary_report::Severity;

use super::work::Target;
use crate::checks::{CRASH, Check, Verdict, WayOfDying};
use crate::execute::History;
use crate::input::Input;

/// Spares, in case the first does not repeat.
const MAX_WITNESSES: usize = 3;
/// Each takes a long replay in triage.
const MAX_UNEXPLAINED_DEATHS: usize = 4;

/// A flaw that the search has seen, and that triage has yet to confirm.
pub(crate) struct Candidate {
    pub check: &'static Check,
    pub target: Target,
    /// The gravest first.
    pub witnesses: Vec<Witness>,
    /// How many calls its tool had had when it was first seen as an alarm, or if it is none, at all.
    pub seen_at_call: Option<u64>,
    /// How gravely it has shown with an input that owes nothing to a model.
    pub unaided: Option<Severity>,
}

/// One input that showed a candidate.
#[derive(Clone)]
pub(crate) struct Witness {
    pub input: Arc<Input>,
    pub verdict: Verdict,
    /// The inputs that the same server ran before it.
    pub history: History,
    /// Whether it is sure enough to be reported even if the run ends before it is confirmed.
    pub stands_alone: bool,
    /// How many calls its tool had had by then.
    pub calls: Option<u64>,
}

impl Candidate {
    pub fn severity(&self) -> Severity {
        self.witnesses.first().map_or(Severity::Info, |witness| witness.verdict.severity)
    }
}

/// The target, the check and the argument.
type Key = (Target, &'static str, String);

fn key(check: &Check, target: Target, input: &Input) -> Key {
    let place = if input.is_for_server() { input.call().name().to_owned() } else { check.place(input) };
    (target, check.info.id, place)
}

/// The candidates of a whole search.
#[derive(Default)]
pub(crate) struct Candidates {
    all: BTreeMap<Key, Candidate>,
    ways_of_dying: HashSet<WayOfDying>,
}

impl Candidates {
    pub fn len(&self) -> usize {
        self.all.len()
    }

    /// Whether another witness with that verdict would be kept.
    pub fn wants(&self, check: &'static Check, target: Target, input: &Input, verdict: &Verdict) -> bool {
        let known = self.all.get(&key(check, target, input));
        known.is_none_or(|candidate| {
            candidate.witnesses.len() < MAX_WITNESSES
                || candidate.witnesses.iter().all(|it| verdict.gravity() > it.verdict.gravity())
        })
    }

    pub fn has_any_of(&self, check: &Check) -> bool {
        self.all.keys().any(|(_, id, _)| *id == check.info.id)
    }

    pub fn severity_of(&self, check: &'static Check, target: Target, input: &Input) -> Severity {
        self.all.get(&key(check, target, input)).map_or(Severity::Info, Candidate::severity)
    }

    pub fn is_sure_of(&self, check: &'static Check, target: Target, input: &Input) -> bool {
        let known = self.all.get(&key(check, target, input));
        known.is_some_and(|candidate| candidate.witnesses.iter().any(|witness| witness.stands_alone))
    }

    /// Returns how many witnesses it now has.
    pub fn add(&mut self, check: &'static Check, target: Target, witness: Witness) -> usize {
        let key = key(check, target, &witness.input);
        let new =
            Candidate { check, target, witnesses: Vec::new(), seen_at_call: witness.calls, unaided: None };
        let candidate = self.all.entry(key).or_insert(new);
        if candidate.severity() <= Severity::Low && witness.verdict.severity > Severity::Low {
            candidate.seen_at_call = witness.calls;
        }
        let witnesses = &mut candidate.witnesses;
        witnesses.push(witness);
        witnesses.sort_by_key(|witness| std::cmp::Reverse((witness.verdict.gravity(), witness.stands_alone)));
        witnesses.truncate(MAX_WITNESSES);
        witnesses.len()
    }

    pub fn note_unaided(&mut self, check: &'static Check, target: Target, input: &Input, severity: Severity) {
        if let Some(candidate) = self.all.get_mut(&key(check, target, input)) {
            candidate.unaided = candidate.unaided.max(Some(severity));
        }
    }

    /// Keeps a death that no one input explains, once for each way of dying.
    pub fn add_unexplained_death(&mut self, target: Target, witness: Witness) {
        if self.ways_of_dying.len() < MAX_UNEXPLAINED_DEATHS
            && self.ways_of_dying.insert(witness.verdict.way_of_dying())
        {
            self.add(CRASH, target, witness);
        }
    }

    fn of_tool(&self, tool: usize) -> impl Iterator<Item = (&Key, &Candidate)> {
        self.all.iter().filter(move |(_, candidate)| candidate.target == Target::Tool(tool))
    }

    /// The best witness of each of a tool's candidates, where that is worth sending again.
    pub fn inputs_of(&self, tool: usize) -> impl Iterator<Item = &Input> {
        self.of_tool(tool).filter_map(|(_, candidate)| {
            let best = candidate.witnesses.first()?;
            let is_cheap_alarm = candidate.severity() > Severity::Low && !candidate.check.loses_server;
            (best.stands_alone || is_cheap_alarm).then_some(&*best.input)
        })
    }

    /// The check and the place of each of a tool's candidates at medium or above.
    pub fn alarms_of(&self, tool: usize) -> Vec<String> {
        let alarms = self.of_tool(tool).filter(|(_, candidate)| candidate.severity() > Severity::Low);
        alarms.map(|((_, check, place), _)| format!("{check} {place}").trim().to_owned()).collect()
    }

    /// All but those that a finding of another check at the same place leaves nothing to add to.
    pub fn into_list(mut self) -> Vec<Candidate> {
        let found: BTreeMap<_, _> =
            self.all.iter().map(|(key, candidate)| (key.clone(), candidate.severity())).collect();
        let is_implied = |(target, _, argument): &Key, candidate: &Candidate| {
            let stronger =
                candidate.check.implied_by.and_then(|check| found.get(&(*target, check, argument.clone())));
            stronger
                .is_some_and(|severity| *severity != Severity::Low || candidate.severity() <= Severity::Low)
        };
        self.all.retain(|key, candidate| !is_implied(key, candidate));
        self.all.into_values().collect()
    }
}
