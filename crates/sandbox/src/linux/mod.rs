//! The sandbox itself, which needs Linux.
//!
//! `spec` prepares what all the sandboxes of a run share, and `sandbox` runs one. They stand on `isolation`
//! (namespaces and filters), `trace` (watching from outside), `instrumentation` (watching from inside), `fs`
//! and `processes`. `confine` holds a server on the real machine.

mod allocator;
mod backend;
mod confine;
mod footprint;
mod fs;
pub(crate) mod instrumentation;
mod isolation;
mod processes;
mod programs;
mod sandbox;
mod self_test;
mod spec;
mod trace;

pub use confine::Confined;
pub use isolation::init::run_helper_if_asked;
pub use sandbox::Sandbox;
pub use self_test::diagnose;
pub use spec::SandboxSpec;
