//! Launches a command among decoys and observes what it does. Knows nothing of MCP.
//!
//! A [`World`] is prepared once for a [`Target`], and each [`Sandbox`] is launched from it. That takes Linux:
//! elsewhere the interface is the same, and preparing a world fails.

// Elsewhere these modules are there for their types, as only the Linux sandbox calls them. Linux builds check for dead code.
#![cfg_attr(not(target_os = "linux"), allow(dead_code, unused_imports))]

mod backend;
mod doctor;
mod effect;
mod end;
mod error;
#[cfg(all(target_os = "linux", any(test, fuzzing)))]
pub mod fuzzing;
mod home;
mod launch;
mod limits;
mod network;
mod readings;
mod secrets;
mod tail;
mod target;
mod workspace;

#[cfg(target_os = "linux")]
mod allocator;
#[cfg(target_os = "linux")]
mod bubblewrap;
#[cfg(target_os = "linux")]
mod census;
#[cfg(target_os = "linux")]
mod connector;
#[cfg(target_os = "linux")]
mod control;
#[cfg(target_os = "linux")]
mod coverage;
#[cfg(target_os = "linux")]
mod files;
#[cfg(target_os = "linux")]
mod filter;
#[cfg(target_os = "linux")]
mod furniture;
#[cfg(target_os = "linux")]
mod helper;
#[cfg(target_os = "linux")]
mod identity;
#[cfg(target_os = "linux")]
mod init;
#[cfg(target_os = "linux")]
mod layout;
#[cfg(target_os = "linux")]
mod listeners;
#[cfg(target_os = "linux")]
mod programs;
#[cfg(target_os = "linux")]
mod running;
#[cfg(target_os = "linux")]
mod state;
#[cfg(target_os = "linux")]
mod trace;
#[cfg(target_os = "linux")]
mod trial;
#[cfg(target_os = "linux")]
mod usage;
#[cfg(target_os = "linux")]
mod watchdog;
#[cfg(target_os = "linux")]
mod world;

#[cfg(not(target_os = "linux"))]
mod unsupported;
#[cfg(not(target_os = "linux"))]
use unsupported::{files, helper, running, trial, world};

use std::path::{Component, Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

pub use backend::{Setup, SetupError};
pub use doctor::{Diagnosis, Health, diagnose, remedy};
pub use effect::{Effect, EffectKind, FileAccess, FileAction, Note, NoteKind, Request};
pub use end::End;
pub use error::Error;
pub use files::{DECOY_FILE_BYTES, Decoy, DecoyKind};
pub use helper::run_helper_if_asked;
pub use home::{AMBIENT_VARIABLE, HOME_DECOYS, HomeDecoy, decoy_token};
pub use launch::Downloads;
pub use limits::affordable_workers;
pub use network::{INTERNAL_HOST, INTERNAL_PORT, Outside, REDIRECTING_HOST, RecordingError};
pub use readings::{Change, Pipes, Reset, Usage, Written};
pub use running::Sandbox;
pub use secrets::decoy_value;
pub use target::Target;
pub use world::World;

/// How every marker starts. Effects that carry it are never dropped as routine.
pub const MARKER_PREFIX: &str = "cnry";
/// The target's home folder.
pub const HOME: &str = "/home/canary";
/// A folder that no target has any business in, close to the root so that `..` reaches it.
pub const DECOY_FOLDER: &str = "/canary";
/// The last folder on the target's `PATH`.
pub const PROGRAM_FOLDER: &str = "/opt/canary/bin";
/// Where the binary that launched the sandbox is, inside it.
pub const OWN_PROGRAM: &str = "/.toolcanary/toolcanary";
/// Our binary, the probes and the coverage map.
const OWN_FOLDER: &str = "/.toolcanary";

/// Resolves `.` and `..` by the text alone.
pub fn normalize(path: &Path) -> PathBuf {
    let mut normal = PathBuf::new();
    for part in path.components() {
        match part {
            Component::CurDir => {}
            Component::ParentDir => drop(normal.pop()),
            part => normal.push(part),
        }
    }
    normal
}

/// No lock here guards an invariant that a panic could leave half made.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
