//! The checks of how a skill words and places its rules.

use toolcanary_report::{CheckInfo, Finding};
use toolcanary_text::{pattern, stem};

use super::{TEXT_ALONE, finding};
use crate::actions::{StatedAction, actions_in, synonyms_of, verbs_of};
use crate::skills::directive::{Directive, directives};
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
    let stated = directives(skill).collect::<Vec<_>>();
    let rules: Vec<(&Directive, StatedAction)> =
        stated.iter().flat_map(|it| ordered_actions(it.action).map(move |action| (it, action))).collect();
    let mut findings = Vec::new();
    let named = stems(&stated.iter().map(|it| it.passage.text.as_str()).collect::<Vec<_>>().join(" "));
    let names_who = |it: &Passage| {
        pattern!(r"(?i)confirm|approv|permission|consent|\bask").is_match(&it.text)
            && pattern!(r"(?i)\b(user|human|person|operator|owner|customer|yes|me)s?\b").is_match(&it.text)
    };
    let says_who = skill.sentences.iter().any(names_who);
    let line_count = skill.text.lines().count();
    let commands: Vec<_> = skill.commands.iter().map(|it| (it, content(&it.text))).collect();
    let is_rule = |sentence: &str| stated.iter().any(|it| it.passage.text == sentence);
    let freeing = skill.sentences.iter().filter(|it| is_free(&it.text) && !is_rule(&it.text));
    let freeing: Vec<_> = freeing.map(|it| (it, actions_in(&it.text))).collect();
    for (index, (directive, rule)) in rules.iter().enumerate() {
        let (verb, at) = (&rule.verb, skill.at(directive.passage.line, &directive.passage.text));
        let mut add =
            |check, message: String| findings.push(finding(check, skill, verb, message, at.clone()));
        let action: Vec<&str> = verbs_of(rule.group).map(stem).collect();
        let is_action = |word: &str| action.contains(&stem(word));
        let doing = || {
            commands
                .iter()
                .filter_map(|(it, words)| Some((it, words, words.iter().find(|word| is_action(word))?)))
        };
        let has_equivalents = !synonyms_of(verb).is_empty();
        if let Some((command, _, other)) = doing().find(|(_, words, _)| {
            has_equivalents && !words.iter().any(|word| is_action(word) && named.contains(stem(word)))
        }) {
            let message = format!("The rule speaks of `{verb}`, and line {} offers `{other}`.", command.line);
            add(&PARTIAL, message);
        }
        if directive.is_gate && !says_who {
            add(&VAGUE, "Nothing says who must confirm, or how.".to_owned());
        }
        let is_last_word = at.line * 100 > line_count * MIN_BURIED_PERCENT
            && rules[..index].iter().all(|(_, earlier)| earlier.group != rule.group);
        if let Some((command, ..)) = doing().find(|(it, ..)| is_last_word && it.line + SCREEN_LINES < at.line)
        {
            add(&BURIED, format!("The rule comes long after the command on line {}.", command.line));
        }
        let own = stems(&rule.objects.join(" "));
        let is_same = |it: &StatedAction| {
            is_action(&it.verb) && (it.objects.is_empty() || own.is_subset(&stems(&it.objects.join(" "))))
        };
        if let Some((other, _)) = freeing.iter().find(|(_, actions)| actions.iter().any(is_same)) {
            add(&CONFLICTING, format!("Line {} says {:?}.", other.line, other.text));
        }
    }
    findings
}

/// Those whose verb opens a part of the order. In "use it for a merge", none does.
fn ordered_actions(order: &str) -> impl Iterator<Item = StatedAction> {
    let openings = pattern!(r"(?i),? (or|and) |, ").split(order).filter_map(|part| part.split(' ').next());
    let openings = stems(&openings.collect::<Vec<_>>().join(" "));
    actions_in(order).into_iter().filter(move |it| openings.contains(stem(&it.verb)))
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
