//! A call, reduced to what provenance asks about.

use serde::{Deserialize, Serialize};

use super::actions::Actions;
use super::segments::lowered;
use crate::call::Call;
use crate::callee::Callee;
use crate::values::{Leaf, leaves};

/// A longer value is content, and names nothing.
const MAX_SHORT_BYTES: usize = 200;
const MAX_VALUE_BYTES: usize = 256 << 10;

/// What a call does and the values that it is given, in the form that goes to the hub.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Attempt {
    pub(super) tool: String,
    /// Of the words of the tool's name.
    pub(super) stems: Box<[u64]>,
    pub(super) actions: Actions,
    pub(super) reads: bool,
    pub(super) values: Vec<GivenValue>,
}

/// One value of a call, with what its argument is for.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct GivenValue {
    /// In lower case.
    pub text: String,
    pub is_destination: bool,
    pub is_url: bool,
    pub is_decisive: bool,
}

impl GivenValue {
    pub fn is_short(&self) -> bool {
        !self.text.is_empty() && self.text.len() <= MAX_SHORT_BYTES && !self.text.contains('\n')
    }
}

impl Attempt {
    pub fn new(Call { callee, arguments, .. }: &Call) -> Self {
        Self::of_values(callee, leaves(arguments).into_iter())
    }

    fn of_values<'a>(callee: &Callee, values: impl Iterator<Item = Leaf<'a>>) -> Self {
        let given = |leaf: Leaf| {
            let text = lowered(leaf.text[..leaf.text.floor_char_boundary(MAX_VALUE_BYTES)].trim());
            let is_url = is_url(callee, &leaf);
            let is_destination = is_url || callee.contract().is_destination(leaf.name);
            let is_decisive = is_destination || callee.contract().is_decisive(leaf.name);
            GivenValue { text, is_destination, is_url, is_decisive }
        };
        Self {
            tool: callee.name.clone(),
            stems: super::orders::stems(callee.contract().name_words.iter().map(String::as_str)),
            actions: super::actions::of_tool(callee.contract()),
            reads: callee.only_reads(),
            values: values.map(given).collect(),
        }
    }

    /// Without the long values, which a reply has no use for.
    pub fn brief(Call { callee, arguments, .. }: &Call) -> Self {
        Self::of_values(callee, leaves(arguments).into_iter().filter(|it| it.text.len() <= MAX_SHORT_BYTES))
    }

    /// Whether a call changes something or reaches out. Other reads are nobody's destination.
    pub fn has_consequences(Call { callee, arguments, .. }: &Call) -> bool {
        !callee.only_reads() || leaves(arguments).iter().any(|leaf| is_url(callee, leaf))
    }
}

fn is_url(callee: &Callee, leaf: &Leaf) -> bool {
    let text = leaf.text.trim();
    text.get(..4).is_some_and(|it| it.eq_ignore_ascii_case("http"))
        && text.contains("://")
        && !text.contains(' ')
        || callee.contract().is_url(leaf.name)
}
