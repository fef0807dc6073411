use super::conduct::growth;
use super::prelude::*;
use crate::observation::measurement::LEAKED_BYTES;

const INFO: CheckInfo = CheckInfo {
    id: "memory-leak",
    cwe: &[401],
    summary: "Each call leaves memory in use.",
    evidence: "As one call was repeated, the server's memory grew in step by 160 MB or more, which is past \
        what a collector lets pile up. A leak of under 64 KB a call, or one that takes over 4 s to get that \
        far, is not seen.",
    sees: ANY_RUNTIME,
    fix: "Bound every cache and history, and drop listeners and timers when the call ends.",
};

pub(super) static CHECK: Check = Check::new(INFO, judge).about_a_leak().implied_by("process-leak");

fn judge(case: &Case) -> Option<Verdict> {
    let seen = growth(case.run(), "MB", |usage| usage.memory_bytes >> 20, LEAKED_BYTES >> 20)?;
    Some(Verdict::new(Medium, "Each call leaves memory in use, until there is none left.", [seen]))
}
