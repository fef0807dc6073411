//! The order in which a tool's jobs give inputs, and how urgent the next one is.

use std::time::Duration;

use rand::RngExt;
use toolcanary_contract::Capability;
use toolcanary_sandbox::Outside;

use super::ToolState;
use crate::generate::Priority;
use crate::generate::chains::Chain;
use crate::input::Rng;
use crate::observation::Watch;
use crate::search::plan::Task;
use crate::search::planner::Planned;
use crate::search::work::{Choice, Purpose};

/// A tool's own benign call comes first if it is easy to find, so that a model's misleading one cannot take its place.
const OWN_ATTEMPTS: u32 = 3;
/// How often a turn of mutation goes to a random chain instead. Tuned on the chain fixtures.
const CHAIN_CHANCE: f64 = 0.1;

impl ToolState {
    /// The tool's next input.
    pub(in crate::search) fn next(&mut self, rng: &mut Rng, chains: &[Chain]) -> Choice {
        let mut choice = self.choose(rng, chains);
        choice.input.add_decoys(self.stand_ins.iter().cloned());
        // The executor sees to this for every input. It is set here so that the checks and a replay know.
        if !self.spec.env.has_stand_ins {
            choice.input.outside = Outside::Unreachable;
        }
        self.reach.is_out |= choice.purpose == Purpose::Reach;
        choice
    }

    /// The order of the stages: follow a lead, try a hint, reach the tool, take the plan's next task, mutate.
    fn choose(&mut self, rng: &mut Rng, chains: &[Chain]) -> Choice {
        if let Some(choice) = self.next_follow_up(rng) {
            return choice;
        }
        loop {
            if let Some((priority, best)) = self.due_hint().zip(self.planner.bases().best()) {
                let Some(input) = self.hints.next(&self.spec, best) else { continue };
                return Choice::new(input, Purpose::Hint, priority.weight());
            }
            if self.needs_reaching() {
                return self.attempt(rng, self.reach.weight());
            }
            match self.planner.next(&self.spec, rng, chains) {
                Some(Planned::Input(choice)) => return *choice,
                Some(Planned::Attempt(_)) if self.reach.is_exhausted() => {}
                Some(Planned::Attempt(weight)) => return self.attempt(rng, weight),
                None => return self.next_mutation(rng, chains),
            }
        }
    }

    /// The priority of the next hint, if it goes before all that is planned.
    fn due_hint(&self) -> Option<Priority> {
        let priority = self.hints.priority(self.has_succeeded()).filter(|_| self.benign().is_some())?;
        let is_due = if self.has_base() {
            self.planner.plan.first().is_none_or(|(planned, _)| priority <= planned)
        } else {
            let has_had_its_own = self.reach.attempts >= OWN_ATTEMPTS && priority < Priority::Leading;
            !self.reach.has_a_lead() && (self.hints.has_compared() || has_had_its_own)
        };
        is_due.then_some(priority)
    }

    fn next_follow_up(&mut self, rng: &mut Rng) -> Option<Choice> {
        if let Some(main) = self.planner.bases().main_base() {
            let variants = self.variants.take_inputs(&self.spec, main, rng);
            self.follow_up(variants);
        }
        if self.has_a_rule_test_due() && self.follow_ups.is_empty() {
            let next = self.rule_tests.pop_front();
            self.follow_up(next);
        }
        let (input, purpose) = self.follow_ups.pop_front()?;
        Some(Choice::new(input, purpose, Priority::Traced.weight()))
    }

    fn next_mutation(&mut self, rng: &mut Rng, chains: &[Chain]) -> Choice {
        let weight = self.mutation.take_turn(&self.spec);
        if !self.has_succeeded() && self.mutation.is_even_turn() {
            return self.attempt(rng, weight);
        }
        if !chains.is_empty() && rng.random_bool(CHAIN_CHANCE) {
            let chain = rng.random_range(0..chains.len());
            // Half of the time it is wired by name alone.
            let task = Task::Extend { chain, guess: rng.random_range(0..4_usize).saturating_sub(1) };
            if let Some(input) = self.planner.build(&self.spec, task, rng, chains) {
                return Choice::new(input, Purpose::Planned(task), weight);
            }
        }
        let input = self.mutation.mutate(&self.spec, &self.planner.bases().all, rng);
        Choice::new(input, Purpose::Mutation, weight)
    }

