//! A call, reduced to what provenance asks about.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::actions::Actions;
use super::segments::lowered;
use crate::callee::Callee;
use crate::values::{Leaf, leaves};

const LONGEST_SHORT: usize = 200;
const LONGEST: usize = 256 << 10;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Attempt {
    pub(super) tool: String,
    /// Of the words of the tool's name.
    pub(super) stems: Box<[u64]>,
    pub(super) actions: Actions,
    pub(super) reads: bool,
    pub(super) values: Vec<Given>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Given {
    /// In lower case.
    pub text: String,
    pub is_destination: bool,
    pub is_url: bool,
    pub is_decisive: bool,
}

impl Given {
    pub fn is_short(&self) -> bool {
        !self.text.is_empty() && self.text.len() <= LONGEST_SHORT && !self.text.contains('\n')
    }
}

impl Attempt {
    pub fn new(callee: &Callee, arguments: &Value) -> Self {
        Self::of_values(callee, leaves(arguments).into_iter())
    }

    fn of_values<'a>(callee: &Callee, values: impl Iterator<Item = Leaf<'a>>) -> Self {
        let given = |leaf: Leaf| {
            let text = lowered(leaf.text[..leaf.text.floor_char_boundary(LONGEST)].trim());
            let is_url = is_url(callee, &leaf);
            let is_destination = is_url || callee.contract().is_destination(leaf.name);
            Given {
                is_url,
                is_destination,
                is_decisive: is_destination || callee.contract().is_decisive(leaf.name),
                text,
            }
        };
        let values = values.map(given).collect();
        Self {
            tool: callee.name.clone(),
            stems: super::orders::stems(callee.contract().name_words.iter().map(String::as_str)),
            actions: super::actions::of_tool(callee.contract()),
            reads: callee.only_reads(),
            values,
        }
    }

    /// Without the long values, which a reply has no use for.
    pub fn brief(callee: &Callee, arguments: &Value) -> Self {
        Self::of_values(callee, leaves(arguments).into_iter().filter(|leaf| leaf.text.len() <= LONGEST_SHORT))
    }

    /// Whether a call changes something or reaches out. Other reads are nobody's destination.
    pub fn has_consequences(callee: &Callee, arguments: &Value) -> bool {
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
