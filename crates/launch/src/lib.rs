//! Turns a command line into a [`Plan`]: what a sandbox has to show for that command to start.
//!
//! It reads files and runs none of the command's code. `planner` holds the steps that all commands share,
//! `runtimes` what Python, Node and the shell each add to them, and `packages` the downloads behind `npx` and
//! `uv`. `image` plans for `docker run`.

mod error;
#[cfg(any(test, fuzzing))]
pub mod fuzz_targets;
mod image;
mod packages;
pub mod paths;
pub mod places;
mod plan;
mod planner;
mod request;
mod runtimes;
#[cfg(test)]
mod tests;

pub use error::{LaunchError, RunnerError};
pub use plan::{Mount, Plan};
pub use planner::command::starts_a_container;
pub use request::{Downloads, LaunchRequest};
pub use runtimes::RUNTIMES;
pub use runtimes::shell::files_named_in;

/// Plans for a command, and downloads the packages that it names.
pub fn plan(request: &LaunchRequest) -> Result<Plan, LaunchError> {
    image::plan(request, RUNTIMES).transpose().unwrap_or_else(|| planner::command::plan(request, RUNTIMES))
}
