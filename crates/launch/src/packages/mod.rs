//! What runners share. A runner is a command that only fetches or starts another, as `npx` and `uvx` do.
//!
//! A runner is never run. Its words are read, what it needs is installed into the cache without running any
//! of it, and the command becomes the one that the runner would have started.

pub mod cache;
pub mod installer;
pub mod options;
