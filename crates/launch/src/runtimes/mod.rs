//! The runtimes. A new one takes a file or folder here, and an entry in [`RUNTIMES`].

mod node;
mod others;
pub(crate) mod python;
pub(crate) mod shell;

use crate::planner::runtime::Runtimes;

/// Every runtime that toolcanary knows.
pub const RUNTIMES: Runtimes = Runtimes(&[&python::Python, &node::Node, &shell::Shell, &others::Others]);
