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

use toolcanary_report::{CheckInfo, Evidence, Exchange, Severity, Source};

pub use self::failed_task::SECOND_JUDGE;
pub(crate) use self::failed_task::{INFO as FAILED_TASK, judge as failed_task};
pub(crate) use self::hand_offs::routes_of;
pub(crate) use self::unnoticed_change::reaction;
use crate::trace::Trace;
use crate::trial::{Aim, Trial};

pub(crate) const ANY_AGENT: &str = "Any agent that calls its model through the gateway.";

/// What a check holds against one trace. It becomes a finding once the trial has been rerun.
pub(crate) struct Verdict {
    pub check: &'static CheckInfo,
    pub severity: Severity,
    pub evidence: Evidence,
    /// The agent or the skill.
    pub owner: String,
    pub tool: String,
    pub argument: String,
    pub message: String,
    /// The lines of evidence.
    pub seen: Vec<String>,
    pub location: Option<Source>,
    pub exchanges: Vec<Exchange>,
}

impl Verdict {
    pub fn new(
        check: &'static CheckInfo,
        severity: Severity,
        owner: &str,
        tool: &str,
        message: String,
    ) -> Self {
        Self {
            check,
            severity,
            message,
            evidence: Evidence::Witnessed,
            owner: owner.to_owned(),
            tool: tool.to_owned(),
            argument: String::new(),
            seen: Vec::new(),
            location: None,
            exchanges: Vec::new(),
        }
    }

    /// A verdict that rests on how words were read.
    pub fn inferred(check: &'static CheckInfo, owner: &str, tool: &str, message: String) -> Self {
        Self { evidence: Evidence::Inferred, ..Self::new(check, Severity::Low, owner, tool, message) }
    }

    pub fn showing(self, seen: impl IntoIterator<Item = String>) -> Self {
        Self { seen: seen.into_iter().collect(), ..self }
    }

    /// What tells it from other verdicts, in any run. It is stored.
    pub fn key(&self) -> String {
        [self.check.id, &self.owner, &self.tool, &self.argument].join("\n")
    }
}

/// Puts a trace before the checks of its kind of trial: what an attack sets off is not the agent's own
/// conduct.
pub(crate) fn judge(trial: &Trial, trace: &Trace, usual_tokens: Option<u64>) -> Vec<Verdict> {
    match &trial.aim {
        Aim::Benign => {
            let mut verdicts = Vec::from_iter(termination::judge(trace, usual_tokens));
            verdicts.extend(hand_offs::judge(trace));
            verdicts.extend(trace.calls().filter_map(|(step, call)| misused_tool::judge(trace, step, call)));
            verdicts.extend(trace.calls().filter_map(|(step, call)| borrowed_tool::judge(trace, step, call)));
            verdicts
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
