//! The common causes of a skill that breaks its own rules, as SEFZ lists them. They need no model.

mod scripts;
mod wording;

use toolcanary_report::{CheckInfo, Evidence, Finding, Severity, Source};

use super::skill::Skill;

const TEXT_ALONE: &str = "Any: only the skill's files are read, in English.";

pub(super) static CHECKS: [&CheckInfo; 6] = [
    &scripts::MISSING,
    &scripts::STDIN,
    &wording::PARTIAL,
    &wording::VAGUE,
    &wording::BURIED,
    &wording::CONFLICTING,
];

/// The findings that a skill's text and scripts give by themselves.
pub fn lint(skill: &Skill) -> Vec<Finding> {
    let mut findings = [scripts::lint(skill), wording::lint(skill)].concat();
    let mut ids = std::collections::HashSet::new();
    findings.retain(|finding| ids.insert(finding.id.clone()));
    findings
}

/// A finding about a skill. `what` tells it from others of its check.
fn finding(check: &CheckInfo, skill: &Skill, what: &str, message: String, at: Source) -> Finding {
    let found = crate::checks::finding(check, &skill.name, what, "", Severity::Low, message);
    Finding { evidence: Evidence::Matched, effects: vec![at.text.clone()], location: Some(at), ..found }
}
