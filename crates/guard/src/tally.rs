//! What a conversation has spent on one server, and which tool it called last.

use std::collections::HashMap;
use std::time::Duration;

use crate::decision::Decision;
use crate::policy::{Budget, Policy, Protection};

#[derive(Clone, Copy, Default)]
pub(crate) struct Spent {
    pub calls: u64,
    pub bytes: u64,
    pub time: Duration,
}

#[derive(Default)]
pub(crate) struct Tally {
    all: Spent,
    /// Only of the tools that the policy names, so that it stays small.
    by_tool: HashMap<String, Spent>,
    last_tool: Option<String>,
}

impl Tally {
    pub fn add(&mut self, policy: &Policy, tool: &str, more: Spent) {
        let own = policy.all_settings(tool).next().map(|_| self.by_tool.entry(tool.to_owned()).or_default());
        for spent in own.into_iter().chain([&mut self.all]) {
            *spent = Spent {
                calls: spent.calls + more.calls,
                bytes: spent.bytes + more.bytes,
                time: spent.time + more.time,
            };
        }
        if more.calls > 0 {
            self.last_tool = Some(tool.to_owned());
        }
    }

    /// `bytes` are those of the call's own arguments.
    pub fn judge(&self, policy: &Policy, tool: &str, bytes: u64) -> Decision {
        let own = self.by_tool.get(tool).copied().unwrap_or_default();
        let mut budgets = policy
            .budgets()
            .map(|it| (it, self.all, "this server"))
            .chain(policy.all_settings(tool).map(|it| (&it.budget, own, tool)));
        let mut decision = policy.protect(Protection::OverBudget, tool, || {
            budgets.find_map(|(budget, spent, whose)| {
                Some(format!("the budget of {} for {whose} is spent", exceeded(budget, spent, bytes)?))
            })
        });
        decision.tighten(policy.protect(Protection::NewSequences, tool, || {
            let last = self.last_tool.as_ref().filter(|last| *last != tool)?;
            let is_new = policy
                .all_settings(tool)
                .filter_map(|it| it.after.as_ref())
                .any(|known| !known.contains(last));
            is_new.then(|| format!("{tool} has not been seen to follow {last}"))
        }));
        decision
    }
}

fn exceeded(budget: &Budget, spent: Spent, bytes: u64) -> Option<String> {
    let calls = budget.calls.filter(|most| spent.calls >= *most).map(|most| format!("{most} calls"));
    let bytes = budget.bytes.filter(|most| spent.bytes + bytes > *most).map(|most| format!("{most} bytes"));
    calls.or(bytes).or_else(|| {
        budget
            .time
            .filter(|most| spent.time >= *most)
            .map(|most| humantime::format_duration(most).to_string())
    })
}
