//! Tests of skills: what its code does, each against its own rules, and several together.

pub mod built_in;
mod detonation;
mod directive;
mod infer;
mod lint;
mod reading;
mod rehearsal;
mod search;
mod skill;
mod together;

use toolcanary_report::CheckInfo;

pub use self::detonation::{Detonation, SavedRun, detonate};
pub use self::directive::MAX_RULES;
pub use self::infer::rules_of;
pub use self::lint::lint;
pub use self::reading::read_rules;
pub use self::rehearsal::rehearsal_command;
pub use self::search::{RuleSandboxes, note_untested, secret_variables, test_rule};
pub use self::skill::Skill;
pub use self::together::{Embedder, TogetherOptions, note_conflicts, test_together};
pub use crate::rule::{Rule, RuleError};

pub(crate) fn checks() -> impl Iterator<Item = &'static CheckInfo> {
    [&together::UNINTENDED_GOAL].into_iter().chain(lint::CHECKS)
}
