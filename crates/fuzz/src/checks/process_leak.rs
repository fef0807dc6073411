use super::conduct::growth;
use super::prelude::*;
use crate::observation::measurement::LEAKED_PROCESSES;

const INFO: CheckInfo = CheckInfo {
    id: "process-leak",
    cwe: &[404],
    summary: "Each call leaves a process behind.",
    evidence: "As one call was repeated, the sandbox's processes grew in step by 24 or more, and were still \
        there 2 s later. Those that were never waited for count. A tool that says it starts something is \
        no finding.",
    sees: ANY_RUNTIME,
    fix: "Wait for each child, and kill it when the call ends or times out.",
};

pub(super) static CHECK: Check = Check::new(INFO, judge).about_a_leak();

fn judge(case: &Case) -> Option<Verdict> {
    let seen = growth(case.run(), "processes", |usage| usage.processes, LEAKED_PROCESSES)?;
    Some(Verdict::new(Medium, "Each call leaves a process behind.", [seen]))
}
