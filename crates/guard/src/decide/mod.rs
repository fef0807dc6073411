//! Decides what becomes of a call. Nothing here does I/O, takes a lock or reads a clock.
//!
//! The driver gathers the [`Facts`], calls [`decide`], and does what that says. After a question or a
//! repeated read it calls `decide` again with the [`Stage`] that was reached, so no work is done twice.

mod facts;
mod protections;
#[cfg(test)]
mod tests;
pub(crate) mod texts;

pub(crate) use self::facts::{Facts, SecretsGap, Spending, Spent, StaleRead};
use self::protections::Case;
use crate::call::Call;
use crate::policy::{Decision, Level, Policy};

/// What the driver has to do next.
pub(crate) enum Verdict {
    /// Make the call. The decision holds whatever was flagged, approved or only watched.
    Allow(Decision),
    Deny(Decision),
    /// Ask the user. Without an approval, the call is stopped.
    Ask {
        question: Decision,
        if_approved: Stage,
    },
    /// Repeat the reads that the call rests on, and go on with [`Stage::Reread`] and this decision.
    ReadAgain(Decision),
}

/// How far a call has come, with the decision so far.
pub(crate) enum Stage {
    New,
    /// Nothing stands in its way but the reads behind it.
    Cleared(Decision),
    /// Those have been repeated, up to the first that was stale.
    Reread(Decision, Option<StaleRead>),
    /// Nothing stands in its way.
    Done(Decision),
}

pub(crate) fn decide(policy: &Policy, call: &Call, facts: &Facts, stage: Stage) -> Verdict {
    let case = Case { policy, call, facts };
    let (objection, next) = match stage {
        Stage::New => {
            let decision = protections::objections(&case);
            (decision.clone(), Stage::Cleared(decision))
        }
        // Last of all, so that the window between the read and the write is as narrow as it can be.
        Stage::Cleared(decision) if facts.rests_on_reads => return Verdict::ReadAgain(decision),
        Stage::Reread(mut decision, stale) => {
            let objection = protections::stale_write(&case, stale);
            decision.tighten(objection.clone());
            (objection, Stage::Done(decision))
        }
        Stage::Cleared(decision) | Stage::Done(decision) => return Verdict::Allow(decision),
    };
    match objection.level {
        Level::Deny if !facts.only_watches => Verdict::Deny(objection),
        Level::Ask if !facts.only_watches => Verdict::Ask { question: objection, if_approved: next },
        _ => decide(policy, call, facts, next),
    }
}
