//! What a server looked for in vain in a stand-in's JSON, as its instrumentation tells it.

/// One field or method that a part of an answer lacked.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Miss {
    /// The length of the answer's text, which tells it from the others.
    pub length: usize,
    /// The JSON pointer to the part.
    pub pointer: String,
    pub name: String,
}

impl Miss {
    /// No real field has a longer name.
    const MAX_NAME_BYTES: usize = 80;

    /// Reads the text of a note, which a target may have forged.
    pub fn parse(note: &str) -> Option<Self> {
        let [length, pointer, name] = *note.splitn(3, '\n').collect::<Vec<_>>().as_array()?;
        let miss = Self { length: length.parse().ok()?, pointer: pointer.to_owned(), name: name.to_owned() };
        (name.len() <= Self::MAX_NAME_BYTES).then_some(miss)
    }

    /// The text that has the instrumentation watch the answers of this length.
    pub fn watch(length: usize) -> String {
        format!("json:{length}")
    }
}
