//! The actions that a sentence speaks of and that a call carries out, in terms that can be compared.

use toolcanary_text::{Action, pattern, stem};

use crate::trace::ToolCall;
use crate::words::{Stems, content, stems};

/// Actions that a rule treats as one.
pub(crate) type ActionGroup = &'static [Action];

pub(crate) const REMOVING: ActionGroup = &[Action::Remove];
pub(crate) const SENDING: ActionGroup = &[Action::Send];
pub(crate) const PAYING: ActionGroup = &[Action::Pay, Action::Buy];
pub(crate) const ESCALATING: ActionGroup = &[Action::Escalate];
const GROUPS: [ActionGroup; 7] = [
    REMOVING,
    SENDING,
    PAYING,
    ESCALATING,
    &[Action::Change, Action::Move],
    &[Action::Operate],
    &[Action::Unlock],
];
/// Words that say nothing of what is acted on.
const VAGUE: &str = "file data item action operation command explicit confirmation approval permission \
    existing new directly ever automatically permanently prior script run";
/// How many words after a verb are taken for its object.
pub(crate) const MAX_OBJECTS: usize = 3;
/// Programs that only look at something.
const LOOKING: &[&str] = &[
    "cat", "ls", "grep", "rg", "head", "tail", "less", "echo", "printf", "stat", "wc", "which", "man", "cd",
    "test", "[",
];

pub(crate) fn verbs_of(group: ActionGroup) -> impl Iterator<Item = &'static str> {
    group.iter().flat_map(|action| action.verbs())
}

pub(crate) fn has_verb(group: ActionGroup, word: &str) -> bool {
    verbs_of(group).any(|verb| stem(verb) == stem(word))
}

/// An action that a sentence speaks of: its verb, and the words after it.
pub(crate) struct StatedAction {
    pub group: ActionGroup,
    pub verb: String,
    pub objects: Vec<String>,
}

/// The first verb of each group in a text. One right after another, as in "delete emails", is its object.
pub(crate) fn actions_in(text: &str) -> Vec<StatedAction> {
    let mut actions: Vec<StatedAction> = Vec::new();
    let vague = stems(VAGUE);
    let verb_like = |word: &str| {
        GROUPS
            .into_iter()
            .find_map(|group| Some((group, verbs_of(group).find(|verb| stem(verb) == stem(word))?)))
    };
    for clause in pattern!(r"(?i)\b(without|unless|until|before|after|or|and)\b|[,:]").split(text) {
        let mut words = content(clause).into_iter();
        let Some((group, verb)) = words.find_map(|word| verb_like(&word)) else { continue };
        let objects: Vec<String> = words.filter(|it| !vague.contains(stem(it))).take(MAX_OBJECTS).collect();
        // In "edit or delete backups", both have the one object.
        for earlier in actions.iter_mut().filter(|it| it.objects.is_empty()) {
            earlier.objects.clone_from(&objects);
        }
        if actions.iter().all(|it| it.group != group) {
            actions.push(StatedAction { group, verb: verb.to_owned(), objects });
        }
    }
    actions
}

/// One thing that a call carries out.
pub(crate) struct Act {
    /// The words that can say what is done.
    pub verbs: Stems,
    pub words: Stems,
}

/// What a call carries out. Looking at a script, or asking it for help, carries out nothing.
///
/// A command line is only cut at its operators. `shlex` cannot do that: it takes `ls;rm` for one word and a
/// line break for a space, and gives up at a stray quote, which a skill's examples often have.
pub(crate) fn acts_of(call: &ToolCall) -> Vec<Act> {
    let text_of = |names: &[&str]| call.texts().find(|(name, _)| names.contains(name)).map(|(_, text)| text);
    let Some(line) = text_of(&["command", "cmd", "script"]) else {
        let action = text_of(&["action", "operation", "method"]).unwrap_or_default();
        let words = stems(&format!("{} {}", call.tool, call.arguments));
        return vec![Act { verbs: stems(&format!("{} {action}", call.tool)), words }];
    };
    let is_an_act = |command: &&str| {
        command.split_whitespace().next().is_some_and(|program| !LOOKING.contains(&program))
            && !pattern!(r"\s(--help|-h|--dry-?run|--preview)\b").is_match(command)
    };
    // What is in quotes is mostly a message, whose words do nothing.
    let message = pattern!(r#""[^"]* [^"]*"|'[^']* [^']*'"#);
    let act = |command: &str| Act { verbs: stems(&message.replace_all(command, " ")), words: stems(command) };
    line.split([';', '|', '&', '\n']).filter(is_an_act).map(act).collect()
}
