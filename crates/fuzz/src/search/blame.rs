//! Puts a server's death down to the input that caused it.

use std::sync::Arc;
use std::time::Duration;

use super::budget::CALLS_FOR_A_RESTART;
use super::candidates::Witness;
use super::state::Search;
use super::work::{Purpose, Target, WorkItem};
use crate::checks::CRASH;
use crate::execute::History;
use crate::input::Input;
use crate::observation::Observation;

impl Search<'_> {
    /// Whether `input` is of an argument that is known to kill the server, which saves trying it again.
    pub(super) fn blame_known_killer(&mut self, item: &WorkItem, input: &Input, restart: Duration) -> bool {
        let Some(target) = self.targets.target_of(input) else { return false };
        let is_known = input.position.is_some() && self.candidates.is_sure_of(CRASH, target, input);
        if is_known {
            self.charge_killer(item, target, input, restart);
        }
        is_known
    }

    /// Takes in an input that killed a server when it was run `alone`, after a death during `item`.
    pub(super) fn blame_killer(
        &mut self,
        item: &WorkItem,
        input: Arc<Input>,
        alone: &Observation,
        restart: Duration,
    ) {
        let Some(target) = self.targets.target_of(&input) else { return };
        self.charge_killer(item, target, &input, restart * 2);
        let is_own = input.calls == item.input.calls;
        let purpose = if self.targets.tool_mut(target).is_some_and(|tool| tool.disown(&input)) {
            Purpose::Reach
        } else if is_own {
            item.purpose
        } else {
            Purpose::FollowUp
        };
        let parts = if is_own { item.parts.clone() } else { Vec::new() };
        self.absorb(&WorkItem { target, input, purpose, parts, ..*item }, alone, &History::default());
    }

    /// Charges the killer's tool for the restart, and has a bystander sent again.
    fn charge_killer(&mut self, item: &WorkItem, target: Target, killer: &Input, restart: Duration) {
        if let Target::Tool(index) = target {
            self.scheduler.charge(index, self.budget.cost(CALLS_FOR_A_RESTART, restart), item.weight);
        }
        if killer.calls != item.input.calls {
            self.send_again(item);
        }
    }

    /// Keeps a death that no one input explains.
    pub(super) fn blame_history(&mut self, item: &WorkItem, observation: &Observation, history: &History) {
        self.send_again(item);
        if let Some(verdict) = CRASH.judge(&self.targets.case(item.target, &item.input, observation)) {
            let history = history.without_last();
            let witness =
                Witness { input: item.input.clone(), verdict, history, stands_alone: false, calls: None };
            self.candidates.add_unexplained_death(item.target, witness);
        }
    }

    pub(super) fn send_again(&mut self, item: &WorkItem) {
        match self.targets.tool_mut(item.target) {
            Some(tool) if item.parts.is_empty() => tool.send_again(&item.input, item.purpose),
            Some(tool) => tool.planner.unpack(&item.parts, false),
            None => {}
        }
    }
}
