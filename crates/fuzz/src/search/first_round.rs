//! The probes without which a tool does not count as tested.
//!
//! A tool's first round is the probes for each sink that one of its arguments was seen to reach, the first probe of
//! every family for each text, one edge value for each other argument, the values that its contract names, and a look
//! at what a call sets going. Every run sends it anew, since the server may have changed since the corpus was saved.

use rand::SeedableRng;

use super::plan::Urgency;
use super::{Search, Subject};
use crate::reach::Surroundings;
use crate::values::Rng;

/// The share of the budget for which all else waits for the first rounds. One slow tool must not take all of it.
const MAX_EXCLUSIVE_SHARE: f64 = 0.9;

impl Subject {
    pub(super) fn has_had_first_round(&self, around: &Surroundings) -> bool {
        let mut rng = Rng::seed_from_u64(0);
        let applies = |step| self.planned(step, &mut rng, around, &[]).is_some();
        !self.bases.is_empty() && !self.plan.owed().iter().copied().any(applies)
    }

    /// Whether it has answered, and has probes of its first round ready to be sent.
    fn awaits_first_round(&self) -> bool {
        self.tally.succeeded > 0
            && !self.plan.owed().is_empty()
            && self.plan.first().is_some_and(|(urgency, _)| urgency < Urgency::Aimed)
    }

    /// Whether its next input is of its first round, follows a lead, or works toward a first success.
    pub(super) fn has_early_work(&self) -> bool {
        let is_unreached = self.success.is_none();
        let is_early = self.plan.first().is_some_and(|(urgency, step)| {
            urgency < Urgency::Aimed || (is_unreached && urgency == Urgency::Aimed && !step.is_a_probe())
        });
        is_early
            || self.bases.is_empty()
            || self.has_a_follow_up_due()
            || (is_unreached && self.reach.has_a_lead())
    }
}

impl Search<'_> {
    pub(super) fn has_first_rounds_left(&self) -> bool {
        self.tools().any(Subject::awaits_first_round)
    }

    /// Whether only the tools with early work may have a turn.
    pub(super) fn is_held_for_first_rounds(&self) -> bool {
        !self.options.is_survey && self.share_spent() < MAX_EXCLUSIVE_SHARE && self.has_first_rounds_left()
    }
}
