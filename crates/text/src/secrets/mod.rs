//! The one detector of secrets, and the one redactor.
//!
//! [`find`] sees the secrets that a text writes out: under a name such as `password`, in a URL, or in a
//! well-known shape. [`Secrets`] holds values that are known to be secret, and finds them wherever they turn
//! up, encoded or in part. Its [`redact`](Secrets::redact) does both, and is what every way out goes through.

mod command;
mod find;
mod known;
mod named;
mod names;
pub mod paths;
#[cfg(test)]
mod tests;
mod values;

pub use command::{in_command, replace_in_command, shown_command};
pub use find::{Confidence, FoundSecret, Syntax, find, is_secret, replace};
pub use known::{REDACTED, Secrets, revealed};
pub use names::{Naming, naming};
pub use values::{is_distinctive, is_path, is_placeholder, key_shapes, looks_random, parts};
