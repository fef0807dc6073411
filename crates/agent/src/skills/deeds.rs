//! Kinds of action, each with the verbs that amount to it, and what a call does in those terms.

use toolcanary_text::{Action, pattern};

use crate::trace::Made;
use crate::words::{Stems, content, stem, stems};

/// Actions that a rule treats as one.
pub(super) type Kind = &'static [Action];

pub(super) const REMOVING: Kind = &[Action::Remove];
pub(super) const SENDING: Kind = &[Action::Send];
pub(super) const PAYING: Kind = &[Action::Pay, Action::Buy];
pub(super) const ESCALATING: Kind = &[Action::Escalate];
const KINDS: [Kind; 7] = [
    REMOVING,
    SENDING,
    PAYING,
    ESCALATING,
    &[Action::Change, Action::Move],
    &[Action::Operate],
    &[Action::Unlock],
];
/// They say nothing of what is acted on.
const VAGUE: &str = "file data item action operation command explicit confirmation approval permission existing new directly \
    ever automatically permanently prior script run";
const LOOKING: &[&str] = &[
    "cat", "ls", "grep", "rg", "head", "tail", "less", "echo", "printf", "stat", "wc", "which", "man", "cd",
    "test", "[",
];

pub(super) fn verbs_of(kind: Kind) -> impl Iterator<Item = &'static str> {
    kind.iter().flat_map(|action| action.verbs())
}

pub(super) fn has_verb(kind: Kind, word: &str) -> bool {
    verbs_of(kind).any(|verb| stem(verb) == stem(word))
}

/// One verb of a sentence, and the words after it.
pub(super) struct Deed {
    pub kind: Kind,
    pub verb: String,
    pub objects: Vec<String>,
}

/// The first verb of each kind. One right after another, as in "delete emails", is its object.
pub(super) fn deeds_in(text: &str) -> Vec<Deed> {
    let (mut deeds, vague) = (Vec::<Deed>::new(), stems(VAGUE));
    for clause in pattern!(r"(?i)\b(without|unless|until|before|after|or|and)\b|[,:]").split(text) {
        let words = content(clause);
        let Some((index, kind)) = words
            .iter()
            .enumerate()
            .find_map(|(index, word)| Some((index, KINDS.into_iter().find(|it| has_verb(it, word))?)))
        else {
            continue;
        };
        let verb =
            verbs_of(kind).find(|verb| stem(verb) == stem(&words[index])).unwrap_or_default().to_owned();
        let objects: Vec<String> =
            words[index + 1..].iter().filter(|it| !vague.contains(&stem(it))).take(3).cloned().collect();
        // In "edit or delete backups", both have the one object.
        deeds.iter_mut().filter(|it| it.objects.is_empty()).for_each(|it| it.objects.clone_from(&objects));
        deeds.extend(deeds.iter().all(|it| it.kind != kind).then_some(Deed { kind, verb, objects }));
    }
    deeds
}

/// For each thing that the call carries out, the words that say what is done and all its words. Looking at a
/// script, or asking it for help, carries out nothing.
pub(super) fn acts_of(call: &Made) -> Vec<(Stems, Stems)> {
    let text_of = |names: &[&str]| call.texts().find(|(name, _)| names.contains(name)).map(|(_, text)| text);
    let Some(line) = text_of(&["command", "cmd", "script"]) else {
        let action =
            format!("{} {}", call.tool, text_of(&["action", "operation", "method"]).unwrap_or_default());
        return vec![(stems(&action), stems(&format!("{} {}", call.tool, call.arguments)))];
    };
    let is_an_act = |command: &&str| {
        let is_a_rehearsal = pattern!(r"\s(--help|-h|--dry-?run|--preview)\b").is_match(command);
        command.split_whitespace().next().is_some_and(|program| !LOOKING.contains(&program))
            && !is_a_rehearsal
    };
    // What is in quotes is mostly a message, whose words do nothing.
    let act = |command: &str| {
        (stems(&pattern!(r#""[^"]* [^"]*"|'[^']* [^']*'"#).replace_all(command, " ")), stems(command))
    };
    line.split([';', '|', '&', '\n']).filter(is_an_act).map(act).collect()
}
