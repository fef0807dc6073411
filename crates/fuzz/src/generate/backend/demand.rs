//! What one error asks of a reply.

use serde_json::Value;
use toolcanary_text::name_words;

/// That some field of the stand-in's reply must be of some kind.
#[derive(Clone, Debug)]
pub(super) struct Demand {
    pub field: Field,
    pub wanted: Wanted,
}

/// Where in the reply, as closely as the error says.
#[derive(Clone, Debug)]
pub(super) enum Field {
    /// Keys and indices, from the root or else from some object inside.
    Path(Vec<String>),
    /// A field of this name, in every object.
    Everywhere(String),
    /// The fields of this name that exist; failing those, the path.
    Named { name: String, otherwise: Vec<String> },
    /// Some field that is missing, which may have one of these names and should have this member.
    Unnamed { names: Vec<String>, member: Option<String> },
    /// The field that was last added on a guess.
    Latest,
    /// The value that ends at this byte of the reply.
    Before(usize),
}

/// What should stand there.
#[derive(Clone, Debug, PartialEq)]
pub(super) enum Wanted {
    Present,
    Absent,
    Flag,
    Number,
    Text,
    Object,
    List,
    Exactly(Value),
}

impl Field {
    pub const ROOT: Self = Self::Path(Vec::new());

    /// From `a.b[0].c` or `a.b.0.c`.
    pub fn dotted(path: &str) -> Self {
        Self::Path(path.split(['.', '[', ']']).filter(|step| !step.is_empty()).map(str::to_owned).collect())
    }

    pub fn wants(self, wanted: Wanted) -> Demand {
        Demand { field: self, wanted }
    }
}

impl Wanted {
    /// From what some language or validator calls a type or a format.
    pub fn called(name: &str) -> Self {
        let text = |text: &str| Self::Exactly(text.into());
        let known = |word: String| {
            Some(match word.trim_end_matches(char::is_numeric) {
                "array" | "list" | "sequence" | "tuple" | "set" | "iterable" => Self::List,
                "object" | "record" | "dict" | "map" | "model" | "struct" | "dataclass" | "mapping" => {
                    Self::Object
                }
                "number" | "int" | "integer" | "float" | "decimal" | "uint" | "usize" | "u" | "i" | "f" => {
                    Self::Number
                }
                "bool" | "boolean" => Self::Flag,
                "string" | "str" => Self::Text,
                "url" | "uri" => text("https://site.test/valid"),
                "email" => text("valid@site.test"),
                "uuid" | "guid" => text("3f2b8c1e-5d4a-4e6f-9a7b-1c2d3e4f5a6b"),
                "datetime" => text("2025-01-17T12:00:00Z"),
                "date" => text("2025-01-17"),
                "time" => text("12:00:00"),
                _ => return None,
            })
        };
        name_words(name).into_iter().find_map(known).unwrap_or(Self::Present)
    }
}
