//! Watches a sandbox from outside: its system calls, its log and its use of memory and disk.

pub(crate) mod numbers;
mod process_tree;
pub(crate) mod ptrace;
pub(crate) mod state;
pub(crate) mod swap;
mod syscalls;
pub(crate) mod tail;
pub(crate) mod tracer;
pub(crate) mod watchdog;
