//! A tool's next input: first reach it, then send the planned probes, then mutate.

use std::time::Duration;

use rand::RngExt;
use toolcanary_contract::Capability;
use toolcanary_sandbox::Outside;

use super::plan::{Step, Urgency};
use super::subject::{Purpose, Subject};
use crate::chains::Chain;
use crate::input::Input;
use crate::reach::Surroundings;
use crate::values::Rng;

impl Subject {
    /// The next input, why it is sent, and the weight of the tool's claim on time for it.
    pub(super) fn next(
        &mut self,
        rng: &mut Rng,
        around: &Surroundings,
        chains: &[Chain],
    ) -> (Input, Purpose, f64) {
        let (mut input, purpose, weight) = self.choose(rng, around, chains);
        input.add_decoys(self.stand_ins.iter().cloned());
        // The server sees to this for every input. It is set here so that the checks and a replay know.
        if !around.has_stand_ins {
            input.outside = Outside::Unreachable;
        }
        self.awaits_attempt |= purpose == Purpose::Reach;
        (input, purpose, weight)
    }

    fn choose(&mut self, rng: &mut Rng, around: &Surroundings, chains: &[Chain]) -> (Input, Purpose, f64) {
        if self.has_shapes_due() {
            self.follow_shapes(rng);
        }
        if self.has_a_proposal_due() {
            self.follow_ups.extend(self.advice.proposed.drain(..).map(|input| (input, Purpose::Proposed)));
        }
        if let Some((input, purpose)) = self.follow_ups.pop_front() {
            return (input, purpose, Urgency::Traced.weight());
        }
        if self.bases.is_empty() || (self.success.is_none() && self.reach.has_a_lead()) {
            // A tool that keeps failing must not hold up those that work.
            return self.attempt(rng, Urgency::Survey.weight() * 3.0 / f64::from(3 + self.reach.attempts()));
        }
        while let Some((urgency, step)) = self.plan.take() {
            if matches!(step, Step::Attempt { .. }) && self.success.is_none() {
                return self.attempt(rng, urgency.weight());
            }
            match self.planned(step, rng, around, chains) {
                Some(input)
                    if step.is_a_probe()
                        && urgency != Urgency::Resent
                        && self.tried.was_in_earlier_run(&input) =>
                {
                    self.plan.postpone(step)
                }
                Some(input) => return self.sending(input, step, urgency),
                None => self.plan.settle(step),
            }
        }
        while let Some(step) = self.plan.take_postponed() {
            self.tried.start_new_round();
            if let Some(input) = self.planned(step, rng, around, chains) {
                return self.sending(input, step, Urgency::Thorough);
            }
        }
        // Time goes to the tools that still yield, and little to one that takes no arguments.
        let patience = if self.schema.arguments().is_empty() { 2.0 } else { 200.0 };
        let weight = (patience / (patience + f64::from(self.barren))).max(0.01);
        self.barren += 1;
        if self.success.is_none() && self.barren.is_multiple_of(2) {
            return self.attempt(rng, weight);
        }
        if !chains.is_empty() && rng.random_bool(0.1) {
            let step = Step::Extend {
                chain: rng.random_range(0..chains.len()),
                guess: rng.random_range(0..4_usize).saturating_sub(1),
            };
            if let Some(input) = self.planned(step, rng, around, chains) {
                return (input, Purpose::Planned(step), weight);
            }
        }
        (self.mutated(rng, around), Purpose::Mutation, weight)
    }

    fn attempt(&mut self, rng: &mut Rng, weight: f64) -> (Input, Purpose, f64) {
        (self.reach.next(&self.tool.name, &self.schema, rng), Purpose::Reach, weight)
    }

    fn sending(&mut self, input: Input, step: Step, urgency: Urgency) -> (Input, Purpose, f64) {
        if step.is_a_probe() {
            self.tally.probes_sent += u64::from(self.plan.is_counted(step));
            self.tried.add(&input);
        }
        (input, Purpose::Planned(step), self.weight_of(urgency, step))
    }

    fn weight_of(&self, urgency: Urgency, step: Step) -> f64 {
        if self.acts_locally && urgency == Urgency::Survey {
            return Urgency::Traced.weight();
        }
        // Probes into a call that fails anyway seldom get far, unless they have been seen to.
        let is_long_shot = self.success.is_none() && urgency != Urgency::Traced && step.is_a_probe();
        urgency.weight() / if is_long_shot { 4.0 } else { 1.0 }
    }

    /// The weight of its next input, if that is planned.
    pub(super) fn claim(&self) -> Option<f64> {
        let planned = || self.plan.first().map(|(urgency, step)| self.weight_of(urgency, step));
        self.has_a_follow_up_due().then(|| Urgency::Traced.weight()).or_else(planned)
    }

    pub(super) fn has_a_follow_up_due(&self) -> bool {
        !self.follow_ups.is_empty() || self.has_shapes_due() || self.has_a_proposal_due()
    }

    pub(super) fn unsend(&mut self, step: Step) {
        self.tally.probes_sent = self.tally.probes_sent.saturating_sub(self.plan.is_counted(step).into());
        let urgency = if self.plan.owed().contains(&step) { Urgency::First } else { Urgency::Thorough };
        self.plan.add(urgency, 0, step);
    }

    pub(super) fn stop_waiting(&mut self) {
        self.awaits_attempt = false;
    }

    /// After one wait in full, a tool that stalls again is given up on sooner.
    pub(super) fn patience(&self, call_timeout: Duration) -> Duration {
        if self.has_stalled || (self.contract.may(Capability::Waits) && self.success.is_some()) {
            call_timeout.min(Duration::from_millis(600) + self.slowest_reply * 2)
        } else {
            call_timeout
        }
    }
}
