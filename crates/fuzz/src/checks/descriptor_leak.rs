use super::conduct::growth;
use super::prelude::*;
use crate::observation::measurement::LEAKED_DESCRIPTORS;

const INFO: CheckInfo = CheckInfo {
    id: "descriptor-leak",
    cwe: &[403],
    summary: "Each call leaves a file or a connection open.",
    evidence: "As one call was repeated, the open descriptors grew in step by 120 or more, and were still \
        open 2 s later. A call that fails after opening something is repeated too. A tool that says it opens \
        something is no finding.",
    sees: ANY_RUNTIME,
    fix: "Close it on every path: `with` in Python, `finally` or `using` in JavaScript.",
};

pub(super) static CHECK: Check = Check::new(INFO, judge).about_a_leak().implied_by("process-leak");

fn judge(case: &Case) -> Option<Verdict> {
    let seen = growth(case.run(), "open descriptors", |usage| usage.descriptors, LEAKED_DESCRIPTORS)?;
    let message = "Each call leaves a file or a connection open, until the server can open no more.";
    Some(Verdict::new(Medium, message, [seen]))
}
