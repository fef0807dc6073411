//! How toolcanary reads text, for all its other crates: decoding files, words and sentences, encodings,
//! secrets, shell scripts, the places of a machine and of its clients, and showing a target's text safely.

pub mod clients;
mod decode;
pub mod encodings;
#[cfg(any(test, fuzzing))]
pub mod fuzz_targets;
mod literals;
mod pattern;
pub mod places;
mod printable;
pub mod secrets;
pub mod shell;
mod verbs;
mod words;

pub use decode::{Editable, decode_text};
pub use literals::{json_string, toml_comment, toml_key, toml_string};
pub use pattern::compile_once;
pub use printable::{printable, printable_json, printable_lines, shorten};
pub use verbs::{Action, orders};
pub use words::{affirmed, around, is_listed, name_words, sentences, split_name, stem};
