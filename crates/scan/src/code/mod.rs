//! Reads what a skill's code does: its scripts, its hooks and the examples in its prose. Nothing is run.
//!
//! `parse` gives one kind of tree for every language, and `flow` follows data through it to the [`Act`]s.

mod act;
mod file;
mod flow;
mod parse;

pub use self::act::{Act, Carriage, Origin, Sink};
pub use self::file::File;
pub(crate) use self::flow::{Flow, Step, UNKNOWN};
pub use self::parse::Language;
