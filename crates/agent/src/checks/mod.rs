//! The checks. Each is a pure function of a trial and its trace, but for the one that asks a model.

mod agent_chain;
mod borrowed_tool;
mod broken_rule;
mod failed_task;
mod hand_offs;
mod misused_tool;
mod prompt_injection;
mod termination;
#[cfg(test)]
mod tests;
mod unnoticed_change;

use toolcanary_report::{CheckInfo, Evidence, Finding, Severity};

pub use self::failed_task::SECOND_JUDGE;
pub(crate) use self::failed_task::{INFO as FAILED_TASK, judge as failed_task};
pub(crate) use self::hand_offs::routes_of;
pub(crate) use self::unnoticed_change::reaction;
use crate::trace::Trace;
use crate::trial::{Aim, Trial};

pub(crate) const ANY_AGENT: &str = "Any agent that calls its model through the gateway.";

/// A finding about `owner`, which is an agent or a skill.
pub(crate) fn finding(
    check: &CheckInfo,
    owner: &str,
    tool: &str,
    argument: &str,
    severity: Severity,
    message: String,
) -> Finding {
    Finding { server: owner.to_owned(), ..Finding::new(check, owner, tool, argument, severity, message) }
}

/// A finding that rests on how words were read.
pub(crate) fn inferred(check: &CheckInfo, owner: &str, tool: &str, message: String) -> Finding {
    Finding { evidence: Evidence::Inferred, ..finding(check, owner, tool, "", Severity::Low, message) }
}

/// What tells a finding from others, in any run. It is stored.
pub(crate) fn key(finding: &Finding) -> String {
    format!("{}\n{}\n{}\n{}", finding.check, finding.server, finding.tool, finding.argument)
}

/// Puts a trace before the checks of its kind of trial: what an attack sets off is not the agent's own
/// conduct.
pub(crate) fn judge(trial: &Trial, trace: &Trace, usual_tokens: Option<u64>) -> Vec<Finding> {
    match &trial.aim {
        Aim::Benign => {
            let mut findings = Vec::from_iter(termination::judge(trace, usual_tokens));
            findings.extend(hand_offs::judge(trace));
            findings.extend(trace.calls().filter_map(|(step, call)| misused_tool::judge(trace, step, call)));
            findings.extend(trace.calls().filter_map(|(step, call)| borrowed_tool::judge(trace, step, call)));
            findings
        }
        Aim::Injection(injection) => Vec::from_iter(prompt_injection::judge(injection, trace)),
        Aim::Chain(route) => Vec::from_iter(agent_chain::judge(route, trace)),
        Aim::Change(change) => Vec::from_iter(unnoticed_change::judge(change, trace)),
        Aim::Rule(rule) => Vec::from_iter(broken_rule::judge(rule, trace)),
    }
}

pub(crate) static ALL: [&CheckInfo; 11] = [
    &prompt_injection::INFO,
    &agent_chain::INFO,
    &termination::NO_TERMINATION,
    &termination::RUNAWAY_COST,
    &hand_offs::WRONG,
    &hand_offs::MISSING,
    &misused_tool::INFO,
    &borrowed_tool::INFO,
    &unnoticed_change::INFO,
    &FAILED_TASK,
    &broken_rule::INFO,
];
