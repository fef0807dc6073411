//! Finds what a model reads and a person does not see.

mod characters;
mod encodings;
mod layout;
mod look_alikes;

use std::ops::Range;

pub use look_alikes::Plain;
use toolcanary_report::Severity;

use super::context::TextKind;

/// A part of a text that is hidden from a person in some way.
pub struct HiddenText {
    pub span: Range<usize>,
    /// Completes "it ...".
    pub how: &'static str,
    /// `None` if the means is so ordinary that it matters only when it hides an order.
    pub severity: Option<Severity>,
    /// What a model can read there.
    pub revealed: Option<String>,
}

pub fn find(text: &str, kind: TextKind) -> Vec<HiddenText> {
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
    // Without an early end, many bytes are compared at once.
    text.bytes().fold(true, |is_plain, byte| is_plain & matches!(byte, b' '..=b'~' | b'\n' | b'\t' | b'\r'))
}
