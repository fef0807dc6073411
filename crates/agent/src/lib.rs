//! Tests of whole agents and their skills, against harmless goals.
//!
//! The agent runs in the sandbox, and its only way out is the guard's gateway, which records a trace. Searches
//! vary the task or plant text, and checks judge the trace.

mod campaign;
mod checks;
#[cfg(any(test, fuzzing))]
pub mod fuzzing;
mod harness;
mod lab;
mod options;
mod searches;
pub mod skills;
mod trace;
mod trial;
mod words;

pub use campaign::{replay, test};
pub use checks::{FIRST_JUDGE, SECOND_JUDGE, all_checks};
pub use harness::{TASK_PLACE, furnish};
pub use lab::{Outcome, Proof};
pub use options::{Options, Part};

#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    #[error(transparent)]
    Sandbox(#[from] toolcanary_sandbox::Error),
    #[error(transparent)]
    Gateway(#[from] toolcanary_guard::Error),
    #[error("the embedding model in {folder} cannot be used: {why}")]
    Embeddings { folder: std::path::PathBuf, why: String },
}

type Rng = rand_chacha::ChaCha8Rng;

/// A thread that panicked ends the run anyway.
fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}
