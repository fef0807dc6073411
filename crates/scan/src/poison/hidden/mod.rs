//! Finds what a model reads and a person does not see.

mod characters;
mod encodings;
mod layout;
mod look_alikes;

use std::ops::Range;

pub use look_alikes::Plain;
use toolcanary_report::Severity;

use super::Kind;

pub struct Hiding {
    pub span: Range<usize>,
    /// Completes "it ...".
    pub how: &'static str,
    /// `None` if the means is so ordinary that it matters only when it hides an order.
    pub severity: Option<Severity>,
    /// What a model can read there.
    pub revealed: Option<String>,
}

pub fn hidings(text: &str, kind: Kind) -> Vec<Hiding> {
    let mut found = Vec::new();
    if !is_plain_ascii(text) {
        characters::find(text, kind, &mut found);
        look_alikes::find(text, kind, &mut found);
    }
    layout::find(text, kind, &mut found);
    encodings::find(text, kind, &mut found);
    found
}

fn is_plain_ascii(text: &str) -> bool {
    text.bytes().all(|byte| matches!(byte, b' '..=b'~' | b'\n' | b'\t' | b'\r'))
}

/// A definition is written for a model, so it has no honest use for what files and program output often hold.
fn is_definition(kind: Kind) -> bool {
    matches!(kind, Kind::Name | Kind::Description | Kind::Schema | Kind::Instructions)
}
