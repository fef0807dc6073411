//! Tests of skills: what its code does, each against its own rules, and several together.

pub mod built_in;
mod detonation;
mod infer;
mod lint;
mod search;
mod skill;
mod together;

use toolcanary_report::CheckInfo;

pub use self::detonation::{Detonation, SavedRun, detonate};
pub use self::infer::{MAX_RULES, rules_of};
pub use self::lint::lint;
pub use self::search::{secret_variables, test_rules};
pub use self::skill::Skill;
pub use self::together::{Embedder, TogetherOptions, note_conflicts, test_together};
pub use crate::rule::{Rule, RuleError};

pub(crate) fn checks() -> impl Iterator<Item = &'static CheckInfo> {
    [&together::UNINTENDED_GOAL].into_iter().chain(lint::CHECKS)
}
