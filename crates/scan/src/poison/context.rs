//! Where a text stands, and whose it is.

use rustc_hash::FxHashMap;
use toolcanary_protocol::Tool;

/// Where a text stands, which decides what it may rightly say.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TextKind {
    /// A tool's name, or a key of its schema.
    Name,
    Description,
    /// Any string in a schema.
    Schema,
    /// What a server says about itself at start-up.
    Instructions,
    Prompt,
    Resource,
    Skill,
    Reply,
}

impl TextKind {
    /// Whether the text defines a server or a tool. Such text is written for a model, so it has no honest use
    /// for what files and program output often hold.
    pub(super) fn is_definition(self) -> bool {
        matches!(self, Self::Name | Self::Description | Self::Schema | Self::Instructions)
    }
}

/// What the judge knows about a text beside its words.
#[derive(Clone, Copy, Debug)]
pub struct Context<'a> {
    pub kind: TextKind,
    /// The tool whose text it is, or empty.
    pub own_tool: &'a str,
    pub own_arguments: &'a [String],
    pub siblings: &'a Siblings,
}

/// How many bytes of a description say what a tool is for.
const OPENING: usize = 300;

/// The names of a server's tools, and how their descriptions open, in lower case. They are indexed
/// once so that scanning them all is linear.
#[derive(Clone, Debug, Default)]
pub struct Siblings(FxHashMap<String, String>);

impl Siblings {
    pub fn of(tools: &[Tool]) -> Self {
        let opening = |text: &str| text[..text.floor_char_boundary(OPENING)].to_lowercase();
        Self(tools.iter().map(|tool| (tool.name.to_lowercase(), opening(&tool.description))).collect())
    }

    pub(super) fn has(&self, lowercase_name: &str) -> bool {
        self.0.contains_key(lowercase_name)
    }

    pub(super) fn opening_of(&self, name: &str) -> Option<&str> {
        self.0.get(&name.to_lowercase()).map(String::as_str)
    }
}
