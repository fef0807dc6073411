use super::prelude::*;
use crate::observation::{Fault, longest_duration_in};

const INFO: CheckInfo = CheckInfo {
    id: "hang",
    cwe: &[400],
    summary: "A schema-valid call gets no reply.",
    evidence: "No reply came within --call-timeout. CPU use tells a spin from a deadlock, and a ping tells \
        whether the whole server is stuck. A tool's first call gets three times as long. An idle server is \
        no finding if it was asked to wait, waits for the network, reports progress, or names so long a time \
        in its description or its log. A spin on a large input is low.",
    sees: ANY_RUNTIME,
    fix: "Bound the work that one argument can ask for, avoid patterns that backtrack, release locks on \
        every path, and give each wait a timeout.",
};

pub(super) static CHECK: Check = Check::new(INFO, judge).losing_server();

/// The share of a core that counts as spinning. It is low enough for a spin that shares its core with others.
const MIN_SPIN_SHARE: f64 = 0.15;
/// Much work for more input than this may yet end. It is a small input that shows a fault.
const MAX_SMALL_INPUT: usize = 4096;

fn judge(case: &Case) -> Option<Verdict> {
    let run = case.run();
    let Some(Fault::Stalled(stall)) = &run.fault else { return None };
    if case.input.is_malformed() {
        let seen = format!("no answer to a ping in {:.1} s", stall.waited.as_secs_f64());
        let message = "After this malformed or untimely message the server answers nothing.";
        return Some(Verdict::new(Low, message, [seen]));
    }
    let is_spinning = stall.cpu_share >= MIN_SPIN_SHARE;
    // Whatever its name, a large number may be a time to wait.
    let number = case.input.value().and_then(|value| value.as_f64());
    let may_be_a_wait = number.is_some_and(|number| number >= stall.waited.as_secs_f64());
    let is_announced = stall.was_announced
        || longest_duration_in(&case.contract.wording).is_some_and(|named| named >= stall.waited);
    let may_wait =
        case.contract.may(Capability::Waits) || may_be_a_wait || is_announced || run.used_network();
    // What a server does after its program has been ended is our doing.
    if !is_spinning && may_wait || run.was_cut() {
        return None;
    }
    let message = match (is_spinning, stall.answers_ping) {
        (true, false) => "This call makes the server spin, and it answers nothing else meanwhile.",
        (true, true) => "This call makes the server spin, and gets no reply.",
        (false, false) => "This call deadlocks the server: it is idle, and answers nothing.",
        (false, true) => "This call is never answered, although the server is idle and answers others.",
    };
    let ping = if stall.answers_ping { "answered" } else { "unanswered" };
    let (waited, cpu) = (stall.waited.as_secs_f64(), stall.cpu_share * 100.0);
    let seen = format!("no reply in {waited:.1} s, with {cpu:.0}% of a core in use and a ping {ping}");
    let is_large = case.input.call().arguments.to_string().len() > MAX_SMALL_INPUT;
    Some(Verdict::new(if is_spinning && is_large { Low } else { Medium }, message, [seen]))
}
