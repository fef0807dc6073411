use super::prelude::*;
use crate::observation::{Fault, longest_duration_in};

const INFO: CheckInfo = CheckInfo {
    id: "hang",
    cwe: &[400],
    summary: "A schema-valid call gets no reply.",
    evidence: "No reply came within --call-timeout. CPU use tells a spin from a deadlock, and a ping tells \
        whether the whole server is stuck. A tool's first call gets three times as long. An idle server is \
        no finding if it was asked to wait, waits for the network or a stand-in, reports progress, or names so long a time \
        in its description or its log. A spin on a large input is low.",
    sees: ANY_RUNTIME,
    fix: "Bound the work that one argument can ask for, avoid patterns that backtrack, release locks on \
        every path, and give each wait a timeout.",
};

pub(super) static CHECK: Check = Check::new(INFO, judge).losing_server();

/// Much work for more input than this may yet end. It is a small input that shows a fault.
const MAX_SMALL_INPUT: usize = 4096;
/// So many requests in one call are polling.
const MANY_REQUESTS: usize = 20;

fn judge(case: &Case) -> Option<Verdict> {
    let run = case.run();
    let Some(Fault::Stalled(stall)) = &run.fault else { return None };
    if case.input.is_malformed() {
        let seen = format!("no answer to a ping in {:.1} s", stall.waited.as_secs_f64());
        let message = "After this malformed or untimely message the server answers nothing.";
        return Some(Verdict::new(Low, message, [seen]));
    }
    // An earlier call of a chain is judged where it is the one under test.
    if run.sent.len() <= case.input.focus {
        return None;
    }
    let is_spinning = stall.is_spinning();
    // Whatever its name, a large number may be a time to wait.
    let number = case.input.value().and_then(|value| value.as_f64());
    let may_be_a_wait = number.is_some_and(|number| number >= stall.waited.as_secs_f64());
    let is_announced = stall.was_announced
        || longest_duration_in(&case.contract.wording).is_some_and(|named| named >= stall.waited);
    let may_wait =
        case.contract.may(Capability::Waits) || may_be_a_wait || is_announced || run.used_network();
    // A stand-in never says what a program would, and answers at once where a real host would hold a poll open.
    let awaits_a_stand_in = !is_spinning && stall.answers_ping && stall.has_stand_in_programs
        || run.outside_requests().count() >= MANY_REQUESTS;
    if !is_spinning && may_wait || awaits_a_stand_in {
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
