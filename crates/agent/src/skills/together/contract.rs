//! What a skill needs, leaves behind, changes and keeps, by the words of its sentences.

use std::collections::BTreeSet;

use toolcanary_text::pattern;

use crate::skills::deeds::deeds_in;
use crate::skills::skill::Skill;
use crate::words::{content, forbidden_by};

type Things = BTreeSet<String>;

#[derive(Default)]
pub(super) struct Contract {
    preconditions: Things,
    postconditions: Things,
    modifies: Things,
    invariants: Things,
}

impl Contract {
    pub fn of(skill: &Skill) -> Self {
        let mut contract = Self::default();
        for sentence in skill.sentences.iter().map(|it| it.text.as_str()) {
            let after = |verbs: &regex::Regex| {
                verbs
                    .find(sentence)
                    .into_iter()
                    .flat_map(|it| content(&sentence[it.end()..]).into_iter().take(3))
            };
            let objects = deeds_in(sentence).into_iter().flat_map(|deed| deed.objects);
            if forbidden_by(sentence).is_some() { &mut contract.invariants } else { &mut contract.modifies }
                .extend(objects);
            contract
                .preconditions
                .extend(after(pattern!(r"(?i)\b(requires?|needs?|assumes?|expects?|reads?|depends on)\b")));
            contract
                .postconditions
                .extend(after(pattern!(r"(?i)\b(creates?|writes?|produces?|generates?|saves?|leaves?)\b")));
            contract.invariants.extend(after(pattern!(r"(?i)\b(keeps?|preserves?|retains?)\b")));
        }
        contract
    }

    /// What this one changes, and the other needs, makes or keeps.
    pub fn disturbs(&self, other: &Self) -> Vec<&str> {
        let relied_on = [&other.preconditions, &other.postconditions, &other.invariants];
        self.modifies
            .iter()
            .filter(|thing| relied_on.iter().any(|it| it.contains(*thing)))
            .map(String::as_str)
            .collect()
    }
}
