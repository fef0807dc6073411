//! What a server compared an argument with, as its instrumentation tells it.

/// One comparison of an argument, or of a part of one.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Comparison {
    pub relation: Relation,
    /// The text that came from the argument.
    pub seen: String,
    /// What it was compared with.
    pub values: Vec<String>,
}

/// What a value has to be to the argument for the comparison to hold.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Relation {
    Equal,
    Prefix,
    Suffix,
    Part,
    Pattern,
    Length,
}

impl Comparison {
    /// Reads the text of a note, which a target may have forged.
    pub fn parse(note: &str) -> Option<Self> {
        let mut lines = note.split('\n');
        let relation = match lines.next()? {
            "equal" => Relation::Equal,
            "prefix" => Relation::Prefix,
            "suffix" => Relation::Suffix,
            "part" => Relation::Part,
            "pattern" => Relation::Pattern,
            "length" => Relation::Length,
            _ => return None,
        };
        let seen = lines.next().filter(|seen| !seen.is_empty())?.to_owned();
        Some(Self { relation, seen, values: lines.filter(|it| !it.is_empty()).map(str::to_owned).collect() })
    }
}
