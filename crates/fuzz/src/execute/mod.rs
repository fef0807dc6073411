//! From an input to its observation.
//!
//! The search and triage know only the [`Executor`] trait. [`Launcher`] implements it with real servers in the sandbox.

mod catalog;
mod executor;
mod history;
mod sandboxed;
mod standby;

pub(crate) use self::catalog::{Arrival, Catalog};
#[cfg(test)]
pub(crate) use self::executor::Waits;
pub(crate) use self::executor::{Executor, Instance};
pub(crate) use self::history::History;
pub use self::sandboxed::User;
pub(crate) use self::sandboxed::{CallLog, LaunchOptions, Launcher, Server};
pub(crate) use self::standby::Standby;
