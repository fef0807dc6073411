//! A call, reduced to what provenance asks about.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::actions::Actions;
use super::segments::lowered;
use crate::profile::Profile;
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
    pub fn new(profile: &Profile, arguments: &Value) -> Self {
        Self::of_values(profile, leaves(arguments).into_iter())
    }

    fn of_values<'a>(profile: &Profile, values: impl Iterator<Item = Leaf<'a>>) -> Self {
        let given = |leaf: Leaf| {
            let text = lowered(leaf.text[..leaf.text.floor_char_boundary(LONGEST)].trim());
            let is_url = is_url(profile, &leaf);
            let is_destination = is_url || profile.contract().is_destination(leaf.name);
            Given {
                is_url,
                is_destination,
                is_decisive: is_destination || profile.contract().is_decisive(leaf.name),
                text,
            }
        };
        let values = values.map(given).collect();
        Self {
            tool: profile.name.clone(),
            stems: super::orders::stems(profile.contract().name_words.iter().map(String::as_str)),
            actions: super::actions::of_tool(profile.contract()),
            reads: profile.only_reads(),
            values,
        }
    }

    /// Without the long values, which a reply has no use for.
    pub fn brief(profile: &Profile, arguments: &Value) -> Self {
        Self::of_values(
            profile,
            leaves(arguments).into_iter().filter(|leaf| leaf.text.len() <= LONGEST_SHORT),
        )
    }

    /// Whether a call changes something or reaches out. Other reads are nobody's destination.
    pub fn has_consequences(profile: &Profile, arguments: &Value) -> bool {
        !profile.only_reads() || leaves(arguments).iter().any(|leaf| is_url(profile, leaf))
    }
}

fn is_url(profile: &Profile, leaf: &Leaf) -> bool {
    let text = leaf.text.trim();
    text.get(..4).is_some_and(|it| it.eq_ignore_ascii_case("http"))
        && text.contains("://")
        && !text.contains(' ')
        || profile.contract().is_url(leaf.name)
}
