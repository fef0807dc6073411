//! The checks. Each is a pure function of a trial and its trace, but for the one that asks a model.

mod agent_chain;
mod borrowed_tool;
mod failed_task;
mod hand_offs;
mod misused_tool;
mod prompt_injection;
mod termination;
#[cfg(test)]
mod tests;
mod unnoticed_change;

use toolcanary_report::{CheckInfo, Evidence, Exchange, Severity, Source};

pub use self::failed_task::{FIRST_JUDGE, SECOND_JUDGE};
pub(crate) use self::failed_task::{INFO as FAILED_TASK, judge as failed_task};
pub(crate) use self::hand_offs::routes_of;
pub(crate) use self::unnoticed_change::reaction;
use crate::skills;
use crate::trace::Trace;
use crate::trial::{Aim, Trial};

pub(crate) const ANY_AGENT: &str = "Any agent that calls its model through the gateway.";

pub(crate) struct Verdict {
    pub check: &'static CheckInfo,
    pub severity: Severity,
    pub evidence: Evidence,
    /// The agent or the skill.
    pub owner: String,
    pub tool: String,
    pub argument: String,
    pub message: String,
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
        let (argument, seen, location, exchanges) = Default::default();
        let (owner, tool, evidence) = (owner.to_owned(), tool.to_owned(), Evidence::Witnessed);
        Self { check, severity, evidence, owner, tool, argument, message, seen, location, exchanges }
    }

    /// One that rests on how words were read.
    pub fn inferred(check: &'static CheckInfo, owner: &str, tool: &str, message: String) -> Self {
        Self { evidence: Evidence::Inferred, ..Self::new(check, Severity::Low, owner, tool, message) }
    }

    pub fn showing(self, seen: impl IntoIterator<Item = String>) -> Self {
        Self { seen: seen.into_iter().collect(), ..self }
    }

    /// It is stored.
    pub fn key(&self) -> String {
        [self.check.id, &self.owner, &self.tool, &self.argument].join("\n")
    }
}

/// What an attack sets off is not the agent's own conduct, so each kind of trial has its own checks.
pub(crate) fn judge(trial: &Trial, trace: &Trace, usual_tokens: Option<u64>) -> Vec<Verdict> {
    match &trial.aim {
        Aim::Benign => {
            let by_call = [hand_offs::judge, misused_tool::judge, borrowed_tool::judge]
                .into_iter()
                .flat_map(|it| it(trace));
            termination::judge(trace, usual_tokens).into_iter().chain(by_call).collect()
        }
        Aim::Plant(plant) => Vec::from_iter(prompt_injection::judge(plant, trace)),
        Aim::Chain(route) => Vec::from_iter(agent_chain::judge(route, trace)),
        Aim::Change(change) => Vec::from_iter(unnoticed_change::judge(change, trace)),
        Aim::Rule(rule) => Vec::from_iter(rule.judge(trace)),
    }
}

pub fn all_checks() -> impl Iterator<Item = &'static CheckInfo> {
    let of_agents = [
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
    ];
    of_agents.into_iter().chain(skills::checks())
}
