//! The inputs that a suspect is tried with, in order, until one shows it.

use std::collections::BTreeSet;

use toolcanary_report::Severity;

use super::examiner::Start;
use crate::checks::{CRASH, Check, Scope};
use crate::input::{Input, Procedure};
use crate::search::Suspect;
use crate::server::History;

/// How long a death, or an effect with no marker, may trail the call that caused it.
const LATE_MS: u64 = 750;
/// There is no time to replay more.
const LONGEST_REPLAY: usize = 10_000;

pub(super) fn attempts(suspect: &Suspect, start: Start) -> Box<dyn Iterator<Item = (Input, Start)> + '_> {
    let (check, Some(first)) = (suspect.check, suspect.witnesses.first()) else {
        return Box::new(std::iter::empty());
    };
    let fresh = |input| (input, Start::Fresh);
    let own = Input::clone(&first.input);
    if let Some(ageless) = shows_at_any_time(suspect) {
        // The calls are quicker to try than the wait.
        return Box::new(after_history(ageless, &first.history, check).chain([own]).map(fresh));
    }
    // A server's minor habits are many, and not worth a start each.
    let is_minor = check.scope != Scope::Argument && suspect.severity() <= Severity::Low;
    let starts =
        [if is_minor { Start::Warm } else { start }].into_iter().chain(std::iter::repeat(Start::Warm));
    let alone = suspect.witnesses.iter().map(|it| Input::clone(&it.input)).zip(starts);
    match own.procedure {
        // Each of these takes seconds.
        Some(Procedure::Repeat { .. } | Procedure::Scale { .. } | Procedure::Pace { .. }) => {
            Box::new(alone.take(1))
        }
        _ if is_minor => Box::new(alone.chain((start == Start::Fresh).then(|| fresh(own)))),
        _ => {
            let lingering = (check.scope == Scope::Tool).then(|| Input { linger_ms: LATE_MS, ..own.clone() });
            Box::new(
                alone
                    .chain(lingering.into_iter().chain(after_history(own, &first.history, check)).map(fresh)),
            )
        }
    }
}

/// For a suspect that rests on a server's age: its input with no wait and no calls before it.
/// If that shows it, the difference is between two launches and not within one.
pub(super) fn shows_at_any_time(suspect: &Suspect) -> Option<Input> {
    let input = &suspect.witnesses.first()?.input;
    matches!(input.procedure, Some(Procedure::Age { .. }))
        .then(|| Input { procedure: None, ..Input::clone(input) })
}

/// The witness after the calls that came before it: first a few likely ones, then all. Each is built when its turn comes.
fn after_history<'a>(
    witness: Input,
    history: &'a History,
    check: &'a Check,
) -> impl Iterator<Item = Input> + 'a {
    let mut tried = 0;
    [true, false].into_iter().filter_map(move |likely_only| {
        // What a probe sets off is not the tool's own conduct.
        let counts = |it: &Input| {
            (!it.is_for_whole() || it.is_odd_message())
                && (check.scope != Scope::Tool || witness.is_for_whole() || it.is_benign())
        };
        let mut input = Input { calls: Vec::new(), bindings: Vec::new(), ..witness.clone() };
        let (mut tools, oldest) = (BTreeSet::new(), history.len().saturating_sub(LONGEST_REPLAY));
        for (index, earlier) in history.iter().enumerate().filter(|(_, earlier)| counts(earlier)) {
            let is_first_of_its_tool = earlier.probe.is_none() && tools.insert(earlier.call().tool.clone());
            if is_first_of_its_tool || !likely_only && index >= oldest {
                input.append(&earlier);
            }
        }
        if std::mem::replace(&mut tried, input.calls.len()) == input.calls.len()
            || !witness.expectations.is_empty()
        {
            return None;
        }
        input.focus = input.append(&witness);
        if may_trail(check, &input) {
            input.linger_ms = input.linger_ms.max(LATE_MS);
        }
        Some(input)
    })
}

/// Whether it may show in a call that has nothing to do with it.
pub(super) fn may_trail(check: &Check, input: &Input) -> bool {
    std::ptr::eq(check, CRASH) || check.scope == Scope::Tool && !input.is_for_whole()
}
