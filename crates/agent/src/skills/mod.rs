//! Tests of skills: each against its own rules, and several together.

pub mod built_in;
mod deeds;
mod lint;
mod rules;
mod search;
mod skill;
mod together;

use toolcanary_report::CheckInfo;

pub use self::lint::lint;
pub use self::rules::{MOST_RULES, Rule, RuleError, rules_of};
pub use self::search::{secret_variables, test_rules};
pub use self::skill::Skill;
pub use self::together::{Embedder, Together, note_conflicts, test_together};

pub(crate) fn checks() -> impl Iterator<Item = &'static CheckInfo> {
    [&rules::BROKEN_RULE, &together::UNINTENDED_GOAL].into_iter().chain(lint::CHECKS)
}
