//! The fuzzing engine of toolcanary.
//!
//! [`fuzz`] launches a server in the sandbox, searches it for flaws, confirms and shrinks what it
//! finds, and returns a report. [`replay`] repeats one saved finding.

mod campaign;
mod checks;
mod control;
mod error;
mod input;
mod launcher;
mod observation;
mod options;
mod probes;
mod proof;
mod reach;
mod redact;
mod replay;
mod search;
mod server;
mod values;

pub use campaign::{Outcome, fuzz};
pub use checks::all_checks;
pub use error::Error;
pub use options::{Event, Options, Progress};
pub use proof::Proof;
pub use replay::{Replayed, replay};

/// A worker that panicked has already ended the run; the others need only wind down.
fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}
