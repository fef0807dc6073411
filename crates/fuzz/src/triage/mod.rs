//! From candidates to findings: each is repeated on a fresh server, shrunk, and kept with all that a replay needs.

mod attempts;
mod cause;
mod finding;
mod known_bug;
mod proof;
mod queue;
mod reproducer;
mod retest;
mod route;
mod shrink;
mod transcript;

pub(crate) use self::cause::causes;
pub(crate) use self::finding::{Describer, drop_duplicates};
pub use self::known_bug::KnownBug;
pub use self::proof::Proof;
pub(crate) use self::queue::triage;
pub(crate) use self::reproducer::TriageContext;
pub(crate) use self::retest::{Retest, Retested};
pub use self::route::Route;
