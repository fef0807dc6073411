//! The inputs that a suspect is tried with, in order, until one shows it.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use toolcanary_report::Severity;

use super::examiner::Start;
use crate::checks::{CRASH, Check, Scope};
use crate::input::{Input, Procedure};
use crate::search::{Suspect, Witness};

/// How long a death, or an effect with no marker, may trail the call that caused it.
const LATE_MS: u64 = 750;

pub(super) fn attempts(suspect: &Suspect, start: Start) -> Vec<(Input, Start)> {
    let (check, Some(first)) = (suspect.check, suspect.witnesses.first()) else { return Vec::new() };
    let fresh = |input| (input, Start::Fresh);
    let own = Input::clone(&first.input);
    if let Some(ageless) = shows_at_any_time(suspect) {
        // The calls are quicker to try than the wait.
        let after_calls = histories(&Witness { input: Arc::new(ageless), ..first.clone() }, check);
        return after_calls.into_iter().chain([own]).map(fresh).collect();
    }
    // A server's minor habits are many, and not worth a start each.
    let is_minor = check.scope != Scope::Argument && suspect.severity() <= Severity::Low;
    let starts =
        [if is_minor { Start::Warm } else { start }].into_iter().chain(std::iter::repeat(Start::Warm));
    let mut attempts: Vec<_> =
        suspect.witnesses.iter().map(|it| Input::clone(&it.input)).zip(starts).collect();
    match own.procedure {
        // Each of these takes seconds.
        Some(Procedure::Repeat { .. } | Procedure::Scale { .. } | Procedure::Pace { .. }) => {
            attempts.truncate(1)
        }
        _ if is_minor => attempts.extend((start == Start::Fresh).then(|| fresh(own))),
        _ => {
            attempts.extend((check.scope == Scope::Tool).then(|| fresh(Input { linger_ms: LATE_MS, ..own })));
            attempts.extend(histories(first, check).into_iter().map(fresh));
        }
    }
    attempts
}

/// For a suspect that rests on a server's age: its input with no wait and no calls before it.
/// If that shows it, the difference is between two launches and not within one.
pub(super) fn shows_at_any_time(suspect: &Suspect) -> Option<Input> {
    let input = &suspect.witnesses.first()?.input;
    matches!(input.procedure, Some(Procedure::Age { .. }))
        .then(|| Input { procedure: None, ..Input::clone(input) })
}

/// The witness after the calls that came before it: first a few likely ones, then all.
fn histories(witness: &Witness, check: &Check) -> Vec<Input> {
    // What a probe sets off is not the tool's own conduct.
    let counts = |it: &&Arc<Input>| {
        (!it.is_for_whole() || it.is_odd_message())
            && (check.scope != Scope::Tool || witness.input.is_for_whole() || it.is_benign())
    };
    let all: Vec<&Arc<Input>> = witness.history.iter().filter(counts).collect();
    let mut firsts = BTreeMap::new();
    for (index, earlier) in all.iter().enumerate().filter(|(_, earlier)| earlier.probe.is_none()) {
        firsts.entry(&earlier.call().tool).or_insert(index);
    }
    let likely = firsts.into_values().collect::<BTreeSet<_>>().into_iter().map(|index| all[index]).collect();
    let mut choices = vec![likely, all];
    choices.dedup();
    let after = |earlier: Vec<&Arc<Input>>| {
        let mut input = Input { calls: Vec::new(), bindings: Vec::new(), ..Input::clone(&witness.input) };
        earlier.iter().for_each(|earlier| _ = input.append(earlier));
        input.focus = input.append(&witness.input);
        if may_trail(check, &input) {
            input.linger_ms = input.linger_ms.max(LATE_MS);
        }
        input
    };
    choices
        .into_iter()
        .filter(|earlier| !earlier.is_empty() && witness.input.expectations.is_empty())
        .map(after)
        .collect()
}

/// Whether it may show in a call that has nothing to do with it.
pub(super) fn may_trail(check: &Check, input: &Input) -> bool {
    std::ptr::eq(check, CRASH) || check.scope == Scope::Tool && !input.is_for_whole()
}
