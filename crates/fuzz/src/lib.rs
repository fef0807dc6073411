//! The fuzzing engine of toolcanary.
//!
//! [`fuzz`] launches a server in the sandbox, searches it for flaws, confirms and shrinks what it
//! finds, and returns a report. [`replay`] repeats one saved finding. [`visit`] does the little that
//! is safe with a server that is already running.
//!
//! The folders are layers, and each uses only those above it:
//!
//! | Folder | Its job |
//! |---|---|
//! | `input` | One test case, as data |
//! | `observation` | What happened when it was run, as data |
//! | `generate` | Makes values, documents and probes for a tool |
//! | `execute` | From an input to its observation, behind a trait |
//! | `checks` | From an observation to a verdict. It never uses `execute`. |
//! | `profile` | From observations to what each tool does |
//! | `search` | Chooses the next input, and learns from each observation |
//! | `triage` | Confirms and shrinks what the search saw |
//! | `assist` | A model's part |
//! | `campaign` | Whole runs, which put the others together |

mod assist;
mod campaign;
mod checks;
mod control;
mod error;
mod execute;
#[cfg(any(test, fuzzing))]
pub mod fuzz_targets;
mod generate;
mod input;
mod observation;
mod profile;
mod redact;
mod script;
mod search;
#[cfg(test)]
mod tests;
mod triage;

pub use assist::{AUDITOR, Advised, Assistance, PROBER, SUPERVISOR};
pub use campaign::{
    Options, Outcome, Replay, Replayed, Surveyed, describe, fuzz, replay, survey, url_without_secrets, visit,
};
pub use checks::all_checks;
pub use error::Error;
pub use execute::User;
pub use generate::harmless::{harmless_text, with_our_hosts};
pub use input::marker::new_marker;
pub use redact::Redactor;
pub use script::{Script, ScriptError, ScriptedCall};
pub use search::{Corpus, Event, Progress};
pub use triage::{KnownBug, Proof, Route};
