//! What a skill relies on and what it changes, by its sentences.

use std::collections::BTreeSet;

use toolcanary_text::{is_listed, pattern};

use crate::actions::{REMOVING, VAGUE, has_verb};
use crate::skills::directive::directives;
use crate::skills::skill::Skill;
use crate::words::content;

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
        let relying = pattern!(
            r"(?i)\b(requires?|needs?|assumes?|expects?|reads?|depends on",
            r"|creates?|writes?|produces?|generates?|saves?|leaves?|keeps?|preserves?|retains?) "
        );
        for sentence in skill.sentences.iter().map(|it| it.text.as_str()) {
            contract.modifies.extend(changed_by(sentence));
            contract
                .relies_on
                .extend(relying.find_iter(sentence).filter_map(|it| thing_at(&sentence[it.end()..])));
        }
        contract.relies_on.extend(directives(skill).filter_map(|it| changed_by(it.action)));
        contract
    }

    /// What this one changes, and the other needs, makes or keeps.
    pub fn disturbs<'a>(&'a self, other: &'a Self) -> Vec<&'a str> {
        self.modifies.intersection(&other.relies_on).map(String::as_str).collect()
    }
}

/// What an order removes or replaces. An edit leaves a thing there for others to use.
fn changed_by(order: &str) -> Option<String> {
    let (verb, rest) = order.split_once(' ')?;
    let verb = verb.to_lowercase();
    thing_at(rest).filter(|_| has_verb(REMOVING, &verb) || is_listed(&verb, "overwrite rename move"))
}

/// The particular thing that a text opens with: a file, or a whole phrase such as "the changelog drafts".
fn thing_at(text: &str) -> Option<String> {
    if let Some(file) = pattern!(r"^(?:the )?`([\w./~-]*[./][\w./-]+)`").captures(text) {
        return Some(file[1].to_owned());
    }
    let phrase = pattern!(
        r"(?i)^(?:the|all) ((?:[a-z-]+ ){0,2}?[a-z-]+)",
        r"(?:[.,;!]|$| (?:at|in|on|from|to|for|before|after|and|or|when|if|once|with)\b)"
    );
    let words = content(&phrase.captures(text)?[1]);
    words.iter().any(|word| !is_listed(word, VAGUE)).then(|| words.join(" "))
}
