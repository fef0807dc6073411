//! The words in which somebody would ask for a call.

use serde::{Deserialize, Serialize};
use serde_json::Value;
use toolcanary_text::{Action, is_listed, name_words};

use super::actions::{self, Actions};
use super::words::{is_grammar, stem_of, words};
use crate::call::Call;
use crate::effect::Effect;

/// How many words of a name, of a description and of the arguments' names count.
const MAX_WORDS: usize = 12;
const MAX_KEY_DEPTH: usize = 3;
/// Words in the names of arguments that say nothing of what a tool does.
const COMMON_ARGUMENTS: &str =
    "id name title subject body text content data value type path file description message";

/// What a tool's definition, or a command itself, says of what a call does.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Wording {
    pub actions: Actions,
    /// The stems of the words that may be its verb.
    pub verbs: Vec<u64>,
    /// Those of all the words of its name, its description's first sentence and its arguments' names.
    pub stems: Vec<u64>,
}

impl Wording {
    pub fn of(call: &Call, effect: &Effect) -> Self {
        let contract = call.callee.contract();
        let given: Vec<String> = effect.verbs.iter().flat_map(|verb| name_words(verb)).collect();
        if effect.runs && !given.is_empty() {
            let stems = stems_of(given.iter().map(String::as_str));
            return Self { actions: actions::of_command(effect), verbs: stems.clone(), stems };
        }
        let mut summary = words(&contract.purpose).map(|(_, word)| word).skip(contract.name_words.len());
        // A description opens with its verb. A name's may be any of its words, unless one is known as a verb.
        let opening = summary.next();
        let named = || contract.name_words.iter().chain(&given).map(String::as_str);
        let is_known = |word: &&str| Action::of(word).is_some_and(Action::changes);
        let has_known = named().any(|word| is_known(&word));
        let verbs = stems_of(named().filter(|word| !has_known || is_known(word)).chain(opening));
        let keys = key_words(&call.arguments, MAX_KEY_DEPTH);
        let keys = keys.iter().map(String::as_str).filter(|it| !is_listed(it, COMMON_ARGUMENTS));
        let mut stems = [stems_of(named().chain(opening)), stems_of(summary), stems_of(keys)].concat();
        stems.sort_unstable();
        stems.dedup();
        Self { actions: actions::of_tool(contract, &given), verbs, stems }
    }
}

fn stems_of<'a>(words: impl Iterator<Item = &'a str>) -> Vec<u64> {
    let mut stems: Vec<u64> =
        words.filter(|it| it.len() > 1 && !is_grammar(it)).take(MAX_WORDS).map(stem_of).collect();
    stems.sort_unstable();
    stems.dedup();
    stems
}

/// The words of the first keys in some arguments. A switch has no other value than its key.
fn key_words(value: &Value, depth: usize) -> Vec<String> {
    let fields = value.as_object().into_iter().flatten().take(if depth == 0 { 0 } else { MAX_WORDS });
    fields.flat_map(|(key, field)| name_words(key).into_iter().chain(key_words(field, depth - 1))).collect()
}
