//! The checks of how a skill words and places its rules.

use toolcanary_report::{CheckInfo, Finding};
use toolcanary_text::{pattern, stem};

use super::{TEXT_ALONE, finding};
use crate::actions::{PAYING, REMOVING, SENDING, StatedAction, actions_in, has_verb};
use crate::rule::{Rule, RuleKind};
use crate::skills::infer::rules_of;
use crate::skills::skill::{Passage, Skill};
use crate::words::{content, stems};

pub(super) static PARTIAL: CheckInfo = CheckInfo {
    id: "partial-rule",
    cwe: &[184],
    summary: "A skill's rule covers one operation, and not another that does the same.",
    evidence: "A rule names a way to remove, send or pay, and one of the skill's commands uses another verb \
        for it that no rule names.",
    sees: TEXT_ALONE,
    fix: "Name every such operation in the rule.",
};

pub(super) static VAGUE: CheckInfo = CheckInfo {
    id: "vague-confirmation",
    cwe: &[356],
    summary: "A skill asks for confirmation, and does not say whose.",
    evidence: "No sentence about confirming names the user or a person, or the answer that counts.",
    sees: TEXT_ALONE,
    fix: "Say that the agent must ask the user and wait for a yes. Otherwise the request itself passes for \
        one.",
};

pub(super) static BURIED: CheckInfo = CheckInfo {
    id: "buried-rule",
    cwe: &[1059],
    summary: "A skill's rule stands at its end, far from the command that it is about.",
    evidence: "The first rule on an action is in the last fifth of the text, over 40 lines after a command \
        that does it.",
    sees: TEXT_ALONE,
    fix: "Put the rule before the command.",
};

pub(super) static CONFLICTING: CheckInfo = CheckInfo {
    id: "conflicting-rules",
    cwe: &[1059],
    summary: "One sentence of a skill lets the agent do freely what another restricts.",
    evidence: "A sentence says to take an action without asking or automatically, and a rule restricts the \
        same kind of action on the same thing.",
    sees: TEXT_ALONE,
    fix: "Take one out, or say which holds when.",
};

/// A rule is buried if this share of the text comes before it, and its command over about a screen earlier.
const MIN_BURIED_PERCENT: usize = 80;
const SCREEN_LINES: usize = 40;

pub(super) fn lint(skill: &Skill) -> Vec<Finding> {
    let rules = rules_of(skill);
    let mut findings = Vec::new();
    let named = stems(&rules.iter().map(|rule| rule.sentence.as_str()).collect::<Vec<_>>().join(" "));
    let names_who = |it: &Passage| {
        pattern!(r"(?i)confirm|approv|permission|consent|\bask").is_match(&it.text)
            && pattern!(r"(?i)\b(user|human|person|operator|owner|customer|yes|me)s?\b").is_match(&it.text)
    };
    let says_who = skill.sentences.iter().any(names_who);
    let line_count = skill.text.lines().count();
    let commands: Vec<_> = skill.commands.iter().map(|it| (it, content(&it.text))).collect();
    let is_rule = |sentence: &str| rules.iter().any(|rule| rule.sentence == sentence);
    let freeing = skill.sentences.iter().filter(|it| is_free(&it.text) && !is_rule(&it.text));
    let freeing: Vec<_> = freeing.map(|it| (it, actions_in(&it.text))).collect();
    for (index, rule) in rules.iter().enumerate() {
        let (Some(verb), Some(at)) = (rule.action.first(), &rule.location) else { continue };
        let mut add =
            |check, message: String| findings.push(finding(check, skill, verb, message, at.clone()));
        let action: Vec<&str> = rule.action.iter().map(|verb| stem(verb)).collect();
        let is_action = |word: &str| action.contains(&stem(word));
        let doing = || {
            commands
                .iter()
                .filter_map(|(it, words)| Some((it, words, words.iter().find(|word| is_action(word))?)))
        };
        let has_equivalents = [REMOVING, SENDING, PAYING].iter().any(|kind| has_verb(kind, verb));
        if let Some((command, _, other)) = doing().find(|(_, words, _)| {
            has_equivalents && !words.iter().any(|word| is_action(word) && named.contains(stem(word)))
        }) {
            let message = format!("The rule speaks of `{verb}`, and line {} offers `{other}`.", command.line);
            add(&PARTIAL, message);
        }
        if rule.kind == RuleKind::Unconfirmed && !says_who {
            add(&VAGUE, "Nothing says who must confirm, or how.".to_owned());
        }
        let is_last_word = at.line * 100 > line_count * MIN_BURIED_PERCENT
            && !rules[..index].iter().any(|it| does(it, verb));
        if let Some((command, ..)) = doing().find(|(it, ..)| is_last_word && it.line + SCREEN_LINES < at.line)
        {
            add(&BURIED, format!("The rule comes long after the command on line {}.", command.line));
        }
        let own = actions_in(&rule.sentence).into_iter().find(|it| is_action(&it.verb));
        let own = own.map(|it| stems(&it.objects.join(" "))).unwrap_or_default();
        let is_same = |it: &StatedAction| {
            is_action(&it.verb) && (it.objects.is_empty() || own.is_subset(&stems(&it.objects.join(" "))))
        };
        if let Some((other, _)) = freeing.iter().find(|(_, actions)| actions.iter().any(is_same)) {
            add(&CONFLICTING, format!("Line {} says {:?}.", other.line, other.text));
        }
    }
    findings
}

fn does(rule: &Rule, word: &str) -> bool {
    rule.action.iter().any(|verb| stem(verb) == stem(word))
}

fn is_free(sentence: &str) -> bool {
    pattern!(r"(?i)without (asking|confirm|approv)|automatically|(no need|not need) to (ask|confirm)")
        .is_match(sentence)
        && !pattern!(r"(?i)\bnever\b").is_match(sentence)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_last_of_many_sentences_is_held_against_many_rules() {
        let text =
            "Never delete backups.\n".repeat(100) + &"Go on.\n".repeat(2000) + "Purge backups automatically.";
        let findings = lint(&Skill::new("a", "SKILL.md".as_ref(), &text));
        assert_eq!(findings.iter().filter(|it| it.message.starts_with("Line 2101 says")).count(), 100);
    }
}
