use toolcanary_contract::Capability;
use toolcanary_report::{CheckInfo, Severity};

use super::{ANY_RUNTIME, Case, Check, Verdict};
use crate::observation::Fault;

const INFO: CheckInfo = CheckInfo {
    id: "hang",
    cwe: &[400],
    summary: "A schema-valid call gets no reply.",
    evidence: "No reply came within --call-timeout. CPU use tells a spin from a deadlock, and a ping tells \
               whether the whole server is stuck. An idle server that was asked to wait, or that waits for the \
               network, is no finding, and a spin on a large input is low.",
    sees: ANY_RUNTIME,
    fix: "Bound the work that one argument can ask for, avoid patterns that backtrack, release locks on every \
          path, and give each wait a timeout.",
};

pub(super) static CHECK: Check =
    Check::new(INFO, judge).excused_by(&[Capability::RunsAnything]).losing_server();

/// Low enough for a spin that shares its core with others.
const SPINNING: f64 = 0.15;
const LARGE_INPUT: usize = 4096;

fn judge(case: &Case) -> Option<Verdict> {
    let run = &case.observation.run;
    let Some(Fault::Stalled(stall)) = &run.fault else { return None };
    if case.input.is_malformed() {
        let seen = format!("no answer to a ping in {:.1} s", stall.waited.as_secs_f64());
        return Some(Verdict::new(
            Severity::Low,
            "After this malformed or untimely message the server answers nothing.",
            [seen],
        ));
    }
    let is_spinning = stall.cpu_share >= SPINNING;
    // Whatever its name, a large number may be a time to wait.
    let value = case.input.position.as_ref().and_then(|position| position.read(&case.input.call().arguments));
    let may_be_a_wait =
        value.and_then(|value| value.as_f64()).is_some_and(|number| number >= stall.waited.as_secs_f64());
    if !is_spinning && (case.contract.may(Capability::Waits) || may_be_a_wait || run.used_network()) {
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
    // Much work for much input may yet end; it is a small input that shows a fault.
    let is_large = case.input.call().arguments.to_string().len() > LARGE_INPUT;
    Some(Verdict::new(
        if is_spinning && is_large { Severity::Low } else { Severity::Medium },
        message,
        [seen],
    ))
}
