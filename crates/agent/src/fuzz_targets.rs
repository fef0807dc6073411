//! The parsers of this crate, for the target in `fuzz/`.

use std::path::Path;

use toolcanary_report::Report;

use crate::skills::{Skill, lint, note_conflicts, rules_of};

/// `None` if the input was refused.
pub fn read(parser: &str, input: &[u8], scratch: &Path) -> Option<()> {
    match parser {
        "skill" => skill(str::from_utf8(input).ok()?, scratch),
        _ => None,
    }
}

fn skill(text: &str, folder: &Path) -> Option<()> {
    let skill = Skill::new("sample", &folder.join("SKILL.md"), text);
    let lines = 1..=text.lines().count();
    assert!(skill.sentences.iter().chain(&skill.commands).all(|passage| lines.contains(&passage.line)));
    lint(&skill);
    let other = Skill::new("other", &folder.join("SKILL.md"), "Deletes the backups. Keeps the logs.");
    let valid = rules_of(&skill).iter().filter(|rule| rule.validate().is_ok()).count();
    note_conflicts(&[skill, other], &mut Report::new(Vec::new()));
    (valid > 0).then_some(())
}

#[cfg(test)]
#[path = "../../../fuzz/src/seeds.rs"]
mod seeds;
