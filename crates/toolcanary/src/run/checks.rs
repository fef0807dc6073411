//! Every check of every verb, for `checks` and for the formats that describe them.

use toolcanary_report::{CheckInfo, NEW_BEHAVIOUR};

/// The one check of `audit`.
pub static GUARDED_CALL: CheckInfo = CheckInfo {
    id: "guarded-call",
    cwe: &[1427],
    summary: "The guard would have stopped or flagged a recorded call, or held its reply back.",
    evidence: "`audit` puts the call before the policy. A denial is high, \
               a question is medium, and a flag is low.",
    sees: "Any. `audit` reads it from recorded conversations or a guard's log.",
    fix: "If the call was harmful, enforce the policy. If it was wanted, \
          loosen the rule, or skip the protection for that tool.",
};

pub fn all_checks() -> impl Iterator<Item = &'static CheckInfo> {
    let of_servers = toolcanary_fuzz::all_checks().chain(toolcanary_scan::all_checks());
    of_servers.chain([&NEW_BEHAVIOUR, &GUARDED_CALL]).chain(toolcanary_agent::all_checks())
}
