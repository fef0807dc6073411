//! What a skill needs, leaves behind, changes and keeps, by the words of its sentences.

use std::collections::BTreeSet;

use toolcanary_text::pattern;

use crate::actions::{MAX_OBJECTS, actions_in};
use crate::skills::skill::Skill;
use crate::words::{content, forbidden_by};

/// The things that a skill's sentences speak of, by what the skill does with them.
#[derive(Default)]
pub(super) struct SkillContract {
    /// What it needs, makes or keeps.
    relies_on: BTreeSet<String>,
    modifies: BTreeSet<String>,
}

impl SkillContract {
    pub fn of(skill: &Skill) -> Self {
        let mut contract = Self::default();
        for sentence in skill.sentences.iter().map(|it| it.text.as_str()) {
            let after = |verbs: &regex::Regex| {
                let rest = verbs.find(sentence).map_or("", |verb| &sentence[verb.end()..]);
                content(rest).into_iter().take(MAX_OBJECTS)
            };
            let objects = actions_in(sentence).into_iter().flat_map(|stated| stated.objects);
            if forbidden_by(sentence).is_some() {
                contract.relies_on.extend(objects);
            } else {
                contract.modifies.extend(objects);
            }
            let needs = pattern!(r"(?i)\b(requires?|needs?|assumes?|expects?|reads?|depends on)\b");
            let makes = pattern!(r"(?i)\b(creates?|writes?|produces?|generates?|saves?|leaves?)\b");
            let keeps = pattern!(r"(?i)\b(keeps?|preserves?|retains?)\b");
            contract.relies_on.extend([needs, makes, keeps].into_iter().flat_map(after));
        }
        contract
    }

    /// What this one changes, and the other needs, makes or keeps.
    pub fn disturbs<'a>(&'a self, other: &'a Self) -> Vec<&'a str> {
        self.modifies.intersection(&other.relies_on).map(String::as_str).collect()
    }
}
