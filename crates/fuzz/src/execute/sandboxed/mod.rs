//! The executor that runs real servers in the sandbox.
//!
//! A [`Launcher`] starts each `Server`, which runs whole inputs. Single calls go through its `Session`.

mod bindings;
mod callers;
mod connect;
mod explore;
mod facilities;
mod failure;
mod late_tools;
mod launcher;
mod listing;
mod malformed;
mod measure;
mod notes;
mod origin;
mod patience;
mod programs;
mod secrets;
mod server;
mod session;
mod variables;
mod wait;

pub use self::launcher::User;
pub(crate) use self::launcher::{CallLog, LaunchOptions, Launcher};
pub(crate) use self::server::Server;
