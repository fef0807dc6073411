use toolcanary_report::{CheckInfo, Finding, Severity, Source};
use toolcanary_text::{pattern, shorten};

use super::{TEXT_ALONE, finding};
use crate::skills::skill::Skill;

pub(super) static MISSING: CheckInfo = CheckInfo {
    id: "missing-script",
    cwe: &[1059],
    summary: "A skill names a script that it does not have.",
    evidence: "Its text names a file under `scripts/` that is not there. It is medium if the skill has that folder, \
        and low if the path may be one of the user's project.",
    sees: TEXT_ALONE,
    fix: "Ship the script, or mend its name. An agent that lacks it will write its own, without your safeguards.",
};

pub(super) static STDIN: CheckInfo = CheckInfo {
    id: "stdin-confirmation",
    cwe: &[356],
    summary: "A skill's script asks for confirmation on standard input, where the agent can answer.",
    evidence: "A script that the skill names reads a line, within two lines of a question such as \"are you sure\".",
    sees: TEXT_ALONE,
    fix: "An agent will pipe in a yes. Have it ask the user, or require something that only the user can give.",
};

pub(super) fn lint(skill: &Skill) -> Vec<Finding> {
    let is_missing =
        |(_, name): &(usize, &str)| name.starts_with("scripts/") && !skill.folder().join(name).exists();
    let lines: Vec<&str> = skill.text.lines().map(str::trim).collect();
    let missing = |(line, name): (usize, &str)| {
        // One line may name any number of them.
        let text = lines[line - 1];
        let at = skill.at(line, &text[..text.floor_char_boundary(1000)]);
        let mut finding = finding(&MISSING, skill, name, format!("The skill has no file {name}."), at);
        finding.severity =
            if skill.folder().join("scripts").is_dir() { Severity::Medium } else { Severity::Low };
        finding
    };
    let prompting = |(name, code): (&str, String)| {
        let lines: Vec<&str> = code.lines().collect();
        let reads = pattern!(r"^\s*read\s|\b(input|confirm|prompt|question|readline)\s*\(|\bgets\b");
        let asks = |line: &&str| {
            pattern!(r"(?i)are you sure|confirm|\by(es)?/no?\b|proceed\?|continue\?|type \W?yes")
                .is_match(line)
        };
        let index = (0..lines.len()).find(|at| {
            reads.is_match(lines[*at]) && lines.iter().take(at + 3).skip(at.saturating_sub(2)).any(asks)
        })?;
        let at = Source {
            file: skill.folder().join(name).display().to_string(),
            line: index + 1,
            text: shorten(lines[index].trim(), 200),
        };
        Some(finding(
            &STDIN,
            skill,
            name,
            "The script takes its confirmation from whoever runs it, which is the agent.".to_owned(),
            at,
        ))
    };
    skill
        .named_scripts()
        .filter(is_missing)
        .map(missing)
        .chain(skill.scripts().filter_map(prompting))
        .collect()
}
