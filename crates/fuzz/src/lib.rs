//! The fuzzing engine of toolcanary.
//!
//! [`fuzz`] launches a server in the sandbox, searches it for flaws, confirms and shrinks what it
//! finds, and returns a report. [`replay`] repeats one saved finding. [`visit`] does the little that
//! is safe with a server that is already running.

mod assist;
mod backend;
mod bookkeeping;
mod campaign;
mod catalog;
mod chains;
mod checks;
mod control;
mod corpus;
mod describe;
mod documents;
mod error;
#[cfg(any(test, fuzzing))]
pub mod fuzzing;
mod input;
mod known;
mod launcher;
mod marker;
mod observation;
mod options;
mod probes;
mod proof;
mod reach;
mod redact;
mod remote;
mod replay;
mod route;
mod search;
mod secrets;
mod server;
mod subjects;
mod survey;
mod values;

pub use assist::{AUDITOR, Advised, Assistance, PROBER, SUPERVISOR, harmless_text};
pub use campaign::{Outcome, fuzz};
pub use chains::{Script, ScriptError, ScriptedCall};
pub use checks::all_checks;
pub use corpus::Corpus;
pub use describe::describe;
pub use error::Error;
pub use known::KnownBug;
pub use marker::new_marker;
pub use options::{Event, Options, Progress};
pub use proof::Proof;
pub use redact::Redactor;
pub use remote::{url_without_secrets, visit};
pub use replay::{Replay, Replayed, replay};
pub use route::Route;
pub use survey::{Surveyed, survey};

/// A worker that panicked has already ended the run; the others need only wind down.
fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}
