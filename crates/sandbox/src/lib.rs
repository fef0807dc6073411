//! Launches a command among decoys and observes what it does. Knows nothing of MCP.
//!
//! A [`SandboxSpec`] is prepared once for a [`Target`], and each [`Sandbox`] is launched from it. That takes
//! Linux: elsewhere the interface is the same, and preparing a spec fails.
//!
//! [`Confined`] runs a command on the real machine, and holds it to a [`confinement::Confinement`].

// Elsewhere the portable modules are there only for their types. Linux builds check for dead code.
#![cfg_attr(not(target_os = "linux"), allow(dead_code, unused_imports))]

#[cfg(target_os = "linux")]
mod channel;
pub mod confinement;
mod constants;
mod doctor;
mod effect;
mod error;
mod facilities;
mod files;
#[cfg(all(target_os = "linux", any(test, fuzzing)))]
pub mod fuzz_targets;
mod limits;
#[cfg(target_os = "linux")]
mod linux;
mod network;
mod readings;
mod secrets;
mod setup;
mod target;
#[cfg(not(target_os = "linux"))]
mod unsupported;

pub use constants::{DECOY_FOLDER, DECOY_TEXT, HOME, MARKER_PREFIX, OWN_PROGRAM, PROGRAM_FOLDER};
pub use doctor::{Diagnosis, Health, remedy};
pub use effect::{Effect, EffectKind, FileAccess, FileAction, Note, NoteKind, Request};
pub use error::Error;
pub use facilities::browser::is_a_browser;
pub use facilities::{Engine, Facility};
pub use files::decoy::{DECOY_FILE_BYTES, Decoy, DecoyKind};
pub use files::home::{AMBIENT_VARIABLE, HOME_DECOYS, HomeDecoy, decoy_token};
pub use files::system::routine_paths;
pub use limits::{affordable_workers, spare_sandboxes};
#[cfg(target_os = "linux")]
pub use linux::{Confined, Sandbox, SandboxSpec, diagnose, run_helper_if_asked};
pub use network::{
    INTERNAL_HOST, INTERNAL_PORT, Outside, OutsideAddress, REDIRECTING_HOST, RecordingError, Route,
};
pub use readings::{Change, ChildWatch, Exit, FileChange, Pipes, Reset, StopReason, Usage};
pub use secrets::decoy_value;
pub use setup::Setup;
pub use target::Target;
pub use toolcanary_launch::paths::normalize;
pub use toolcanary_launch::{Downloads, starts_a_container};
#[cfg(not(target_os = "linux"))]
pub use unsupported::{Confined, Sandbox, SandboxSpec, diagnose, run_helper_if_asked};
