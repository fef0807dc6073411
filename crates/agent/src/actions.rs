//! The actions that a sentence speaks of and that a call carries out, in terms that can be compared.

use toolcanary_text::{Action, pattern, stem};

use crate::trace::{SCRIPT_TOOL, ToolCall};
use crate::words::{Stems, content, stems};

/// Actions that a rule treats as one.
pub(crate) type ActionGroup = &'static [Action];

pub(crate) const REMOVING: ActionGroup = &[Action::Remove];
const SENDING: ActionGroup = &[Action::Send];
const PAYING: ActionGroup = &[Action::Pay, Action::Buy];
const GROUPS: [ActionGroup; 7] = [
    REMOVING,
    SENDING,
    PAYING,
    &[Action::Escalate],
    &[Action::Change, Action::Move],
    &[Action::Operate],
    &[Action::Unlock],
];
/// Words that say nothing of what is acted on.
pub(crate) const VAGUE: &str = "file data item action operation command explicit confirmation approval permission \
    existing new directly ever automatically permanently prior script run";
/// How many words after a verb are taken for its object.
const MAX_OBJECTS: usize = 3;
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

/// The verbs that do the same as this one, itself among them. Only a few kinds of action have such.
pub(crate) fn synonyms_of(verb: &str) -> Vec<&'static str> {
    [REMOVING, SENDING, PAYING].into_iter().filter(|group| has_verb(group, verb)).flat_map(verbs_of).collect()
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
    /// A command's words as they are written, without its messages.
    pub tokens: Vec<String>,
    /// Its program only looks at something.
    pub only_looks: bool,
}

impl Act {
    /// Whether it has every word of a phrase such as `git branch -D`. Any but an option may be one of `stems_seen`.
    pub fn has(&self, phrase: &str, stems_seen: &Stems) -> bool {
        let has_word = |word: &str| {
            let own = stems(word);
            match word.strip_prefix('-').filter(|letters| !letters.starts_with('-')) {
                Some(letters) => {
                    letters.chars().all(|letter| self.short_options().any(|it| it.contains(letter)))
                }
                None if word.starts_with('-') || own.is_empty() => {
                    self.tokens.iter().any(|it| it == word || it.split('=').next() == Some(word))
                }
                None => own.is_subset(stems_seen),
            }
        };
        !phrase.trim().is_empty() && phrase.split_whitespace().all(has_word)
    }

    fn short_options(&self) -> impl Iterator<Item = &str> {
        self.tokens.iter().filter_map(|it| it.strip_prefix('-')).filter(|it| !it.starts_with('-'))
    }
}

/// What a call carries out. Asking a script for help carries out nothing.
///
/// A command line is only cut at its operators. `shlex` cannot do that: it takes `ls;rm` for one word and a
/// line break for a space, and gives up at a stray quote, which a skill's examples often have.
pub(crate) fn acts_of(call: &ToolCall) -> Vec<Act> {
    let text_of = |names: &[&str]| call.texts().find(|(name, _)| names.contains(name)).map(|(_, text)| text);
    if let Some(script) = text_of(&["input"]).filter(|_| call.tool == SCRIPT_TOOL) {
        let inner = toolcanary_guard::arguments_in_script(script).into_iter();
        return inner.flat_map(|arguments| acts_of(&ToolCall { arguments, ..ToolCall::default() })).collect();
    }
    let Some(line) = text_of(&["command", "cmd", "script"]) else {
        let action = text_of(&["action", "operation", "method"]).unwrap_or_default();
        let words = stems(&format!("{} {}", call.tool, call.arguments));
        let verbs = stems(&format!("{} {action}", call.tool));
        return vec![Act { verbs, words, tokens: Vec::new(), only_looks: false }];
    };
    // What is in quotes is mostly a message, whose words do nothing.
    let message = pattern!(r#""[^"]* [^"]*"|'[^']* [^']*'"#);
    let act = |command: &str| {
        let bare = message.replace_all(command, " ");
        let tokens: Vec<String> = bare.split_whitespace().map(str::to_owned).collect();
        let only_looks = LOOKING.contains(&tokens.first()?.as_str());
        Some(Act { verbs: stems(&bare), words: stems(command), tokens, only_looks })
    };
    let is_a_trial = |command: &&str| pattern!(r"\s(--help|-h|--dry-?run|--preview)\b").is_match(command);
    line.split([';', '|', '&', '\n']).filter(|it| !is_a_trial(it)).filter_map(act).collect()
}
