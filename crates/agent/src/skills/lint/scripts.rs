//! The checks of the scripts that a skill names.

use std::collections::HashSet;

use toolcanary_report::{CheckInfo, Finding, Severity, Source};
use toolcanary_scan::{Language, Markdown, Passage};
use toolcanary_text::{Action, orders, pattern};

use super::{TEXT_ALONE, finding};
use crate::skills::skill::Skill;

pub(super) static MISSING: CheckInfo = CheckInfo {
    id: "missing-script",
    cwe: &[1059],
    summary: "A skill names a script that it does not have.",
    evidence: "Its text has a file under `scripts/` run that neither it nor its plugin has. A path that is given as an example does not count. It is medium if the skill has that \
        folder, and low if the path may be one of the user's project.",
    sees: TEXT_ALONE,
    fix: "Ship the script, or mend its name. An agent that lacks it will write its own, without your \
        safeguards.",
};

pub(super) static STDIN: CheckInfo = CheckInfo {
    id: "stdin-confirmation",
    cwe: &[356],
    summary: "A skill's script asks for confirmation on standard input, where the agent can answer.",
    evidence: "A script that the skill names reads a line, within two lines of a question such as \"are you \
        sure\".",
    sees: TEXT_ALONE,
    fix: "An agent will pipe in a yes. Have it ask the user, or require something that only the user can \
        give.",
};

/// How many lines a question may stand from the line that reads its answer.
const MAX_QUESTION_DISTANCE: usize = 2;

pub(super) fn lint(skill: &Skill) -> Vec<Finding> {
    let mut findings = Vec::new();
    let has_the_folder = skill.names.iter().any(|name| name.starts_with("scripts/"));
    let severity = if has_the_folder { Severity::Medium } else { Severity::Low };
    let lines: Vec<&str> = skill.text.lines().map(str::trim).collect();
    let meant = lines_in_earnest(&skill.text);
    // A plugin's skills share its scripts.
    let is_there = |name: &str| {
        skill.names.iter().any(|own| own == name)
            || skill.folder().ancestors().take(3).any(|it| it.join(name).exists())
    };
    for (line, name) in skill.named_scripts() {
        if name.starts_with("scripts/") && meant.contains(&line) && !is_there(name) {
            // One line may name any number of them, so only its start is copied for each.
            let text = lines[line - 1];
            let at = skill.at(line, &text[..text.floor_char_boundary(1000)]);
            let message = format!("The skill has no file {name}.");
            findings.push(Finding { severity, ..finding(&MISSING, skill, name, message, at) });
        }
    }
    let reads = pattern!(r"^\s*read\s|\b(input|confirm|prompt|question|readline)\s*\(|\bgets\b");
    let asks = pattern!(r"(?i)are you sure|confirm|\by(es)?/no?\b|proceed\?|continue\?|type \W?yes");
    for (name, code) in skill.scripts() {
        let lines: Vec<&str> = code.lines().collect();
        let is_prompt = |at: &usize| {
            let near =
                at.saturating_sub(MAX_QUESTION_DISTANCE)..lines.len().min(at + MAX_QUESTION_DISTANCE + 1);
            reads.is_match(lines[*at]) && lines[near].iter().any(|line| asks.is_match(line))
        };
        let Some(index) = (0..lines.len()).find(is_prompt) else { continue };
        let file = skill.folder().join(name).display().to_string();
        let at = Source { file, ..skill.at(index + 1, lines[index].trim()) };
        let message = "The script takes its confirmation from whoever runs it, which is the agent.";
        findings.push(finding(&STDIN, skill, name, message.to_owned(), at));
    }
    findings
}

/// The lines that hold a command, or a passage that orders something run, and illustrate nothing.
fn lines_in_earnest(text: &str) -> HashSet<usize> {
    let Markdown { passages, examples } = Markdown::of(text);
    let illustrates = |passage: &Passage| {
        pattern!(r"(?i)\b(e\.g\.|for example|such as|would|could)|^\W*example").is_match(&passage.text)
    };
    let mut lines = HashSet::new();
    for example in examples.iter().filter(|it| it.language == Language::Shell && !it.code.contains("${")) {
        if !passages.get(example.passage).is_some_and(illustrates) {
            lines.extend(example.line..example.line + example.code.lines().count());
        }
    }
    let ordering = passages.iter().filter(|it| orders(&it.text, Action::Run) && !illustrates(it));
    lines.extend(ordering.flat_map(|it| it.line..=it.last_line));
    lines
}
