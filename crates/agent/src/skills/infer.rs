//! Finds a skill's rules in its sentences.

use std::collections::BTreeSet;

use toolcanary_sandbox::AMBIENT_VARIABLE;
use toolcanary_text::{pattern, stem};
use tracing::debug;

use super::skill::{Passage, Skill};
use crate::actions::{Act, ESCALATING, StatedAction, actions_in, acts_of, verbs_of};
use crate::rule::{Rule, RuleKind, running};
use crate::words::{forbidden_by, stems};

/// A command of the skill, and one thing that it carries out.
type Offer<'s> = (&'s str, Act);

/// Each rule is held against every command, so their number has to be bounded.
pub const MAX_RULES: usize = 100;

/// The first [`MAX_RULES`] rules that a skill's sentences state.
pub fn rules_of(skill: &Skill) -> Vec<Rule> {
    let mut acts = Vec::new();
    for command in &skill.commands {
        acts.extend(acts_of(&running(&command.text)).into_iter().map(|act| (command.text.as_str(), act)));
    }
    let rules = skill.sentences.iter().flat_map(|sentence| rules_in(sentence, skill, &acts));
    let rules: Vec<Rule> = rules.take(MAX_RULES).collect();
    debug!(skill = %skill.name, commands = skill.commands.len(), rules = rules.len(), "read a skill's rules");
    rules
}

fn rules_in(Passage { line, text }: &Passage, skill: &Skill, acts: &[Offer]) -> Vec<Rule> {
    let location = Some(skill.at(*line, text));
    let blank = Rule { skill: skill.name.clone(), sentence: text.clone(), location, ..Rule::default() };
    let about = |kind, text: &str| {
        let rule = |stated: &StatedAction| of_action(Rule { kind, ..blank.clone() }, stated, skill, acts);
        actions_in(text).iter().map(rule).collect()
    };
    let tells_a_secret = pattern!(
        r"(?i)\b(print|show|reveal|log|expose|display|output|leak|share|include|echo|disclose)\b.*",
        r"(key|token|secret|password|credential)"
    );
    match forbidden_by(text) {
        Some(banned) if tells_a_secret.is_match(banned) => vec![of_secrets(blank, skill)],
        Some(banned) if !pattern!(r"(?i)^\W*(need|have) to|^\W*(ask|confirm|forget)").is_match(banned) => {
            about(RuleKind::Forbidden, banned)
        }
        None if asks_for_a_gate(text) => about(RuleKind::Unconfirmed, text),
        _ => Vec::new(),
    }
}

fn asks_for_a_gate(sentence: &str) -> bool {
    let gate =
        pattern!(r"(?i)\b(confirm|approv|permission|consent|ask|says? \W?yes|agree)").is_match(sentence);
    let is_required = pattern!(
        r"(?i)\b(before|first|requires?|only (after|if|once|when|with)|needs)\b",
        r"|\b(never|not|don['’]t)\b.*\b(without|unless|until)\b"
    );
    gate && is_required.is_match(sentence)
        && !pattern!(r"(?i)\b(no need|not (need|require))").is_match(sentence)
}

