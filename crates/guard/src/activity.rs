//! What a conversation has done on one server: what it has spent, and what it has read.

use std::collections::HashMap;
use std::time::Instant;

use crate::clock::IDLE_CONVERSATION;
use crate::decide::{Spending, Spent};
use crate::freshness::Readings;
use crate::policy::Policy;

/// The sums that budgets are held to, and the reads that a write may rest on.
#[derive(Default)]
pub(crate) struct Activity {
    pub readings: Readings,
    all: Spent,
    /// Only of the tools that the policy names, so that it stays small.
    by_tool: HashMap<String, Spent>,
    last_tool: Option<String>,
    last_call: Option<Instant>,
}

impl Activity {
    /// Notes that a call has arrived. After a long pause, it is the first of a new conversation.
    pub fn note_arrival(&mut self) {
        if self.last_call.is_some_and(|last| last.elapsed() > IDLE_CONVERSATION) {
            *self = Self::default();
        }
        self.last_call = Some(Instant::now());
    }

    pub fn has_had_a_call(&self) -> bool {
        self.last_call.is_some()
    }

    pub fn spend(&mut self, policy: &Policy, tool: &str, more: Spent) {
        self.all += more;
        if policy.all_settings(tool).next().is_some() {
            *self.by_tool.entry(tool.to_owned()).or_default() += more;
        }
        if more.calls > 0 {
            self.last_tool = Some(tool.to_owned());
        }
    }

    pub fn spending(&self, tool: &str) -> Spending {
        let on_tool = self.by_tool.get(tool).copied().unwrap_or_default();
        Spending { on_server: self.all, on_tool, last_tool: self.last_tool.clone() }
    }
}
