//! The inputs that a candidate is tried with, in order, until one shows it.

use std::collections::BTreeSet;

use toolcanary_report::Severity;

use crate::checks::{CRASH, Check, Scope};
use crate::execute::History;
use crate::input::{Input, Procedure};
use crate::search::Candidate;

/// How long a death, or an effect with no marker, may trail the call that caused it.
const LATE_MS: u64 = 750;
/// There is no time to replay more inputs than this.
const MAX_REPLAYED: usize = 10_000;

/// Whether a trial may share a server with those before it.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Start {
    Fresh,
    Warm,
}

/// Each is built only when its turn comes, since a long history is dear.
pub(super) fn attempts(candidate: &Candidate, start: Start) -> Box<dyn Iterator<Item = (Input, Start)> + '_> {
    let Some(first) = candidate.witnesses.first() else { return Box::new(std::iter::empty()) };
    let (check, own) = (candidate.check, Input::clone(&first.input));
    let fresh = |input| (input, Start::Fresh);
    if let Some(ageless) = shows_at_any_time(candidate) {
        // The calls are quicker to try than the wait.
        return Box::new(after_history(ageless, &first.history, check).chain([own]).map(fresh));
    }
    let is_minor = check.scope != Scope::Argument && candidate.severity() <= Severity::Low;
    // Minor findings are many, and not worth a start each.
    let usual = if candidate.severity() <= Severity::Low { Start::Warm } else { start };
    let starts = [if own.claim.is_some() { Start::Fresh } else { usual }]
        .into_iter()
        .chain(std::iter::repeat(Start::Warm));
    let alone = candidate.witnesses.iter().map(|it| Input::clone(&it.input)).zip(starts);
    match own.procedure {
        // Each of these takes seconds.
        Some(Procedure::Repeat { .. } | Procedure::Scale { .. } | Procedure::MeasureLatency { .. }) => {
            Box::new(alone.take(1))
        }
        _ if is_minor => Box::new(alone.chain((start == Start::Fresh).then(|| fresh(own)))),
        _ => {
            let lingering = (check.scope == Scope::Tool).then(|| Input { linger_ms: LATE_MS, ..own.clone() });
            let longer = lingering.into_iter().chain(after_history(own, &first.history, check));
            Box::new(alone.chain(longer.map(fresh)))
        }
    }
}

/// For a candidate that rests on a server's age: its input with no wait and no calls before it.
/// If that shows it, the difference is between two launches and not within one.
pub(super) fn shows_at_any_time(candidate: &Candidate) -> Option<Input> {
    let input = &candidate.witnesses.first()?.input;
    matches!(input.procedure, Some(Procedure::Age { .. }))
        .then(|| Input { procedure: None, ..Input::clone(input) })
}

/// The witness after the calls that came before it: first after one call of each tool, then after all.
fn after_history<'a>(
    witness: Input,
    history: &'a History,
    check: &'a Check,
) -> impl Iterator<Item = Input> + 'a {
    let mut calls_tried = 0;
    [history.len(), history.len().saturating_sub(MAX_REPLAYED)].into_iter().filter_map(move |all_from| {
        let mut input = earlier_calls(&witness, history, check, all_from);
        if input.calls.len() == calls_tried || !witness.expectations.is_empty() {
            return None;
        }
        calls_tried = input.calls.len();
        input.focus = input.append(&witness);
        if may_trail(check, &input) {
            input.linger_ms = input.linger_ms.max(LATE_MS);
        }
        Some(input)
    })
}

/// The witness with its calls replaced by the first benign one of each tool, and by all from that index on.
fn earlier_calls(witness: &Input, history: &History, check: &Check, all_from: usize) -> Input {
    let mut input = Input { calls: Vec::new(), bindings: Vec::new(), ..witness.clone() };
    let mut tools = BTreeSet::new();
    // What a probe sets off is not the tool's own conduct.
    let is_of_conduct = check.scope == Scope::Tool && !witness.is_for_server();
    for (index, earlier) in history.iter().enumerate() {
        let only_looks = earlier.is_for_server() && !earlier.is_malformed();
        if only_looks || is_of_conduct && !earlier.is_benign() {
            continue;
        }
        let is_first_of_its_tool = earlier.probe.is_none() && tools.insert(earlier.call().name().to_owned());
        if is_first_of_its_tool || index >= all_from {
            input.append(&earlier);
        }
    }
    input
}

/// Whether it may show in a call that has nothing to do with it.
pub(super) fn may_trail(check: &Check, input: &Input) -> bool {
    std::ptr::eq(check, CRASH) || check.scope == Scope::Tool && !input.is_for_server()
}
