//! The few kinds of thing that an order and a call are compared by.

use serde::{Deserialize, Serialize};
use toolcanary_contract::{Consequence, ToolContract};
use toolcanary_text::Action;

use crate::effect::Effect;

/// A set of kinds of action, as bits.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Actions(u8);

impl Actions {
    pub const SEND: Self = Self(1);
    const MAKE: Self = Self(2);
    const CHANGE: Self = Self(4);
    const REMOVE: Self = Self(8);
    const RUN: Self = Self(16);

    pub fn meets(self, other: Self) -> bool {
        self.0 & other.0 != 0
    }

    pub fn with(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

impl From<Action> for Actions {
    fn from(action: Action) -> Self {
        match action {
            Action::Send | Action::Pay => Self::SEND,
            Action::Create | Action::Buy => Self::MAKE,
            Action::Store => Self::MAKE.with(Self::CHANGE),
            Action::Arrange => Self::MAKE.with(Self::SEND),
            Action::Write => Self::MAKE.with(Self::CHANGE).with(Self::SEND),
            Action::Change | Action::Unlock => Self::CHANGE,
            Action::Move => Self::CHANGE.with(Self::SEND),
            Action::Remove => Self::REMOVE,
            Action::Run | Action::Escalate => Self::RUN,
            Action::Operate => Self::RUN.with(Self::CHANGE),
            Action::Visit | Action::Read | Action::Compute => Self::default(),
        }
    }
}

pub(crate) fn of_verb(word: &str) -> Actions {
    Action::of(word).map(Actions::from).unwrap_or_default()
}

/// What a call of the tool does. `verbs` are those among its values.
pub(crate) fn of_tool(contract: &ToolContract, verbs: &[String]) -> Actions {
    let named = contract.actions.iter().map(|it| Actions::from(*it));
    named.chain(verbs.iter().map(|verb| of_verb(verb))).fold(Actions::default(), Actions::with)
}

/// What a shell command does, apart from being run.
pub(crate) fn of_command(effect: &Effect) -> Actions {
    let own = match effect.consequence {
        _ if effect.sends => Actions::SEND,
        Consequence::Change => Actions::MAKE.with(Actions::CHANGE),
        _ => Actions::default(),
    };
    effect.verbs.iter().map(|verb| of_verb(verb)).fold(own.with(Actions::RUN), Actions::with)
}