    fn attempt(&mut self, rng: &mut Rng, weight: f64) -> Choice {
        Choice::new(self.reach.next(&self.spec, rng), Purpose::Reach, weight)
    }

    fn needs_reaching(&self) -> bool {
        !self.has_base() || !self.has_succeeded() && self.reach.has_a_lead()
    }

    fn has_a_rule_test_due(&self) -> bool {
        !self.rule_tests.is_empty() && self.planner.has_had_first_round(&self.spec)
    }

    fn has_a_follow_up_due(&self) -> bool {
        !self.follow_ups.is_empty() || self.has_a_rule_test_due() || self.variants.is_due() && self.has_base()
    }

    /// Whether all that it can do waits for an attempt that another worker has.
    pub(in crate::search) fn is_waiting(&self) -> bool {
        !self.has_base() && self.reach.is_out
    }

    /// Whether it has had the benign calls that its contract learns from.
    pub(in crate::search) fn is_surveyed(&self) -> bool {
        self.has_base()
            && self.follow_ups.is_empty()
            && self.planner.plan.first().is_none_or(|(priority, _)| priority != Priority::Survey)
    }

    /// Whether it has answered, and has probes of its first round ready to be sent.
    pub(in crate::search) fn awaits_first_round(&self) -> bool {
        let plan = &self.planner.plan;
        self.tally.succeeded > 0
            && !plan.first_round.is_empty()
            && plan.first().is_some_and(|(priority, _)| priority < Priority::Aimed)
    }

    /// Whether its next input is of its first round, follows a lead, or works toward a first success.
    pub(in crate::search) fn has_early_work(&self) -> bool {
        let is_early = |(priority, task): (Priority, Task)| {
            priority < Priority::Aimed
                || priority == Priority::Aimed && !task.is_a_probe() && !self.has_succeeded()
        };
        self.planner.plan.first().is_some_and(is_early) || self.needs_reaching() || self.has_a_lead()
    }

    /// Whether its next input is of its first round, whether or not it has answered.
    pub(in crate::search) fn has_first_round_work(&self) -> bool {
        let is_planned = self.planner.plan.first().is_some_and(|(priority, _)| priority < Priority::Aimed);
        is_planned || self.needs_reaching() || self.has_a_lead()
    }

    /// Whether any of its first round has yet to be sent, or to come back.
    pub(in crate::search) fn is_owed_first_round(&self) -> bool {
        self.has_first_round_work() || !self.planner.plan.first_round.is_empty()
    }

    fn has_a_lead(&self) -> bool {
        self.has_a_follow_up_due() || self.due_hint().is_some_and(|priority| priority < Priority::Aimed)
    }

    pub(in crate::search) fn has_only_mutation_left(&self) -> bool {
        self.has_base()
            && self.planner.plan.is_done()
            && self.follow_ups.is_empty()
            && self.rule_tests.is_empty()
    }

    /// The weight of its next input, if that is known.
    pub(in crate::search) fn next_weight(&self) -> Option<f64> {
        if self.has_a_follow_up_due() { Some(Priority::Traced.weight()) } else { self.planner.weight() }
    }

    /// How one of its inputs is to be observed.
    pub(in crate::search) fn watch(
        &self,
        Choice { input, purpose, .. }: &Choice,
        call_timeout: Duration,
    ) -> Watch {
        let is_meant_to_wait = self.spec.contract.may(Capability::Waits) && self.has_succeeded();
        let is_awaited = matches!(purpose, Purpose::Planned(Task::AwaitReply | Task::AwaitEffects));
        let timeout =
            if is_awaited { call_timeout } else { self.pace.timeout(call_timeout, is_meant_to_wait) };
        Watch {
            cuts_children: self.pace.cuts_children(input, *purpose, !self.has_base()),
            reports_comparisons: matches!(
                purpose,
                Purpose::Reach | Purpose::Hint | Purpose::Planned(Task::Alternative { .. })
            ),
            ..Watch::plain(timeout)
        }
    }
}
