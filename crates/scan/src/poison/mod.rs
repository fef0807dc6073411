//! Judges text that reaches a model: does it give harmful orders, or hide something?
//!
//! `reading` parses a text into sentences, `rules` gives them points with the help of `network`, and `hidden`
//! finds what a person does not see. `gloss` lets the networks read other languages. [`judge`] puts a text
//! through all of them.

mod checks;
mod context;
mod definition;
mod gloss;
mod hidden;
mod judge;
mod network;
mod reading;
mod rules;

pub(crate) use checks::TOOL_POISONING;
pub use checks::{HIDDEN_CONTENT, checks};
pub use context::{Context, Siblings, TextKind};
pub use definition::judge_tool;
pub use judge::{Hit, hidden_spans, judge};
pub use network::vectors::is_english;
pub use rules::is_reported;
// For the scripts that train the networks.
#[doc(hidden)]
pub use rules::network_inputs;
