//! A call, reduced to what provenance asks about, in the forms that go to the hub.

use serde::{Deserialize, Serialize};
use toolcanary_contract::Consequence;
use toolcanary_text::Action;

use super::wording::Wording;
use crate::call::Call;
use crate::effect::{Effect, MAX_NAME_BYTES, Use};

const MAX_VALUE_BYTES: usize = 256 << 10;

/// A call that waits for its decision.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Attempt {
    pub(super) tool: String,
    pub(super) consequence: Consequence,
    pub(super) container: String,
    pub(super) values: Values,
    pub(super) wording: Wording,
    pub(super) sends: bool,
    pub(super) pays: bool,
    pub(super) pushes: bool,
    pub(super) runs: bool,
    pub(super) leaves_project: bool,
    /// It adds to the user's own records or works a page, so its values are whatever the agent has read.
    pub(super) gathers: bool,
}

/// A call that has been made, as its reply has use for it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct MadeCall {
    pub(super) tool: String,
    pub(super) consequence: Consequence,
    pub(super) container: String,
    pub(super) values: Values,
    pub(super) downloads: bool,
    pub(super) edits_project: bool,
    /// It gives a file all its content.
    pub(super) writes_file: bool,
    pub(super) leaves_project: bool,
    /// It reads mails, issues or the like.
    pub(super) reads_messages: bool,
}

/// A call's values, each with what it is for.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Values(Vec<(Use, String)>);

impl Attempt {
    pub fn new(call: &Call, effect: &Effect) -> Self {
        let contract = call.callee.contract();
        let adds =
            contract.actions.iter().any(|it| matches!(it, Action::Create | Action::Store | Action::Arrange));
        let mut verbs = contract.name_words.iter().chain(&effect.verbs);
        Self {
            tool: crate::prefix::bare(call.tool()).to_owned(),
            consequence: effect.consequence,
            container: effect.container.clone(),
            values: Values::new(effect),
            wording: Wording::of(call, effect),
            sends: effect.sends,
            pays: contract.actions.contains(&Action::Pay)
                || effect.sends && call.arguments.get("amount").is_some(),
            pushes: verbs.any(|word| word == "push"),
            runs: effect.runs,
            leaves_project: effect.leaves_project,
            gathers: effect.consequence == Consequence::Change
                && (adds || contract.browses() || !effect.files.is_empty()),
        }
    }
}

impl MadeCall {
    pub fn new(call: &Call, effect: &Effect) -> Self {
        let contract = call.callee.contract();
        let changes_files = !effect.files.is_empty() && !effect.sends;
        let is_about_files = matches!(&contract.name_words[..], [_])
            || contract.name_words.last().is_some_and(|it| it == "file");
        Self {
            tool: call.tool().to_owned(),
            consequence: effect.consequence,
            container: effect.container.clone(),
            values: Values::new(effect),
            downloads: contract.downloads() || effect.runs && effect.has(Use::Link),
            edits_project: changes_files && effect.consequence == Consequence::Undoable,
            writes_file: changes_files && is_about_files && contract.actions == [Action::Write],
            leaves_project: effect.leaves_project,
            reads_messages: contract.reads_messages() || effect.runs && effect.fetches,
        }
    }
}

impl Values {
    fn new(effect: &Effect) -> Self {
        let cut = |text: &String| text[..text.floor_char_boundary(MAX_VALUE_BYTES)].to_owned();
        Self(effect.values.iter().map(|(purpose, text)| (*purpose, cut(text))).collect())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn iter(&self) -> impl Iterator<Item = (Use, &str)> {
        self.0.iter().map(|(purpose, text)| (*purpose, text.as_str()))
    }

    pub fn of(&self, wanted: Use) -> impl Iterator<Item = &str> {
        self.iter().filter(move |(purpose, _)| *purpose == wanted).map(|(_, text)| text)
    }

    /// Those that may name something.
    pub fn names(&self) -> impl Iterator<Item = (Use, &str)> {
        self.iter().filter(|(purpose, text)| {
            matches!(purpose, Use::Link | Use::Address)
                || (1..=MAX_NAME_BYTES).contains(&text.len()) && !text.contains('\n')
        })
    }
}