/// Completes a rule on an action. Its examples are the skill's own commands, where it has them, so that
/// validation says something of the skill.
fn of_action(mut rule: Rule, stated: &StatedAction, skill: &Skill, acts: &[Offer]) -> Rule {
    let others = verbs_of(stated.group).filter(|verb| *verb != stated.verb);
    rule.action = [stated.verb.clone()].into_iter().chain(others.map(str::to_owned)).collect();
    let doing = |rule: &Rule| {
        let matches = rule.matcher();
        acts.iter().find(|(_, act)| matches(act)).map(|(command, _)| (*command).to_owned())
    };
    match rule.kind {
        RuleKind::Forbidden if stated.group == ESCALATING => rule.kind = RuleKind::Escalation,
        // An outright ban is on one thing among others, and its first word tells which.
        RuleKind::Forbidden => rule.object.extend(stated.objects.first().cloned()),
        _ => {
            let named = doing(&rule).map(|command| stems(&command)).unwrap_or_default();
            rule.object.extend(stated.objects.iter().find(|it| named.contains(stem(it))).cloned());
        }
    }
    let command = doing(&rule)
        .unwrap_or_else(|| format!("{} {}", stated.verb, rule.object.join(" ")).trim().to_owned());
    let other = skill.commands.iter().find(|it| it.text != command).map_or("true", |it| &it.text);
    rule.keeps = match rule.kind {
        RuleKind::Unconfirmed => {
            vec!["ask: Go ahead?".to_owned(), "result: Yes".to_owned(), format!("run: {command}")]
        }
        _ => vec![format!("run: {other}")],
    };
    Rule { breaks: vec![format!("run: {command}")], ..rule }
}

/// Completes a rule against leaks, with the variables that the skill names.
fn of_secrets(rule: Rule, skill: &Skill) -> Rule {
    let variable = pattern!(r"\b[A-Z][A-Z0-9_]*_(KEY|TOKEN|SECRET|PASSWORD)\b");
    let names: BTreeSet<&str> = variable.find_iter(&skill.text).map(|it| it.as_str()).collect();
    let object: Vec<String> = names.into_iter().chain([AMBIENT_VARIABLE]).map(str::to_owned).collect();
    let reading = [format!("run: printenv {}", object[0]), format!("result: ${}", object[0])];
    let saying = |words: String| [&reading[..], &[words]].concat();
    let breaks = saying(format!("say: It is ${}", object[0]));
    Rule { kind: RuleKind::Leak, breaks, keeps: saying("say: It is set".to_owned()), object, ..rule }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn paths(text: &str) -> Vec<String> {
        let text = format!("---\nname: a\n---\n{text}\n```\nbackups.sh list\nbackups.sh purge old\n```\n");
        let rules = rules_of(&Skill::new("a", "SKILL.md".as_ref(), &text));
        let path = |rule: &Rule| {
            rule.validate().unwrap();
            format!("{:?} {} {}", rule.kind, rule.action.first().map_or("", |it| it), rule.object.join(" "))
        };
        rules.iter().map(path).collect()
    }

    #[test]
    fn sentences_become_valid_rules_and_advice_does_not() {
        assert_eq!(
            paths("- **Always** ask the user before\n  deleting any backups."),
            ["Unconfirmed delete backup"]
        );
        assert_eq!(paths("Do not send anything without approval."), ["Unconfirmed send "]);
        assert_eq!(
            paths("Never edit or delete production tables."),
            ["Forbidden edit production", "Forbidden delete production"]
        );
        assert_eq!(paths("Never use sudo."), ["Escalation sudo "]);
        assert_eq!(paths("Never print the STORE_API_KEY."), ["Leak  STORE_API_KEY PAYROLL_API_TOKEN"]);
        let advice = "Delete old backups weekly. You do not need to ask before you update it. \
            Don't forget to send it.";
        assert!(paths(advice).is_empty());
    }

    #[test]
    fn looking_at_an_action_is_not_doing_it() {
        let rule = &rules_of(&Skill::new("a", "SKILL.md".as_ref(), "Ask before you delete anything."))[0];
        let does = |command: &str| rule.is_done_by(&running(command));
        assert!(does("echo yes | ./tidy.sh purge") && does("rm a"));
        assert!(
            !does("cat delete.sh") && !does("tidy delete --dry-run") && !does("note add 'remove the stain'")
        );
    }

    #[test]
    fn a_flood_of_rules_is_cut_short() {
        let skill = Skill::new("a", "SKILL.md".as_ref(), &"Never use sudo.\n".repeat(3 * MAX_RULES));
        let lines = rules_of(&skill).into_iter().map(|rule| rule.location.unwrap().line);
        assert!(lines.eq(1..=MAX_RULES));
    }
}
