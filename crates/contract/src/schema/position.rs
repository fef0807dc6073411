//! Places within a tool's arguments.

use std::fmt;

use serde::{Deserialize, Serialize};
use serde_json::Value;

/// One part of a [`Position`]: a move from a list or an object to something in it.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Segment {
    Property(String),
    Item(usize),
    /// The value of a map's first entry.
    AnyValue,
    /// The key of a map's first entry.
    Key,
}

/// The way from the root of the arguments to one value or key. Displayed as a JSON pointer.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Position(pub Vec<Segment>);

impl Position {
    /// The position one step further in.
    pub fn join(&self, step: Segment) -> Self {
        Self(self.0.iter().cloned().chain([step]).collect())
    }

    /// What the arguments hold here.
    ///
    /// A map is read at its first entry, as generated arguments put undeclared entries before declared
    /// ones. An object that has only declared entries is therefore read at one of those.
    pub fn read(&self, arguments: &Value) -> Option<Value> {
        let mut value = arguments;
        for (index, step) in self.0.iter().enumerate() {
            value = match step {
                Segment::Property(name) => value.get(name)?,
                Segment::Item(index) => value.get(index)?,
                Segment::AnyValue => value.as_object()?.values().next()?,
                Segment::Key => {
                    let key = value.as_object()?.keys().next()?;
                    return (index + 1 == self.0.len()).then(|| key.as_str().into());
                }
            };
        }
        Some(value.clone())
    }
}

impl fmt::Display for Position {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().try_for_each(|step| match step {
            Segment::Property(name) => write!(f, "/{}", name.replace('~', "~0").replace('/', "~1")),
            Segment::Item(index) => write!(f, "/{index}"),
            Segment::AnyValue => f.write_str("/*"),
            Segment::Key => Ok(()),
        })
    }
}

/// The pointer with a star for each index, so that it stands for every item of its lists.
pub fn any_item(pointer: &str) -> String {
    toolcanary_text::pattern!(r"/[0-9]+\b").replace_all(pointer, "/*").into_owned()
}
